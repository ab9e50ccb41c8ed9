"""Processor time of a block and of the plug-in: `python -m benchmarks.embedded_speed`."""

import contextlib
import io
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2

import playhead
from tests.support.upstream import Upstream

BLOCKS = 200
PYTEST_RUNS = 5


def blocks() -> None:
    client = httpx2.Client()

    def block(mode: str) -> float:
        started = time.process_time()
        with contextlib.redirect_stderr(io.StringIO()), playhead.use_cassette("run", mode=mode):
            body = {"model": "m", "messages": [{"role": "user", "content": "hello"}]}
            client.post(f"{upstream.url}/v1/chat/completions", json=body).raise_for_status()
        return (time.process_time() - started) * 1000

    with Upstream() as upstream:
        print(f"the first block, with imports: {block('all'):.0f} ms")
        for name, mode in (("recording", "all"), ("replaying", "none")):
            median = statistics.median(block(mode) for _ in range(BLOCKS))
            print(f"a block {name} one call: {median:.1f} ms")


def pytest_seconds(*flags: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "pytest", *flags], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def idle_plugin() -> None:
    for tests in (1, 1_000):
        source = "".join(f"def test_{number}(): pass\n" for number in range(tests))
        Path("test_idle.py").write_text(source)
        pairs = [(pytest_seconds(), pytest_seconds("-pno:playhead")) for _ in range(PYTEST_RUNS)]
        loaded, absent = (min(each) for each in zip(*pairs, strict=True))
        print(
            f"{tests:,} empty tests: {loaded:.3f} s of CPU with the plug-in, {absent:.3f} s without"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        blocks()
        idle_plugin()
