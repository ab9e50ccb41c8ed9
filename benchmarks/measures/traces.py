"""Time and peak memory to import 1 GB of coding agents' logs.

Half are Claude Code's and half Codex's, in sessions of 50 to 2,000 calls that are never compacted.
Tools' results are this project's own source, and a third of the sessions show a password.
Memory is the sum over all the command's processes, sampled ten times a second.
`LOG_MEGABYTES` chooses another size.
"""

import json
import os
import random
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, cycle
from pathlib import Path

import psutil

from benchmarks.figures import Figure
from tests.analysis.formats.traces.logs import ClaudeLog, CodexLog
from tests.support.project import ROOT, Project

MEGABYTES = int(os.environ.get("LOG_MEGABYTES", "1000"))
MOST_SECONDS, MOST_MEGABYTES = 60 * MEGABYTES / 1000, 500
CALLS_IN_SESSION = (50, 100, 200, 400, 2000)


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder, "project")) as project:
        calls = write_logs(project / "logs", MEGABYTES * 10**6)
        started, before = time.perf_counter(), _children_cpu()
        command, peak = project.start("import", "logs"), 0
        while command.poll() is None:
            with suppress(psutil.Error):
                family = [parent := psutil.Process(command.pid), *parent.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.1)
        seconds, cpu = time.perf_counter() - started, _children_cpu() - before
        said = command.communicate()[1]
        assert command.returncode == 0, said
        assert f"{calls:,} model" in said, said
    measure = f"Import {MEGABYTES:,} MB of logs, with {calls:,} model calls"
    yield Figure(
        measure,
        f"{seconds:.1f} s, and {cpu:.1f} s of CPU",
        target=f"≤ {MOST_SECONDS:g} s",
        is_met=seconds <= MOST_SECONDS,
    )
    yield Figure(
        "Peak memory for that",
        f"{peak / 1e6:.0f} MB",
        target=f"≤ {MOST_MEGABYTES} MB",
        is_met=peak <= MOST_MEGABYTES * 10**6,
    )


def write_logs(folder: Path, size: int) -> int:
    """Write sessions until they take `size` bytes, and return the number of model calls."""
    source = "".join(path.read_text() for path in sorted((ROOT / "analysis").rglob("*.py")))
    chance, calls = random.Random(0), 0

    def text(mean_length: int) -> str:
        at = chance.randrange(len(source))
        return source[at : at + int(chance.expovariate(1 / mean_length)) + 1]

    folder.mkdir()
    for number, length in zip(count(), cycle(CALLS_IN_SESSION)):
        log = (ClaudeLog, CodexLog)[number % 2](f"session-{number}").user("Tidy the code")
        written = 0
        with (folder / f"{number}.jsonl").open("w") as file:
            for at in range(length):
                # A secret that is learnt late has all that came before it scrubbed again.
                is_leak = number % 3 == 0 and at == length // 2
                result = f"DB_PASSWORD={chance.randbytes(12).hex()}" if is_leak else text(4000)
                log.turn("Bash", {"command": text(300)}, result, said=text(200))
                size -= sum(file.write(json.dumps(line) + "\n") for line in log.lines[written:])
                calls, written = calls + 1, len(log.lines)
                if size <= 0:
                    return calls
    return calls


def _children_cpu() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
