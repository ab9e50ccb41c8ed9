"""Walks two texts side by side, crossing each place where they part by some rule's bridge."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from playhead_core.equivalence.pairs import Mismatch, Pair, RuleMatch
from playhead_core.jsonvalue import JsonPath

# The bridges over a gap, given the pairs made on the way to it.
type Bridges = Callable[[Mismatch, Sequence[Pair]], Iterable[RuleMatch]]
# The start and the stop of a piece of text.
type Span = tuple[int, int]
# How far the old text is explained, how far the new one is ahead of it, and the pairs made so far.
type _Way = tuple[int, int, tuple[Pair, ...]]


def common_length(old: str, new: str, old_start: int = 0, new_start: int = 0) -> int:
    """How far the texts agree, found in strides so that the comparing is done in C."""
    length, stride = 0, 256
    while stride:
        piece = old[old_start + length : old_start + length + stride]
        if len(piece) == stride and new.startswith(piece, new_start + length):
            length += stride
        else:
            stride //= 4
    return length


def explain(old: str, new: str, path: JsonPath, bridges: Bridges) -> tuple[Pair, ...] | Mismatch:
    """The pairs that account for every difference, or the furthest gap that none does."""

    def ways_on(gap: Mismatch, pairs: tuple[Pair, ...]) -> Iterator[_Way]:
        for start, pair in bridges(gap, pairs):
            if pair.old != pair.new:
                shift = gap.shift + len(pair.new) - len(pair.old)
                yield start + len(pair.old), shift, pairs if pair in pairs else (*pairs, pair)

    # Depth first, so that a later rule is asked only if an earlier one leads nowhere.
    waiting: list[Iterator[_Way]] = [iter([(0, 0, ())])]
    tried: set[tuple[int, int]] = set()
    furthest = None
    while waiting:
        if (way := next((each for each in waiting[-1] if each[:2] not in tried), None)) is None:
            waiting.pop()
            continue
        floor, shift, pairs = way
        tried.add((floor, shift))
        at = floor + common_length(old, new, floor, floor + shift)
        if at == len(old) and at + shift == len(new):
            return pairs
        gap = Mismatch(old, new, at, floor, shift, path)
        if furthest is None or at > furthest.at:
            furthest = gap
        waiting.append(ways_on(gap, pairs))
    assert furthest is not None
    return furthest
