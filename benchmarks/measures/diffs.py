"""Processor time to compare two made-up runs once they are decoded, and to show a long one."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import coding_run
from benchmarks.figures import Figure
from playhead_analysis.diff.comparison import compare
from playhead_analysis.diff.rules import DiffRules
from playhead_analysis.run import AnalysedRun
from playhead_analysis.views.transcript import transcript
from tests.analysis.traffic import Agent

TURNS, PROMPT_LENGTH, RESULT_LENGTH = 1_000, 40_000, 250


def figures() -> Iterator[Figure]:
    prose, half = coding_run.prompt(2 * PROMPT_LENGTH), PROMPT_LENGTH // 2
    prompt = prose[:PROMPT_LENGTH]
    for name, other in (
        ("one word inserted", f"{prompt[:half]} new {prompt[half:]}"),
        ("rewritten", prose[PROMPT_LENGTH:]),
    ):
        before, after = (_decoded(Agent(system=text).model()) for text in (prompt, other))
        yield _diff(f"a 40 KB prompt, {name}", before, after, 1)
    run = _long_run()
    yield _diff(f"{TURNS:,} turns, one call inserted", run, _long_run(extra_at=TURNS // 2), 1)
    yield _diff(f"{TURNS:,} turns, every call changed", run, _long_run(first=TURNS), TURNS)
    started = time.process_time()
    assert transcript(run).count("\ntool lookup") == TURNS
    yield Figure(f"Transcript of {TURNS:,} turns", f"{time.process_time() - started:.2f} s")


def _long_run(first: int = 0, extra_at: int | None = None) -> AnalysedRun:
    agent = Agent(system=coding_run.prompt(PROMPT_LENGTH))
    for number in range(first, first + TURNS):
        if number == extra_at:
            agent.turn("extra", {})
        agent.turn("lookup", {"order": number}, coding_run.file_text(number, RESULT_LENGTH))
    return _decoded(agent.model(text="Done."))


def _decoded(agent: Agent) -> AnalysedRun:
    run = AnalysedRun("run", Path("run"), agent.cassette)
    assert len(run.outcomes) > len(run.tool_calls)
    return run


def _diff(name: str, before: AnalysedRun, after: AnalysedRun, least_changed: int) -> Figure:
    started = time.process_time()
    assert len(compare(before, after, DiffRules())) >= least_changed
    return Figure(f"Diff of {name}", f"{time.process_time() - started:.2f} s")
