"""Exports many model calls to Parquet on all cores, and queries the export.

The runs have 20 model calls and 2 MCP calls each, and are spread over a year. 1,000 are distinct
and the rest are copies, each read in full. Memory is the most that a command's processes held
together. MODEL_CALLS in the environment sets the size: 1000000 for the full measure.
"""

import json
import os
import random
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.figures import Figure
from tests.analysis.traffic import Agent
from tests.support.project import Project

TURNS = 20
DISTINCT = 1000
RUNS = int(os.environ.get("MODEL_CALLS", "50000")) // TURNS
CALLS = RUNS * TURNS
# Each with what its column `n` must add up to.
QUERIES = {
    "cost by model": (
        "select model, count(*) as n, sum(cost_usd) from model_calls group by all",
        CALLS,
    ),
    "latency by month, over a join": (
        "select month(started_at), count(*) as n, quantile_cont(duration_ms, 0.95)"
        " from model_calls join exchanges using (run_id, seq) group by all",
        CALLS,
    ),
    "a search of every message": (
        "select count(*) as n from messages where text ilike '%refunded%'",
        RUNS,
    ),
    "totals of `run_metrics`": ("select sum(model_calls) as n from run_metrics", CALLS),
}


class _Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return (
            f"{self.seconds:.3g} s ({self.cpu_seconds:.3g} s of CPU),"
            f" {self.peak_bytes / 1e6:,.0f} MB at the peak"
        )


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder, "runs")) as project:
        _generate(project / "cassettes")
        cost, _ = _measured(project, "export", "--to", "parquet", "--out", "warehouse")
        yield Figure(f"Export of {CALLS:,} model calls in {RUNS:,} cassettes", str(cost))
        for name, (query, total) in QUERIES.items():
            cost, printed = _measured(project, "sql", query, "warehouse", "--format", "json")
            assert sum(row["n"] for row in json.loads(printed)) == total
            yield Figure(f"`sql` over that export: {name}", str(cost))
        cost, printed = _measured(
            project, "metrics", "warehouse", "--by", "suite", "--format", "json"
        )
        assert json.loads(printed)[0]["model_calls"] == CALLS
        yield Figure("`metrics --by` over that export", str(cost))


def _generate(folder: Path) -> None:
    def path(number: int) -> Path:
        return folder / f"{number // DISTINCT:04}/{number % DISTINCT:03}.cassette"

    for number in range(RUNS):
        if number < DISTINCT:
            _run(number).save(path(number))
        else:
            path(number).parent.mkdir(exist_ok=True)
            shutil.copyfile(path(number % DISTINCT), path(number))


def _run(number: int) -> Agent:
    chance = random.Random(number)

    def words(count: int) -> str:
        return " ".join(f"w{chance.randrange(5000)}" for _ in range(count))

    agent = Agent(words(30), model=chance.choice(["gpt-4o-2024-08-06", "gpt-4o-mini"]))
    agent.header.started_at -= timedelta(days=365 * number / DISTINCT)
    agent.lists("shop", "lookup", "search")
    for tool in ("search", "lookup"):
        agent.turn(tool, {"query": words(4)}, words(30))
    for turn in range(2, TURNS - 1):
        usage = {"prompt_tokens": 90 * turn + chance.randrange(90), "completion_tokens": 30 + turn}
        agent.model(text=words(20), usage=usage)
        agent.messages.append({"role": "user", "content": words(10)})
    return agent.model(text=f"Refunded. {words(40)}")


def _measured(project: Project, *arguments: str) -> tuple[_Cost, str]:
    start, before, peak = time.monotonic(), os.times(), 0
    process = project.start(*arguments)
    command = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (command, *command.children())))
        time.sleep(0.02)
    seconds, after = time.monotonic() - start, os.times()
    printed, said = process.communicate()
    assert not process.returncode, said
    # The third and fourth are the times of children that have ended.
    return _Cost(seconds, sum(after[2:4]) - sum(before[2:4]), peak), printed
