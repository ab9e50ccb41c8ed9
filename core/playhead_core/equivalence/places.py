"""The places where an agent's profile says that its text varies."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from playhead_core.equivalence.pairs import Mismatch, Pair, PairKind, RuleMatch
from playhead_core.equivalence.text import Span
from playhead_core.jsonvalue import JsonPath
from playhead_core.profiles.schema import VaryingText


def bridges(gap: Mismatch, places: Sequence[VaryingText]) -> Iterator[RuleMatch]:
    """Both texts must have the place, and at the same point."""
    for place in places:
        if not _may_hold(gap.path, place):
            continue
        for start, old in _values(place, gap.old).items():
            if gap.floor <= start <= gap.at <= start + len(old):
                new = _values(place, gap.new).get(start + gap.shift)
                if new is not None:
                    kind = PairKind.AGENTS_ID if place.is_id else PairKind.AGENTS_FACT
                    yield RuleMatch(start, Pair(kind, old, new, gap.path))


def leeway(text: str, places: Sequence[VaryingText]) -> Iterator[Span]:
    for place in places:
        values = _values(place, text).items()
        yield from ((start, start + len(value)) for start, value in values if start >= 0)


def _may_hold(path: JsonPath, place: VaryingText) -> bool:
    # A diff compares messages that it has taken out of their requests: only their words tell.
    if not place.at or path[:1] != ("body",):
        return True
    return any(
        len(steps) < len(path)
        and all(step in ("*", str(taken)) for step, taken in zip(steps, path[1:], strict=False))
        for steps in (pattern.split(".") for pattern in place.at)
    )


@lru_cache(maxsize=256)
def _values(place: VaryingText, text: str) -> dict[int, str]:
    """By where they start."""
    pattern = re.compile(place.text)
    group = min(pattern.groups, 1)
    passages = (
        [found.span() for found in re.finditer(place.within, text)]
        if place.within
        else [(0, len(text))]
    )
    return {
        found.start(group): found[group]
        for passage in passages
        for found in pattern.finditer(text, *passage)
    }
