"""Sorts the records of files that mix many traces, so that each trace can be read on any core.

A trace's records come in any order, and in several files if a collector rotates them. A survey
copies them to a **spool**, a temporary file, and notes where each trace's are. They are not
interpreted until a job reads them back, which is most of the work.
"""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from playhead_analysis.formats.traces.model import Job, Tally, Trace
from playhead_core import jsonvalue
from playhead_core.jsonvalue import JsonObject
from playhead_core.limits import MIB

_JOB_BYTES = 4 * MIB


class Entry(NamedTuple):
    trace: str
    # None for what only adds to spans, such as a log record.
    span_id: str | None
    record: JsonObject


type Entries = Callable[[Path, Tally], Iterable[Entry]]
# It is given a trace's name and its records.
type Reader = Callable[[str, Iterable[JsonObject], Tally], Iterator[Trace]]


class _Part(Struct):
    """What one file has of one trace."""

    spool: str
    # Each record's offset and length.
    places: "array[int]" = field(default_factory=lambda: array("Q"))
    # The same in two copies of a trace, and different in two parts of one.
    least_id: str | None = None

    def records(self) -> Iterator[JsonObject]:
        with open(self.spool, "rb", buffering=0) as file:
            for offset, length in batched(self.places, 2):
                file.seek(offset)
                yield jsonvalue.parse(file.read(length))


class Survey(NamedTuple):
    path: Path
    parts: dict[str, _Part]
    left_out: Counter[str]
    unknown: Counter[str]


def survey(entries: Entries, path: Path, tally: Tally, spool: Path) -> Survey:
    parts: dict[str, _Part] = {}
    name = str(spool)
    with spool.open("wb") as file:
        for trace, span_id, record in entries(path, tally):
            part = parts.get(trace) or parts.setdefault(trace, _Part(name))
            part.places.extend((file.tell(), file.write(jsonvalue.dump(record))))
            if span_id:
                part.least_id = min(span_id, part.least_id or span_id)
    return Survey(path, parts, tally.left_out, tally.unknown)


type _Joined = tuple[str, list[_Part]]


def plan(read: Reader, surveys: Sequence[Survey]) -> list[Job]:
    """Join each trace's parts, and give it to the first file that has a span of it."""
    owned: dict[Path, list[_Joined]] = {each.path: [] for each in surveys}
    lenders: dict[Path, set[Path]] = {each.path: set() for each in surveys}
    known: dict[str, tuple[Path, list[_Part]]] = {}
    parts = ((each.path, name, part) for each in surveys for name, part in each.parts.items())
    for path, name, part in sorted(parts, key=lambda each: each[2].least_id is None):
        owner, others = known.get(name, (path, []))
        is_copy = part.least_id and any(each.least_id == part.least_id for each in others)
        if name and others and not is_copy:
            others.append(part)
            lenders[owner].add(path)
        else:
            known[name] = path, [part]
            owned[path].append((name, known[name][1]))
    jobs = []
    for each in surveys:
        paths = [each.path, *sorted(lenders[each.path])]
        jobs.append(Job(paths, partial(_report, each.left_out, each.unknown), size=0))
        for batch, size in _batches(owned[each.path]):
            jobs.append(Job(paths[:1], partial(_read, read, batch), size))
    return jobs


def _batches(traces: list[_Joined]) -> Iterator[tuple[list[_Joined], int]]:
    batch, size = [], 0
    for trace in traces:
        batch.append(trace)
        size += sum(sum(part.places[1::2]) for part in trace[1])
        if size >= _JOB_BYTES or trace is traces[-1]:
            yield batch, size
            batch, size = [], 0


def _report(left_out: Counter[str], unknown: Counter[str], tally: Tally) -> Iterator[Trace]:
    """Pass on what a survey counted, since its file is not read again."""
    tally.left_out += left_out
    tally.unknown += unknown
    return iter(())


def _read(read: Reader, traces: list[_Joined], tally: Tally) -> Iterator[Trace]:
    for name, parts in traces:
        yield from read(name, (record for part in parts for record in part.records()), tally)
