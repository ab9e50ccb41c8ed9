"""Defines the tool that runs Robot Framework."""

from typing import Annotated, Any

from mcp.server.mcpserver import Context
from pydantic import Field

from playhead.mcp_server import robot_results
from playhead.mcp_server.robot_files import RobotPaths, Tags, checked_sources
from playhead.mcp_server.runs import USUAL_SECONDS, Runs, Seconds, flags
from playhead_core.errors import PlayheadError

# Up to this, Robot's exit code counts the tests that failed.
_MOST_FAILURES = 250


class RobotRuns:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    async def run_robot(
        self,
        call: Context[Any, Any],
        paths: RobotPaths = (),
        tags: Tags = (),
        exclude: Annotated[tuple[str, ...], Field(description="Tags to leave out.")] = (),
        tests: Annotated[tuple[str, ...], Field(description="Only these names or globs.")] = (),
        dry_run: Annotated[
            bool, Field(description="Import libraries and check keywords, and run none.")
        ] = False,
        timeout_seconds: Seconds = USUAL_SECONDS,
    ) -> robot_results.RobotTests:
        """Run Robot Framework tests into a new results folder, and summarise them."""
        runs = self._runs
        words = ["robot", "--console=dotted", *flags(include=tags, exclude=exclude, test=tests)]
        words += ["--dryrun"] if dry_run else []
        async with runs.lock:
            sources = await runs.read(checked_sources, paths)
            folder = await runs.read(robot_results.new_folder)
            words += [f"--outputdir={folder}", *sources]
            ended = await runs.run_child(call, words, timeout_seconds, folder)
        if ended.limit:
            raise PlayheadError(
                f"stopped at {ended.limit}. Run fewer tests, or raise timeout_seconds. What Robot "
                f"could still write is in {folder}. It printed:\n{ended.output}"
            )
        if ended.code > _MOST_FAILURES or not (runs.workspace / folder / "output.xml").exists():
            raise PlayheadError(
                f"Robot did not run; list_robot shows what there is.\n{ended.output}"
            )
        return await runs.read(robot_results.read_robot_results, str(folder))
