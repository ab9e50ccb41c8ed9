"""Processor time and memory of each stage, on a run and on one with ten times the content.

A conversation grows by its turns, each of which resends the rest; a batch grows by its separate
questions. Times are medians, taken in turn. Memory is the peak that Python allocates, which leaves
out DuckDB's own. Matching includes the parsing of each request's bytes.
"""

import gc
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from benchmarks import coding_run
from benchmarks.coding_run import ELSEWHERE, HERE
from benchmarks.figures import Figure, at_most
from playhead_analysis.db.index import open_database
from playhead_analysis.diff.comparison import compare
from playhead_analysis.diff.rules import DiffRules
from playhead_analysis.run import AnalysedRun
from playhead_core.cassette import Cassette, load, save
from playhead_core.equivalence import Equivalence
from playhead_core.exchange import Request, body_bytes
from playhead_core.history_cache import BodyParser
from playhead_replayer.matching.matcher import Hit, Matcher

RUNS = {
    "turns": (coding_run.conversation, 50),
    "questions": (coding_run.batch, 200),
}
GROWTH, MOST_TIME, ROUNDS = 10, 12, 3


class Subject:
    """A run, the same run elsewhere, and one there in which a tenth of the content is other."""

    def __init__(self, make: Callable[..., Cassette], size: int, folder: Path) -> None:
        self.size = size
        self.path, self.changed = folder / f"{size}.cassette", folder / f"{size}-changed.cassette"
        self.same, self.moved = make(size, HERE), make(size, ELSEWHERE)
        save(self.same, self.path)
        save(make(size, ELSEWHERE, changed_every=10), self.changed)
        # The processor time of a stage's preparations, which does not count.
        self.excluded = 0.0

    @property
    def megabytes_sent(self) -> float:
        return sum(len(body_bytes(each.request.body)) for each in self.same.exchanges) / 1e6

    def load(self) -> None:
        assert len(load(self.path).exchanges) == self.size

    def index(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            database = open_database([("run", self.path)], Path(folder, "index"), {})
            assert database.query("select count(*) from model_calls").values == [(self.size,)]

    def match_exactly(self) -> None:
        self._match(self.same)

    def match_elsewhere(self) -> None:
        self._match(self.moved)

    def diff(self) -> None:
        before, after = (AnalysedRun("run", path, load(path)) for path in (self.path, self.changed))
        assert len(compare(before, after, DiffRules())) == self.size // 10

    def _match(self, live: Cassette) -> None:
        matcher = Matcher(self.same, Equivalence(self.same, live.header), in_turn=False)
        parser = BodyParser()
        for exchange in live.exchanges:
            started = time.process_time()
            sent = body_bytes(exchange.request.body)
            self.excluded += time.process_time() - started
            request = Request("POST", exchange.request.url, [], parser.parse(sent))
            hit = matcher.find(matcher.canonical("model", request, exchange.at_ms))
            assert isinstance(hit, Hit)
            assert hit.recording.seq == exchange.seq
            matcher.play(hit)


type Stage = Callable[[Subject], None]
STAGES: dict[str, Stage] = {
    "Loading": Subject.load,
    "Cold indexing": Subject.index,
    "Exact matching": Subject.match_exactly,
    "Matching with a changed date and folder": Subject.match_elsewhere,
    "Diff, a tenth changed": Subject.diff,
}


def figures() -> Iterator[Figure]:
    for unit, (make, size) in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            subjects = [Subject(make, each, Path(folder)) for each in (size, GROWTH * size)]
            small, large = (each.megabytes_sent for each in subjects)
            sent = f"{large:,.1f} MB against {small:,.1f} MB"
            sizes = f"{GROWTH * size:,} {unit} against {size}"
            yield Figure(f"What the agent sends, {sizes}", sent, f"{large / small:.3g}×")
            # The collector is not to walk what only the benchmark holds.
            gc.freeze()
            for name, stage in STAGES.items():
                yield from _growth(f"{name}, {sizes}", stage, subjects)
            gc.unfreeze()


def _growth(name: str, stage: Stage, subjects: list[Subject]) -> Iterator[Figure]:
    # Imports and compiled patterns would flatter the smaller.
    stage(subjects[0])
    rounds = [[_seconds(stage, each) for each in subjects] for _ in range(ROUNDS)]
    small, large = map(median, zip(*rounds, strict=True))
    yield at_most(
        name, f"{large * 1e3:,.0f} ms against {small * 1e3:,.0f} ms", large / small, MOST_TIME
    )
    small, large = (_megabytes(stage, each) for each in subjects)
    yield at_most(
        "The same, memory", f"{large:.1f} MB against {small:.1f} MB", large / small, GROWTH
    )


def _seconds(stage: Stage, subject: Subject) -> float:
    gc.collect()
    subject.excluded, started = 0, time.process_time()
    stage(subject)
    return time.process_time() - started - subject.excluded


def _megabytes(stage: Stage, subject: Subject) -> float:
    gc.collect()
    tracemalloc.start()
    stage(subject)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6
