"""The words that changed between two texts.

Equivalence walks the texts as far as they mean the same. Where it stops, an alignment of their
words says where to set it going again, and what lies between is an edit.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from playhead_analysis.diff.changes import WordEdit
from playhead_analysis.diff.sequences import in_order
from playhead_core.equivalence.pairs import common_length

# Paths, ids and dates are one word each. Chinese and Japanese go by the character.
_LETTERS = r"[^\W\u3040-\u9fff]+"
_WORD = re.compile(rf"{_LETTERS}(?:[./:@%+'-]+{_LETTERS})*|\S")
# A date or a folder may follow a changed word directly. Asking is slow, so there must be a hint.
_HINT_OF_NOISE = re.compile(r"[\d/]|day")
_MOST_WORDS_OF_NOISE = 8
# Past this many edits the text has been rewritten, and it is not worth asking what is noise.
_MOST_CAREFUL_EDITS = 50


class Parting(NamedTuple):
    """Where two texts stop meaning the same."""

    old: int
    new: int
    # How many characters just before that are identical in both.
    shared: int


# From a place in each text on. None if they mean the same to their ends.
type Walk = Callable[[int, int], Parting | None]


def edits(old: str, new: str, walk: Walk) -> list[WordEdit]:
    if (parting := walk(0, 0)) is None:
        return []
    before, after = _Words(old), _Words(new)
    anchors = _anchors(before, after)
    found: list[WordEdit] = []
    while parting:
        back = min(max(before.into_word(parting.old), after.into_word(parting.new)), parting.shared)
        i, j = parting.old - back, parting.new - back
        ahead = ((o, n) for o, n in anchors if o >= i and n >= j and (o, n) != (i, j))
        anchor = next(ahead, (len(old), len(new)))
        if len(found) == _MOST_CAREFUL_EDITS:
            walk = partial(_walk_literally, old, new)
        (old_stop, new_stop), parting = _resume(before, after, (i, j), anchor, walk)
        found.append(_trimmed(WordEdit(j, old[i:old_stop], new[j:new_stop])))
    return found


def _walk_literally(old: str, new: str, old_at: int, new_at: int) -> Parting | None:
    shared = common_length(old, new, old_at, new_at)
    parting = Parting(old_at + shared, new_at + shared, shared)
    return None if parting[:2] == (len(old), len(new)) else parting


class _Words:
    def __init__(self, text: str) -> None:
        found = list(_WORD.finditer(text))
        self.text = text
        self.words = [word[0] for word in found]
        self.starts = [word.start() for word in found]

    def into_word(self, at: int) -> int:
        """How far a place is from the start of the word that it would split."""
        index = bisect_left(self.starts, at) - 1
        inside = index >= 0 and at < self.starts[index] + len(self.words[index])
        return at - self.starts[index] if inside else 0

    def may_be_noise(self, at: int) -> bool:
        return _HINT_OF_NOISE.search(self.text, at, at + 16) is not None

    def last_starts(self, start: int, stop: int) -> list[int]:
        """Of the words between two places, the last first."""
        first, last = bisect_left(self.starts, start), bisect_left(self.starts, stop)
        return self.starts[max(first, last - _MOST_WORDS_OF_NOISE) : last][::-1]


def _anchors(before: _Words, after: _Words) -> Iterator[tuple[int, int]]:
    for i, j in in_order(before.words, after.words):
        yield before.starts[i], after.starts[j]


def _resume(
    before: _Words, after: _Words, start: tuple[int, int], anchor: tuple[int, int], walk: Walk
) -> tuple[tuple[int, int], Parting | None]:
    """Where an edit ends, which is at the anchor or at noise that leads up to it, and the next."""
    tails = zip(
        before.last_starts(start[0], anchor[0]),
        after.last_starts(start[1], anchor[1]),
        strict=False,
    )
    for old_at, new_at in reversed(list(tails)):
        if (old_at, new_at) != start and before.may_be_noise(old_at) and after.may_be_noise(new_at):
            parting = walk(old_at, new_at)
            if parting is None or (parting.old >= anchor[0] and parting.new >= anchor[1]):
                return (old_at, new_at), parting
    return anchor, walk(*anchor)


def _trimmed(edit: WordEdit) -> WordEdit:
    """Without the white space that both sides end in."""
    at, before, after = edit
    old, new = before.rstrip(), after.rstrip()
    return WordEdit(at, old, new) if before[len(old) :] == after[len(new) :] else edit
