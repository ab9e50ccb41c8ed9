"""Peak memory of `playhead test` as a suite of replayed scenarios grows."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

import psutil

from benchmarks.figures import Figure
from tests.support.project import Project
from tests.support.upstream import Upstream

SIZES = (20, 200)
AGENT = "for turn in range(5): ask(f'{arg} {turn} ' + 'words ' * 500)"
SCENARIO = """
agent: python agent.py {{prompt}}
prompt: task {number}
assertions: [{{kind: output_contains, values: task}}, {{kind: budget, max_turns: 5}}]
"""
_QUIET = {"stdout": DEVNULL, "stderr": DEVNULL}


def figures() -> Iterator[Figure]:
    peaks = []
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder, "suite")) as project:
        project.agent(AGENT)
        (project / "scenarios").mkdir()
        for size in SIZES:
            for number in range(size):
                (project / f"scenarios/{number}.yaml").write_text(SCENARIO.format(number=number))
            with Upstream() as upstream:
                assert not project.start(
                    "test", "--record-failed", env=upstream.env, **_QUIET
                ).wait()
            peaks.append(_peak_megabytes(project))
    yield Figure(
        f"Peak memory of the runner and a worker, {SIZES[1]} replayed scenarios against {SIZES[0]}",
        f"{peaks[1]:.0f} MB against {peaks[0]:.0f} MB",
        f"{peaks[1] / peaks[0]:.3g}×",
    )


def _peak_megabytes(project: Project) -> float:
    process, peak = project.start("test", "--jobs", "1", **_QUIET), 0
    runner = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (runner, *runner.children())))
        time.sleep(0.05)
    assert not process.returncode
    return peak / 1e6
