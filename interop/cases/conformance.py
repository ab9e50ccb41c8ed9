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


def conformance(stage: Stage, options: list[str]) -> str:
    def suite(out: str) -> list[str]:
        url = f"http://127.0.0.1:{PORT}/mcp"
        return ["conformance", "server", "--url", url, *options, "-o", str(stage.folder / out)]

    server = [sys.executable, str(PROGRAMS / "conformance_server.py")]
    with stage.serving(server, PORT):
        stage.recording.run(*suite("direct")[1:], program="conformance")
    with stage.serving(server, PORT):
        stage.recording.record(suite("recorded"))
    stage.replay(suite("replayed"))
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


CASES = [
    Case(
        "conformance",
        "MCP conformance suite",
        "@modelcontextprotocol/conformance",
        ["conformance"],
        "proxy",
        partial(conformance, options=["--suite", "all"]),
    ),
]
