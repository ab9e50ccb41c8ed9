"""Finds the values at a mismatch that a pattern describes.

These are UUIDs, ports and hashes, the user's `--volatile` text, and the text that an
agent's profile says may vary.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from playhead_core.equivalence.pairs import Mismatch, Pair, PairKind, RuleMatch, Span
from playhead_core.jsonvalue import JsonPath
from playhead_core.profiles import VaryingText
from playhead_core.secrets.placeholders import STAND_IN

_HEX = "[0-9a-fA-F]"
UUID = re.compile(rf"(?<!{_HEX}){_HEX}{{8}}(-?)(?:{_HEX}{{4}}\1){{3}}{_HEX}{{12}}(?!{_HEX})")
LOOPBACK_PORT = re.compile(r"(?:(?<=127\.0\.0\.1:)|(?<=localhost:)|(?<=\[::1\]:))\d{1,5}(?!\d)")
COMMIT = re.compile(r"(?:(?<![0-9A-Za-z])|(?<=-g)|(?<=\\n))[0-9a-f]{7,40}(?![0-9A-Za-z])")
PID = re.compile(r"(?<![\d.])\d{1,7}(?!\d)")
# Each of these kinds can be found by its shape, however many of them a run has paired.
SHAPES = {
    PairKind.ID: UUID,
    PairKind.PORT: LOOPBACK_PORT,
    PairKind.COMMIT: COMMIT,
    PairKind.PID: PID,
}
# Letters and digits mixed, as in most opaque ids.
MAY_BE_ID = re.compile(r"(?<![0-9A-Za-z])(?=[A-Za-z]{0,63}\d)(?=\d{0,63}[A-Za-z])[0-9A-Za-z]{6,}")

_SUBJECT = r"(?i:run|session|request|trace|thread|conversation)"
_ID_WORD = r"[\s_-]?(?i:uuid|identifier|id)"
# Whose run it is. With any other word before it, as in `payroll_run_id`, it is the user's data.
_OWNER = r"(?:(?i:x|parent|root|current|agent|client|chat|mcp|app|user)[_-]?)*"
_OTHER_OWNER = re.compile(
    r"\b(?:refund|pull|merge|payroll|checkout|payment|order|purchase|return|support|service|change"
    r"|billing|leave|feature|access|email|mail|forum|slack|training|test|pipeline) \Z",
    re.IGNORECASE,
)
# What SDKs call the token that they make up for each request, so that it is safe to retry.
_IDEMPOTENCY = r"(?i:client_?(?:request_?)?token|idempotency[_-]?(?:key|token)|caller_?reference)"
# The label, then perhaps "is", punctuation, and a prefix of the id's own such as `run_`.
_LABEL_BEFORE = re.compile(
    rf"(?:(?<![\w-])|(?<=\\n)|(?<=--)){_OWNER}"
    rf"(?:{_SUBJECT}(?:{_ID_WORD}(?: is)?|(?=\\*[\"']? ?[:=>_-]))|(?i:session|trace|conversation)"
    rf"|{_IDEMPOTENCY})"
    r"\W{0,8}(?:[a-z]{0,8}[_-])?\Z"
)
_LABEL_KEY = re.compile(rf"{_OWNER}{_SUBJECT}(?:{_ID_WORD})?|{_IDEMPOTENCY}")
_METADATA_KEYS = frozenset({"metadata", "_meta", "client_metadata", "user", "safety_identifier"})
_MAY_BE_ID_OR_PORT = re.compile(r"[0-9a-fA-F-]{32,}|(?:127\.0\.0\.1|localhost|\[::1\]):\d+")


def matches_around(
    pattern: re.Pattern[str], mismatch: Mismatch, reach: int
) -> Iterator[re.Match[str]]:
    """Yield the matches in the old text that include the mismatch."""
    for found in pattern.finditer(mismatch.old, *mismatch.around(reach)):
        if found.start() <= mismatch.at <= found.end():
            yield found


def shape_matches(
    pattern: re.Pattern[str], kind: PairKind, mismatch: Mismatch
) -> Iterator[RuleMatch]:
    """Yield a pair where both texts match the pattern at the mismatch."""
    for old in matches_around(pattern, mismatch, 64):
        if new := pattern.match(mismatch.new, old.start() + mismatch.shift):
            yield RuleMatch(old.start(), Pair(kind, old[0], new[0], mismatch.path))


def is_in_metadata(path: JsonPath) -> bool:
    """Tell whether a path leads into the protocol's metadata, and not a tool's arguments."""
    match path:
        case ("body", "params", "_meta", *_):
            return True
        case ("body", key, *_):
            return key in _METADATA_KEYS
    return False


def is_labelled(mismatch: Mismatch, start: int) -> bool:
    """Tell whether the id at `start` is called that of a run, a session or the like."""
    key = next((step for step in reversed(mismatch.path) if isinstance(step, str)), "")
    fills_value = re.fullmatch(r"(?:[a-z]{1,12}[_-])?", mismatch.old[: min(start, 16)])
    if fills_value and _LABEL_KEY.fullmatch(key):
        return True
    label = _LABEL_BEFORE.search(mismatch.old, max(0, start - 64), start)
    return bool(label and not _OTHER_OWNER.search(mismatch.old, max(0, start - 96), label.start()))


def volatile_matches(
    mismatch: Mismatch, patterns: Sequence[re.Pattern[str]]
) -> Iterator[RuleMatch]:
    for pattern in patterns:
        for old in pattern.finditer(mismatch.old, mismatch.floor):
            if old.start() > mismatch.at:
                break
            if mismatch.at <= old.end() and (
                new := pattern.match(mismatch.new, old.start() + mismatch.shift)
            ):
                yield RuleMatch(old.start(), Pair(PairKind.VOLATILE, old[0], new[0], mismatch.path))


def variable_spans(text: str, volatile: Sequence[re.Pattern[str]]) -> Iterator[Span]:
    """Yield at least every part of a recorded text that these patterns could let differ."""
    for pattern in (_MAY_BE_ID_OR_PORT, STAND_IN, *volatile):
        # Matches may overlap, since a rule looks from wherever the last one ended.
        at = 0
        while found := pattern.search(text, at):
            if not found[0]:
                yield 0, len(text)
                return
            yield found.span()
            at = found.start() + 1


def profile_matches(mismatch: Mismatch, places: Sequence[VaryingText]) -> Iterator[RuleMatch]:
    """Yield a pair where both texts have one of a profile's varying values."""
    for place in places:
        if not _may_hold(mismatch.path, place):
            continue
        for start, old in _values(place, mismatch.old).items():
            if mismatch.floor <= start <= mismatch.at <= start + len(old):
                new = _values(place, mismatch.new).get(start + mismatch.shift)
                if new is not None:
                    kind = PairKind.AGENTS_ID if place.is_id else PairKind.AGENTS_FACT
                    yield RuleMatch(start, Pair(kind, old, new, mismatch.path))


def profile_spans(text: str, places: Sequence[VaryingText]) -> Iterator[Span]:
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
    """Return the varying values in a text, by where they start."""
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
