"""Pairs the steps of two runs, so that one inserted call is one change."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher

from playhead_analysis.diff.steps import Step, conversation
from playhead_analysis.run import Run
from playhead_analysis.tool_calls import ToolCall

type Pair = tuple[Step | None, Step | None]


def align(before: Sequence[Step], after: Sequence[Step]) -> list[Pair]:
    """Every step once, in the candidate's order. One that was removed comes where it used to."""
    partners: dict[Step, Step] = {}
    for level in range(4):
        old = [step for step in before if step not in partners]
        new = [step for step in after if step not in partners]
        for i, j in match([s.signs[level] for s in old], [s.signs[level] for s in new]):
            partners[old[i]], partners[new[j]] = new[j], old[i]
    removed_after: dict[Step | None, list[Pair]] = defaultdict(list)
    anchor, places = None, {step: place for place, step in enumerate(after)}
    for step in before:
        if step not in partners:
            removed_after[anchor].append((step, None))
        elif anchor is None or places[partners[step]] > places[anchor]:
            anchor = partners[step]
    pairs = removed_after[None]
    for step in after:
        pairs += [(partners.get(step), step), *removed_after[step]]
    return pairs


def match(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """The indexes of equal items: first those that keep their order, then any others."""
    if old == new:
        yield from enumerate(range(len(old)))
        return
    left: dict[Hashable, deque[int]] = defaultdict(deque)
    arrived: list[int] = []
    # Its shortcut for frequent items is wanted only where the exact search would be slow.
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > 2000)
    for tag, i1, i2, j1, j2 in matcher.get_opcodes():
        if tag == "equal":
            yield from zip(range(i1, i2), range(j1, j2), strict=True)
            continue
        for i in range(i1, i2):
            left[old[i]].append(i)
        arrived += range(j1, j2)
    yield from ((left[new[j]].popleft(), j) for j in arrived if left[new[j]])


def moved(pairs: Sequence[Pair], baseline: Run, candidate: Run) -> set[Step]:
    """The candidate's tool calls that changed places with a call they were not parallel to."""
    calls = [
        (old.subject, new.subject, new)
        for old, new in pairs
        if old and new and isinstance(old.subject, ToolCall) and isinstance(new.subject, ToolCall)
    ]
    # A replay's calls start at once but keep their recorded lengths, so they only seem to overlap.
    clocks = [run for run in (baseline, candidate) if run.cassette.opening.mode != "replay"]
    clocks = clocks or [baseline, candidate]

    def swapped(one: int, other: int) -> bool:
        (old, new, _), (other_old, other_new, _) = calls[one], calls[other]
        return (old.position < other_old.position) != (one < other) and not (
            _independent(baseline, old, other_old, baseline in clocks)
            or _independent(candidate, new, other_new, candidate in clocks)
        )

    settled = _longest_rising([old.position for old, _, _ in calls])
    found = set()
    for at in sorted(set(range(len(calls))) - settled):
        if any(swapped(at, other) for other in settled):
            found.add(calls[at][2])
        else:
            settled.add(at)
    return found


def _independent(run: Run, one: ToolCall, other: ToolCall, trust_clock: bool) -> bool:
    if one.model_seq is not None and other.model_seq is not None:
        first, second = run.model_calls[one.model_seq], run.model_calls[other.model_seq]
        if first is second or conversation(first) != conversation(second):
            return True
    (start, end), (other_start, other_end) = _span(run, one), _span(run, other)
    return trust_clock and start < other_end and other_start < end


def _span(run: Run, call: ToolCall) -> tuple[float, float]:
    exchange = run.exchanges[call.seq if call.mcp_seq is None else call.mcp_seq]
    return exchange.at_ms, exchange.at_ms + (run.duration_ms(exchange) or 0)


def _longest_rising(values: Sequence[int]) -> set[int]:
    """The indexes of a longest increasing subsequence."""
    ends: list[int] = []
    previous: list[int | None] = []
    for at, value in enumerate(values):
        length = bisect_left(ends, value, key=values.__getitem__)
        previous.append(ends[length - 1] if length else None)
        ends[length : length + 1] = [at]
    found = set()
    link = ends[-1] if ends else None
    while link is not None:
        found.add(link)
        link = previous[link]
    return found
