"""What `--tools` adds to a function's call, with a result of 2 KB: elapsed time.

It is the difference between a run of many calls and one of few, so it includes sealing.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from tests.support.project import Project, finish

FEW, MANY = 10, 1010
MOST_ADDED_MS = 5
AGENT = """
import dataclasses, playhead

@dataclasses.dataclass
class Order:
    id: int
    lines: list

@playhead.tool
def lookup(order_id):
    return Order(order_id, [{"sku": f"S-{n}", "note": "a gift " * 10} for n in range(20)])

for number in range(int(arg)):
    lookup(number)
"""


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder, "work")) as project:
        command = project.agent(AGENT)

        def elapsed_ms(mode: str, calls: int) -> float:
            started = time.perf_counter()
            finish(project.start(mode, f"run-{calls}", "--tools", "--", *command, calls))
            return (time.perf_counter() - started) * 1000

        recorded, replayed = (
            (elapsed_ms(mode, MANY) - elapsed_ms(mode, FEW)) / (MANY - FEW)
            for mode in ("record", "replay")
        )
    target, is_met = f"≤ {MOST_ADDED_MS} ms", recorded <= MOST_ADDED_MS
    yield Figure("Time to record a function's call", f"{recorded:.1f} ms", "", target, is_met)
    yield Figure("Time to replay it", f"{replayed:.1f} ms")
