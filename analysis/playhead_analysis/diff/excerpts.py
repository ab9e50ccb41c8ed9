"""The words that changed in a text, with a little of what surrounds them."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

_WORD = re.compile(r"\s+|\w+|[^\w\s]")
# In words and the gaps between them.
_CONTEXT = 10


def excerpts(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Each changed passage, as it was and as it is."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    # The search is quadratic, so it is spared the ends that the texts share.
    start = max(_shared_length(old, new) - _CONTEXT, 0)
    end = max(_shared_length(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT, 0)
    matcher = SequenceMatcher(None, old[start : len(old) - end], new[start : len(new) - end])
    for group in matcher.get_grouped_opcodes(_CONTEXT):
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
        yield (
            _passage(old, start + old_from, start + old_to),
            _passage(new, start + new_from, start + new_to),
        )


def _shared_length(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(old), len(new)))


def _passage(words: list[str], start: int, stop: int) -> str:
    return ("…" if start else "") + "".join(words[start:stop]) + ("…" if stop < len(words) else "")
