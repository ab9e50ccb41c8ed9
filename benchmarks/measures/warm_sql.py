"""A whole `playhead sql` over 1,000 cassettes that are indexed already, against importing DuckDB.

Each cassette is a short run with model and tool calls. Times are medians, taken in turn.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, at_most
from tests.analysis.traffic import refund
from tests.support.project import PROGRAMS

CASSETTES, ROUNDS = 1_000, 11
QUERY = "select tool, count(*) as calls from tool_calls group by all order by all"
ANSWER = [{"tool": tool, "calls": CASSETTES} for tool in ("lookup", "refund")]
COMMANDS = (
    [str(PROGRAMS / "playhead"), "sql", QUERY, "--format", "json"],
    [sys.executable, "-c", "import duckdb"],
)


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(CASSETTES):
            refund(amount=number).save(Path(folder, f"cassettes/{number // 50}/{number}.cassette"))
        cold = _seconds(COMMANDS[0], folder)
        rounds = [[_seconds(command, folder) for command in COMMANDS] for _ in range(ROUNDS)]
    warm, floor = map(median, zip(*rounds, strict=True))
    yield at_most(
        f'Warm `sql` over {CASSETTES:,} cassettes, against `python -c "import duckdb"`',
        f"{warm * 1e3:.0f} ms against {floor * 1e3:.0f} ms",
        warm / floor,
        3,
    )
    yield Figure("The first such query, which indexes them", f"{cold:.1f} s")


def _seconds(command: list[str], folder: str) -> float:
    started = time.perf_counter()
    printed = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
    taken = time.perf_counter() - started
    assert QUERY not in command or json.loads(printed) == ANSWER
    return taken
