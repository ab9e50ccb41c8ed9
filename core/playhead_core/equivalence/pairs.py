"""Explains how two texts differ by pairs of values, and keeps the pairs that a run has made."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import compress, repeat
from operator import attrgetter, eq
from typing import NamedTuple

from playhead_core.jsonvalue import JsonPath
from playhead_core.secrets.values import is_distinctive

# The start and the stop of a piece of text.
type Span = tuple[int, int]


class PairKind(StrEnum):
    CREDENTIAL = "credential"
    # Stands where a placeholder does not say which value it hid.
    HIDDEN = "hidden value"
    PORT = "loopback port"
    FOLDER = "folder"
    TEMP_NAME = "temp folder"
    CLOCK = "clock reading"
    ID = "id"
    VOLATILE = "volatile value"
    # At the places that an agent's profile names.
    AGENTS_ID = "agent's id"
    AGENTS_FACT = "machine fact or timing"
    # A tool call's id that the client made, since the model gave none.
    CALL_ID = "call id"
    # These are first met in a tool's result.
    OPAQUE_ID = "opaque id"
    COMMIT = "commit"
    PID = "process id"
    MOVED_DATE = "relative date"


_MANY_TO_MANY = (
    PairKind.HIDDEN,
    PairKind.FOLDER,
    PairKind.CLOCK,
    PairKind.VOLATILE,
    PairKind.AGENTS_FACT,
    PairKind.MOVED_DATE,
)
# Once paired in their place, these may stand anywhere.
RANDOM_NAMES = (PairKind.TEMP_NAME, PairKind.AGENTS_ID, PairKind.OPAQUE_ID)
# A commit is known by this many digits of its hash, however many are shown.
SHORT_HASH = 7


class Pair(NamedTuple):
    """A recorded value, and the live one that stands for it."""

    kind: PairKind
    old: str
    new: str
    # Where the two were met.
    path: JsonPath = ()
    # The rule of noise that paired them, in a tool's result.
    rule: str | None = None

    @property
    def identities(self) -> tuple[str, str]:
        """Return what the two values are known by. A commit's hash has many lengths."""
        length = SHORT_HASH if self.kind is PairKind.COMMIT else None
        return self.old[:length], self.new[:length]


class Mismatch(NamedTuple):
    """The place where two texts first differ."""

    old: str
    new: str
    # In `old`: the first character that differs, and the first that no rule has explained.
    at: int
    floor: int
    # Add this to a position in `old`, from `floor` to `at`, to get the same place in `new`.
    shift: int
    path: JsonPath

    def around(self, reach: int) -> Span:
        """Return the unexplained part of `old` that is within `reach` of the mismatch."""
        return max(self.floor, self.at - reach), self.at + reach


class RuleMatch(NamedTuple):
    """A rule's explanation of a mismatch: both values of `pair` begin at `start`."""

    start: int
    pair: Pair


class Pairs:
    """The pairs that hold for the rest of a run."""

    def __init__(self, are_distinct: Callable[[str, str], bool]) -> None:
        """`are_distinct` tells whether two recorded values are known to be different things."""
        self._are_distinct = are_distinct
        self._new_of: dict[tuple[PairKind, str], str] = {}
        self._olds_of: dict[tuple[PairKind, str], set[str]] = {}
        self._by_kind: dict[PairKind, list[Pair]] = {kind: [] for kind in PairKind}

    def of_kind(self, kind: PairKind) -> list[Pair]:
        return self._by_kind[kind]

    def holds(self, pair: Pair, pending: Sequence[Pair] = ()) -> bool:
        """Tell whether the two values are paired already, for good or in this comparison."""
        old, new = both = pair.identities
        return self._new_of.get((pair.kind, old)) == new or any(
            it.kind is pair.kind and it.identities == both for it in _sharing(pending, pair, "old")
        )

    def allows(self, pair: Pair, pending: Sequence[Pair] = ()) -> bool:
        """Tell whether a pair fits the others. Most kinds must correspond one to one."""
        kind, (old, new) = pair.kind, pair.identities
        if kind in _MANY_TO_MANY:
            return True
        related = *_sharing(pending, pair, "old"), *_sharing(pending, pair, "new")
        others = [it.identities for it in related if it.kind is kind]
        if self._new_of.get((kind, old), new) != new:
            return False
        if kind is PairKind.CREDENTIAL and not is_distinctive(new):
            # The same dummy is often given for every key.
            return all(now == new for was, now in others if was == old)
        is_taken = any(self._are_distinct(was, old) for was in self._olds_of.get((kind, new), ()))
        return not is_taken and all((was == old) == (now == new) for was, now in others)

    def add(self, pair: Pair) -> None:
        old, new = pair.identities
        if (pair.kind, old) not in self._new_of:
            self._new_of[pair.kind, old] = new
            self._by_kind[pair.kind].append(pair)
        self._olds_of.setdefault((pair.kind, new), set()).add(old)


def _sharing(pairs: Sequence[Pair], pair: Pair, side: str) -> Iterator[Pair]:
    """Yield the pairs that have the same value on that side. There may be thousands to look at."""
    values, value = map(attrgetter(side), pairs), getattr(pair, side)
    if pair.kind is PairKind.COMMIT:
        return compress(pairs, map(str.startswith, values, repeat(value[:SHORT_HASH])))
    return compress(pairs, map(eq, values, repeat(value)))


# Yields the ways to explain a mismatch, given the pairs made on the way to it.
type FindMatches = Callable[[Mismatch, Sequence[Pair]], Iterable[RuleMatch]]
# How far the old text is explained, how far the new one is ahead of it, and the pairs made so far.
type _Way = tuple[int, int, tuple[Pair, ...]]


def common_length(old: str, new: str, old_start: int = 0, new_start: int = 0) -> int:
    """Return how many characters agree from those places on. Compares whole slices."""
    length, stride = 0, 256
    while stride:
        piece = old[old_start + length : old_start + length + stride]
        if len(piece) == stride and new.startswith(piece, new_start + length):
            length += stride
        else:
            stride //= 4
    return length


def explain(
    old: str, new: str, path: JsonPath, matches: FindMatches
) -> tuple[Pair, ...] | Mismatch:
    """Return the pairs that explain every difference, or the furthest mismatch that is left."""

    def ways_on(mismatch: Mismatch, pairs: tuple[Pair, ...]) -> Iterator[_Way]:
        for start, pair in matches(mismatch, pairs):
            if pair.old != pair.new:
                shift = mismatch.shift + len(pair.new) - len(pair.old)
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
        mismatch = Mismatch(old, new, at, floor, shift, path)
        if furthest is None or at > furthest.at:
            furthest = mismatch
        waiting.append(ways_on(mismatch, pairs))
    assert furthest is not None
    return furthest
