"""The narrowest pattern that covers the place where two texts part, if it looks like noise."""

import re

from playhead_core.equivalence.ids import UUID
from playhead_core.equivalence.pairs import Mismatch
from playhead_core.equivalence.results.lines import MASK

_TOKEN_AHEAD = re.compile(r"(?:[\w.:+-]*\w)?")
_TOKEN_BEHIND = re.compile(r"(?:\w[\w.:+-]*)?\Z")
# Up to three words that lead up to a value on its line. Those with digits may vary as well.
_LABEL = re.compile(rf"(?<![^\W\d])(?:[^\W\d]+[^\w\n{MASK}]{{0,6}}){{1,3}}\Z")
_UNIT = re.compile(rf"[^\w\n{MASK}]{{0,2}}[^\W\d]+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_NAME_PREFIX = re.compile(r"(?:[^\W\d_]+[_:-])*")
_RUN_OF_DIGITS = re.compile(r"(\d+)")


def pattern_for(gap: Mismatch) -> str | None:
    """None where words have changed, which is more likely an edit."""
    behind = _TOKEN_BEHIND.search(gap.old, max(gap.floor, gap.at - 128), gap.at)
    start = behind.start() if behind else gap.at
    old, new = _token(gap.old, start), _token(gap.new, start + gap.shift)
    # In `job_a1b2` and `job_9f8e`, the prefix belongs to the label.
    prefix = _NAME_PREFIX.match(old, 0, gap.at - start)
    skipped = prefix.end() if prefix else 0
    start, old, new = start + skipped, old[skipped:], new[skipped:]
    if not (old and new) or old == new:
        return None
    label = _LABEL.search(gap.old, max(gap.floor, start - 48), start)
    names_a_value = label is not None and re.search(r"[:=]\W*\Z", label[0]) is not None
    if not (shape := _shape(old, new) or (r"[\w.:+-]*\w" if names_a_value else None)):
        return None
    if label:
        return _literal(label[0]) + shape
    unit = _UNIT.match(gap.old, start + len(old))
    return shape + _literal(unit[0]) if unit else None


def _token(text: str, start: int) -> str:
    found = _TOKEN_AHEAD.match(text, start)
    return found[0] if found else ""


def _shape(old: str, new: str) -> str | None:
    both = (old, new)
    if all(map(UUID.fullmatch, both)) and "-" in old:
        return "[0-9a-fA-F-]{36}"
    if all(map(_NUMBER.fullmatch, both)):
        return r"\d+(?:\.\d+)?" if "." in old + new else r"\d+"
    if len(old) == len(new) >= 6 and re.fullmatch("[0-9a-f]+", old + new):
        return f"[0-9a-f]{{{len(old)}}}"
    old_parts, new_parts = map(_RUN_OF_DIGITS.split, both)
    if len(old_parts) > 1 and old_parts[::2] == new_parts[::2]:
        return r"\d+".join(map(_literal, old_parts[::2]))
    if (
        re.fullmatch(r"[\w-]+", old + new)
        and re.search(r"\d", old + new)
        and min(map(len, both)) > 5
    ):
        return rf"[\w-]{{{len(old)}}}" if len(old) == len(new) else r"[\w-]+"
    return None


def _literal(text: str) -> str:
    """`re.escape`, without the backslashes that only make a pattern hard to read."""
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", text)
