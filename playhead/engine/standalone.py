"""`playhead wrap --record` and `--replay`: a run around one stdio server alone."""

import dataclasses
import os
import signal
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from playhead.engine.launch import NO_PROFILE
from playhead.engine.record import record
from playhead.engine.replay import Replay
from playhead.engine.result import Summary
from playhead.project.settings import Settings
from playhead_core.cassette import Cassette, failed_path, load, partial_path, save
from playhead_core.errors import CassetteError
from playhead_core.exchange import Exchange
from playhead_core.protocols import mcp
from playhead_replayer.matching.matcher import Matcher

# Clients end their servers with these, so they are no sign of a bad run.
_SHUTDOWN_CODES = {128 + signal.SIGINT, 128 + signal.SIGTERM, 128 + signal.SIGHUP}
# Some clients start a server twice: once only to probe its protocol, and then for good.
_PROBE_IS_RECENT = timedelta(seconds=30)
_PROBE_WAIT_SECONDS = 5


def record_alone(path: Path, name: str, server: list[str], settings: Settings) -> Summary:
    _wait_for_other_recorder(path)
    probe = _recent_probe(path)
    summary = record(path, _wrapper(name, server), _alone(settings), _flaw)
    if probe and summary.cassette:
        cassette = load(Path(summary.cassette))
        cassette.exchanges[:0] = [replace(exchange, at_ms=0) for exchange in probe]
        save(cassette, Path(summary.cassette))
    return summary


def replay_alone(path: Path, name: str, server: list[str], settings: Settings) -> Summary:
    replay = Replay(path, _wrapper(name, server or ["false"]), _alone(settings), Matcher)
    # The cassette may be a whole agent's, of which only this server's part is asked for.
    replay.matcher.recordings[:] = [
        each for each in replay.matcher.recordings if each.server == name
    ]
    if not replay.matcher.recordings:
        raise CassetteError(f"{path} has no stdio server named {name}")
    replay.session.header.setup.stdio.clear()
    replay.excuses_probe = True
    return replay.run()


def _alone(settings: Settings) -> Settings:
    """The project's other servers, and its doubles, are not under this run."""
    real = dataclasses.replace(settings, mock=[], script=None, faults=None)
    return dataclasses.replace(real, stdio=[], mcp=[], mcp_config=os.devnull, agent=NO_PROFILE)


def _wrapper(name: str, server: list[str]) -> list[str]:
    return [sys.executable, "-P", "-m", "playhead", "wrap", name, "--", *server]


def _flaw(cassette: Cassette, exit_code: int) -> str | None:
    if exit_code and exit_code not in _SHUTDOWN_CODES:
        return f"The server exited with {exit_code}"
    # An editor starts its servers whenever it opens, and that must not cost a good cassette.
    if all(mcp.is_housekeeping(exchange.request) for exchange in cassette.exchanges):
        return "The client made no call"
    return None


def _wait_for_other_recorder(path: Path) -> None:
    """Briefly: a partial file that stays is a crash's, or a rival's, and is dealt with as ever."""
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
