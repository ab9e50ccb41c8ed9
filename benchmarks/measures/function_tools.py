"""What `--tools` adds to a function's call: the median of 500, each with a result of 2 KB.

The agent times its own calls, with and without the decorator, by turns.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from tests.support.project import Project, finish

MOST_ADDED_MS = 5
AGENT = """
import dataclasses, statistics, playhead

@dataclasses.dataclass
class Order:
    id: int
    lines: list

def lookup(order_id):
    return Order(order_id, [{"sku": f"S-{n}", "note": "a gift " * 10} for n in range(20)])

def took(function, argument):
    started = time.perf_counter()
    function(argument)
    return (time.perf_counter() - started) * 1000

hooked = playhead.tool(lookup)
rounds = [(took(hooked, n), took(lookup, n)) for n in range(500)]
print(json.dumps([*map(statistics.median, zip(*rounds))]))
"""


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder, "work")) as project:
        command = project.agent(AGENT)
        for mode in ("record", "replay"):
            done = finish(project.start(mode, "run", "--tools", "--", *command))
            hooked, plain = json.loads(done.stdout)
            measured = f"{hooked:.2f} ms against {plain:.2f} ms"
            figure = Figure(f"A function's call under `{mode} --tools`, and without", measured)
            if mode == "record":
                is_met = hooked - plain <= MOST_ADDED_MS
                figure = figure._replace(target=f"≤ {MOST_ADDED_MS} ms more", is_met=is_met)
            yield figure
