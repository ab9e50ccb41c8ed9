"""Processor time of diffs of made-up runs. Run with `python -m benchmarks.diff_speed`."""

import random
import time
from pathlib import Path

from playhead_analysis.diff.comparison import compare
from playhead_analysis.diff.rules import Rules
from playhead_analysis.run import Run
from tests.analysis.traffic import Agent

WORDS = (Path(__file__).parents[1] / "docs/diff.md").read_text().split()


def text(seed: int, length: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=length))[:length]


def long_run(first: int = 0, extra_at: int | None = None) -> Agent:
    agent = Agent(system=text(0, 40_000))
    for number in range(first, first + 1_000):
        if number == extra_at:
            agent.turn("extra", {})
        agent.turn("lookup", {"order": number}, text(number, 250))
    return agent.model(text="Done.")


def measure(name: str, *agents: Agent) -> None:
    before, after = (Run(name, Path(name), agent.cassette) for agent in agents)
    decoded = [(run.tool_calls, run.outcomes) for run in (before, after)]
    started = time.process_time()
    steps = compare(before, after, Rules())
    took = time.process_time() - started
    print(f"{name}: {took:.2f} s, {len(decoded[0][0]):,} tool calls, {len(steps):,} changed steps")


if __name__ == "__main__":
    prompt = text(0, 40_000)
    for name, other in (
        ("one word inserted", f"{prompt[:20_000]}new {prompt[20_000:]}"),
        ("rewritten", text(1, 40_000)),
    ):
        measure(f"40 KB, {name}", Agent(system=prompt).model(), Agent(system=other).model())
    measure("1,000 turns, one call inserted", long_run(), long_run(extra_at=500))
    measure("1,000 turns, all changed", long_run(), long_run(first=5_000))
