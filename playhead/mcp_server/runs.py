"""Defines the tools that run scenarios, and what they share with the one that runs Robot."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio
from mcp.server.mcpserver import Context
from pydantic import Field

from playhead.inprocess import modes
from playhead.mcp_server import bounds, results, scenarios
from playhead.mcp_server.bounds import Result
from playhead.mcp_server.children import ModuleResult, run_module
from playhead.mcp_server.reader import Reader
from playhead.mcp_server.scenarios import Scenarios
from playhead_core.errors import Exit, PlayheadError

Seconds = Annotated[float, Field(gt=0, le=3600, description="After this, the run is ended.")]
Filters = Annotated[tuple[str, ...], Field(description="Parts of scenarios' names, or globs.")]
Names = Annotated[tuple[str, ...], Field(description="Only these, by their exact names.")]

USUAL_SECONDS = 300
_RECORDING = {"none": [], "stale": ["--record-failed"], "all": ["--record"]}


class Readiness(Result):
    ready: bool
    report: str = Field(description="What would run, or each problem with its file and line.")


class Runs:
    def __init__(
        self, workspace: Path, environ: Mapping[str, str], read: Reader, may_record: bool
    ) -> None:
        self.read, self.may_record = read, may_record
        self.workspace = workspace
        self._environ = environ if may_record else {**environ, modes.BAR_VARIABLE: "1"}
        # Two runs could record one cassette at once.
        self.lock = anyio.Lock()

    async def dry_run(self, call: Context[Any, Any], paths: Scenarios = ()) -> Readiness:
        """Check scenarios, their mocks and their agents' programs, and start no agent.

        A mock's Python handler is loaded, which runs its top level.
        """
        starts, problems = await self.read(scenarios.check_paths, paths)
        if problems:
            return Readiness(ready=False, report="\n".join(bounds.few(problems)))
        ended = await self.run_child(
            call, ["playhead", "test", "--dry-run", *starts], USUAL_SECONDS
        )
        if ended.limit:
            raise PlayheadError(f"stopped at {ended.limit}: a mock's handler may hang as it loads")
        return Readiness(ready=ended.code == Exit.PASS, report=ended.output)

    async def run_scenarios(
        self,
        call: Context[Any, Any],
        paths: Scenarios = (),
        filters: Filters = (),
        agents: Names = (),
        models: Names = (),
        record: Annotated[
            Literal["none", "stale", "all"],
            Field(description="Which cases call the live model, and replace their cassettes."),
        ] = "none",
        timeout_seconds: Seconds = USUAL_SECONDS,
    ) -> results.Trials:
        """Run scenarios from their cassettes and decide their checks, into a new results folder.

        The agent's own program really runs. Recording costs money, and works only if the user
        started the server with --allow-record.
        """
        if record != "none" and not self.may_record:
            raise PlayheadError(
                "this server only replays. Ask the user to run `playhead test "
                f"{_RECORDING[record][0]}`, or to start the server with --allow-record"
            )
        chosen = flags(filter=filters, agent=agents, model=models)
        async with self.lock:
            starts, problems = await self.read(scenarios.check_paths, paths)
            if problems:
                raise PlayheadError("\n".join(["nothing was run:", *bounds.few(problems)]))
            folder = await self.read(results.new_folder)
            words = ["playhead", "test", f"--out={folder}", *chosen, *_RECORDING[record], *starts]
            ended = await self.run_child(call, words, timeout_seconds, folder)
        if ended.limit:
            raise PlayheadError(
                f"stopped at {ended.limit}. Run fewer scenarios, or raise timeout_seconds. The "
                f"trials that had begun are in {folder}. It printed:\n{ended.output}"
            )
        if not (self.workspace / folder / "results.json").exists():
            raise PlayheadError(f"the run left no results:\n{ended.output}")
        return await self.read(results.read_results, str(folder))

    async def run_child(
        self, call: Context[Any, Any], words: Sequence[str], seconds: float, out: Path | None = None
    ) -> ModuleResult:
        async def tell(taken: float, line: str) -> None:
            await call.report_progress(taken, seconds, line or None)

        try:
            return await run_module(words, self.workspace, self._environ, seconds, tell)
        finally:
            # An empty folder would be the newest, and hide the last real results.
            if out:
                with suppress(OSError):
                    (self.workspace / out).rmdir()


def flags(**values: Sequence[str]) -> list[str]:
    """Build `--name=value` flags. In this form a value cannot be taken for another flag."""
    words = [f"--{name}={value}" for name, given in values.items() for value in given]
    if any("\0" in word for word in words):
        raise PlayheadError("a name or a tag cannot hold a NUL character")
    return words
