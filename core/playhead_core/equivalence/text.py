"""Walks two texts side by side, crossing each place where they part by some rule's bridge."""

from collections.abc import Callable, Iterable, Sequence

from playhead_core.equivalence.pairing import Bridge, Gap, Pair
from playhead_core.jsonvalue import JsonPath

# The bridges over a gap, given the pairs made on the way to it.
type Bridges = Callable[[Gap, Sequence[Pair]], Iterable[Bridge]]
# The start and the stop of a piece of text.
type Span = tuple[int, int]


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


def explain(old: str, new: str, path: JsonPath, bridges: Bridges) -> tuple[Pair, ...] | Gap:
    """The pairs that account for every difference, or the furthest gap that none does."""
    ways: list[tuple[int, int, tuple[Pair, ...]]] = [(0, 0, ())]
    tried: set[tuple[int, int]] = set()
    furthest = None
    while ways:
        floor, shift, pairs = ways.pop()
        at = floor + common_length(old, new, floor, floor + shift)
        if at == len(old) and at + shift == len(new):
            return pairs
        gap = Gap(old, new, at, floor, shift, path)
        if furthest is None or at > furthest.at:
            furthest = gap
        for start, pair in reversed(list(bridges(gap, pairs))):
            place = (start + len(pair.old), shift + len(pair.new) - len(pair.old))
            if pair.old != pair.new and place not in tried:
                tried.add(place)
                ways.append((*place, pairs if pair in pairs else (*pairs, pair)))
    assert furthest is not None
    return furthest
