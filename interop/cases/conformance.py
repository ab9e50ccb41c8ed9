"""MCP's conformance suite, whose every check must end the same direct, recorded and replayed."""

import json
import re
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from interop.case import Case
from interop.stage import PROGRAMS, Stage, check_same

PORT = 3000
_STAMP = re.compile(r"-\d{4}-\d\d-\d\dT.*")


def conformance(stage: Stage, options: tuple[str, ...]) -> str:
    def suite(out: str) -> list[str]:
        url = f"http://127.0.0.1:{PORT}/mcp"
        return ["conformance", "server", "--url", url, *options, "-o", str(stage.folder / out)]

    server = [sys.executable, str(PROGRAMS / "conformance_server.py")]
    with stage.serving(server, PORT):
        # Where our server fails a check, it must fail it all three times.
        alone = stage.recording.start(*suite("direct")[1:], program="conformance")
        alone.communicate()
    with stage.serving(server, PORT):
        stage.recording.record(suite("recorded"), code=alone.returncode)
    stage.replay(suite("replayed"), code=alone.returncode)
    replay = stage.replaying.summary
    assert not any(replay[complaint] for complaint in ("misses", "unplayed", "error")), replay
    direct, recorded, replayed = (
        _checks(stage.folder / out) for out in ("direct", "recorded", "replayed")
    )
    check_same("\n".join(direct), "\n".join(recorded), ("direct", "recorded"))
    check_same("\n".join(recorded), "\n".join(replayed))
    statuses = Counter(line.split()[-1].lower() for line in direct)
    assert statuses["success"], "no check passed"
    tally = ", ".join(f"{number} {status}" for status, number in statuses.most_common())
    return f"each check ends the same direct, recorded and replayed ({tally})"


def _checks(folder: Path) -> list[str]:
    """Those with the status INFO are the suite's log, and not checks."""
    return sorted(
        f"{_STAMP.sub('', file.parent.name)} {check['id']} {check['status']}"
        for file in folder.rglob("checks.json")
        for check in json.loads(file.read_text())
        if check["status"] != "INFO"
    )


def _case(title: str, pins: str, *options: str) -> Case:
    package, run = "@modelcontextprotocol/conformance", partial(conformance, options=options)
    return Case("conformance", f"MCP conformance suite, {title}", package, [pins], "proxy", run)


CASES = [
    _case("to 2025-11-25", "conformance", "--suite", "all"),
    _case("2026-07-28", "conformance-next", "--requirements", "2026-07-28"),
]
