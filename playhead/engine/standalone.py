"""Records or replays one stdio server with no agent, for `wrap --record` and `wrap --replay`."""

import dataclasses
import os
import signal
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from playhead.engine.hosting import run_agent
from playhead.engine.launch import NO_PROFILE
from playhead.engine.record import RecordSession
from playhead.engine.replay import ReplaySession
from playhead.engine.result import RunResult
from playhead.engine.save_policy import SavePolicy
from playhead.engine.session import OnDiagnostic
from playhead.project.settings import Settings
from playhead_core.cassette import failed_path, load, partial_path, save
from playhead_core.errors import CassetteError
from playhead_core.exchange import Exchange
from playhead_core.protocols import mcp

_POLICY = SavePolicy(
    failure="The server exited with {code}",
    # Clients end their servers with these signals.
    harmless_codes={128 + signal.SIGINT, 128 + signal.SIGTERM, 128 + signal.SIGHUP},
    # An editor starts its servers whenever it opens, and that must not cost a good cassette.
    needs_a_call=True,
)
# Some clients start a server twice: once only to probe its protocol, and then for good.
_PROBE_IS_RECENT = timedelta(seconds=30)
_PROBE_WAIT_SECONDS = 5


def record_alone(
    path: Path, name: str, server: list[str], settings: Settings, on_diagnostic: OnDiagnostic
) -> RunResult:
    """Record a server, keeping the probe that the same client may have made just before."""
    _wait_for_other_recorder(path)
    probe, command = _recent_probe(path), _wrapper(name, server)
    result = run_agent(
        RecordSession(path, command, _alone(settings), policy=_POLICY, on_diagnostic=on_diagnostic)
    )
    if probe and (stored := result.summary.cassette):
        cassette = load(Path(stored))
        cassette.exchanges[:0] = [replace(exchange, at_ms=0) for exchange in probe]
        save(cassette, Path(stored))
    return result


def replay_alone(
    path: Path, name: str, server: list[str], settings: Settings, on_diagnostic: OnDiagnostic
) -> RunResult:
    """Replay one server's part of a cassette, which may be a whole agent's."""
    command = _wrapper(name, server or ["false"])
    session = ReplaySession(path, command, _alone(settings), on_diagnostic=on_diagnostic)
    recordings = session.source.matcher.recordings
    recordings[:] = [each for each in recordings if each.server == name]
    if not recordings:
        raise CassetteError(f"{path} has no stdio server named {name}")
    session.header.setup.stdio.clear()
    session.excuses_probe = True
    return run_agent(session)


def _alone(settings: Settings) -> Settings:
    """Leave out the project's other servers and its overrides, which are not in this run."""
    real = dataclasses.replace(settings, mock=[], script=None, faults=None)
    return dataclasses.replace(real, stdio=[], mcp=[], mcp_config=os.devnull, agent=NO_PROFILE)


def _wrapper(name: str, server: list[str]) -> list[str]:
    return [sys.executable, "-P", "-m", "playhead", "wrap", name, "--", *server]


def _wait_for_other_recorder(path: Path) -> None:
    """Give a recording of the same cassette, such as the client's probe, a moment to finish."""
    deadline = time.monotonic() + _PROBE_WAIT_SECONDS
    while partial_path(path).exists() and time.monotonic() < deadline:
        time.sleep(0.05)


def _recent_probe(path: Path) -> list[Exchange]:
    for candidate in (failed_path(path), path):
        with suppress(CassetteError):
            cassette = load(candidate)
            started = cassette.header.started_at
            methods = {mcp.method_of(exchange.request) for exchange in cassette.exchanges}
            is_recent = started is not None and datetime.now(UTC) - started < _PROBE_IS_RECENT
            if is_recent and methods == {"server/discover"}:
                return cassette.exchanges
    return []
