"""Runs a case's agent, recording or replaying. It takes the process over, so give it its own."""

import io
import os
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path

from playhead.engine.launch import NO_PROFILE
from playhead.engine.overrides import Overrides
from playhead.engine.record import Record
from playhead.engine.replay import Replay
from playhead.engine.result import Summary, listing
from playhead.process.isolation import leave_network
from playhead.process.supervisor import signal_descendants
from playhead.project.settings import Settings
from playhead.scenarios.case import Case
from playhead.scenarios.project import mcp_config_of
from playhead.scenarios.workspace import Workspace, command_of
from playhead_core.cassette import Cassette
from playhead_core.limits import MIB
from playhead_core.secrets import Secrets
from playhead_replayer import mocks
from playhead_replayer.faults.fault import is_recorded_in
from playhead_replayer.matching.matcher import Matcher

_KILL_EVERY_SECONDS = 0.1


@dataclass
class CaseRun:
    summary: Summary
    secrets: Secrets
    timed_out: bool
    stdout: str
    stderr: str
    # What Playhead said of the run.
    remarks: list[str]
    # The mock that has each tool.
    mocked: dict[str, str]
    # The cassette that was replayed, and how the run left it.
    recording: Cassette | None = None
    departure: str | None = None
    # The agent failed when it had at most greeted its MCP servers.
    died_early: bool = False

    @property
    def is_stale(self) -> bool:
        """Whether recording again would help, as it would not with a broken agent or mock."""
        summary = self.summary
        is_broken = (
            summary.error or not summary.exchanges or (self.timed_out and not summary.misses)
        )
        return bool(self.departure) and not (is_broken or self.died_early)


def perform(
    case: Case,
    workspace: Workspace,
    settings: Settings,
    users: Mapping[str, str],
    out: Path,
    *,
    recording: bool,
) -> CaseRun:
    """`users` are all the user's variables, of which the agent gets only some."""
    command, doubles = command_of(case, workspace.folder), doubles_of(case)
    settings = _settings_for(case, workspace, settings)
    _move_into(workspace, workspace.variables(users, recording=recording))
    if settings.isolate and not recording:
        # Without root that works only before the time limit's thread starts.
        leave_network()
        settings = replace(settings, isolate=False)
    with (
        redirect_stderr(io.StringIO()) as said,
        _time_limit(case.task.run.timeout_seconds) as expired,
    ):
        run: Record | Replay[Matcher]
        if recording:
            run = Record(out, command, settings, doubles=doubles)
        else:
            run = Replay(case.recording, command, settings, Matcher, doubles=doubles)
        secrets = run.session.secrets
        # An agent can come by a secret that it was not given, as by loading `.env` itself.
        secrets.learn_variables(users)
        summary = run.run(out) if isinstance(run, Replay) else run.run()
    # The agent's signals were blocked, and a hook that a check starts would inherit that.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    stdout, stderr = (
        secrets.scrub_text(_end_of(at)) for at in (workspace.stdout, workspace.stderr)
    )
    remarks = f"\n{said.getvalue()}".split("\nplayhead: ")[1:]
    mocked = {tool: mock.name for mock in doubles.mocks for tool in mock.tool_names}
    done = CaseRun(summary, secrets, expired.is_set(), stdout, stderr, remarks, mocked)
    if isinstance(run, Replay):
        done.recording = run.recorded if case.recording else None
        then = run.recorded.header.setup.faults
        if sum(is_recorded_in(fault, then) for fault in case.task.faults) < len(then):
            done.departure = "it was recorded with a fault that the scenario no longer has"
        elif misses := run.playback.misses:
            done.departure = "\n".join([misses[0].headline, *misses[0].details])
        elif summary.failing_drifts:
            done.departure = "\n".join(run.playback.reporter.drifts())
        elif (unplayed := run.playback.unplayed) and not settings.allow_unplayed:
            titles = (f"exchange {each.seq} ({each.title})" for each in unplayed)
            done.departure = f"recorded but never asked for: {listing(titles)}"
    return done


def doubles_of(case: Case) -> Overrides:
    servers = [mocks.load(path) for path in case.task.mocks.values()]
    # A scenario knows a mock by the name under which it lists it.
    for name, server in zip(case.task.mocks, servers, strict=True):
        server.name = name
    return Overrides(servers, case.task.script, case.task.faults)


def _settings_for(case: Case, workspace: Workspace, settings: Settings) -> Settings:
    """The project's declared servers are intercepted, unless the workspace declares its own."""
    config = mcp_config_of(case.task.project, settings)
    is_usual = config.exists() and not (workspace.folder / ".mcp.json").exists()
    labels = {"scenario": case.task.name, "agent": case.agent.name, "model": case.model}
    return replace(
        settings,
        agent=case.agent.profile or settings.agent or NO_PROFILE,
        mcp_config=str(config) if settings.mcp_config or is_usual else None,
        tag=settings.tag | {key: value for key, value in labels.items() if value},
    )


def _move_into(workspace: Workspace, variables: Mapping[str, str]) -> None:
    os.chdir(workspace.folder)
    os.environ.clear()
    os.environ.update(variables, PWD=str(workspace.folder))
    tempfile.tempdir = None
    streams = ((workspace.stdin, "rb"), (workspace.stdout, "wb"), (workspace.stderr, "wb"))
    for number, (path, mode) in enumerate(streams):
        with open(path, mode) as file:
            os.dup2(file.fileno(), number)


@contextmanager
def _time_limit(seconds: float) -> Iterator[threading.Event]:
    """Ends the agent and not the run, so that what it did until then is kept as evidence."""
    expired, over = threading.Event(), threading.Event()

    def watch() -> None:
        while not over.wait(_KILL_EVERY_SECONDS if expired.is_set() else seconds):
            expired.set()
            signal_descendants(signal.SIGKILL)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield expired
    finally:
        over.set()
        watcher.join()


def _end_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4 * MIB))
        return file.read().decode(errors="replace")
