"""Finds which of many texts another text quotes, in time that does not grow with their number."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

# A quoted text is often cut short, so its beginning stands for it.
_EXCERPT_WORDS = 24
_EXCERPT_CHARACTERS = 1000
# How many texts that share their rarest word are tried, on each side of the place asked about.
_NEAREST = 16
_WORD = re.compile(r"[^\W_]+")
_ESCAPE = re.compile(r"\\+(?:[nrt]|u([0-9a-fA-F]{4}))")


def words(text: str) -> list[str]:
    """Split text into lower-case words, which stay the same if it is put in JSON or in markup."""
    plain = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    return _WORD.findall(plain.lower())


def excerpt(text: str) -> list[str]:
    found = words(text[:_EXCERPT_CHARACTERS])
    is_cut = len(text) > _EXCERPT_CHARACTERS
    return (found[:-1] if is_cut else found)[:_EXCERPT_WORDS]


def spaced(found: Iterable[str]) -> str:
    """Join words so that `in` finds only whole ones."""
    return f" {' '.join(found)} "


class Quote[Source](NamedTuple):
    place: int
    source: Source
    # The excerpt, and its number of words.
    text: str
    length: int


class QuoteIndex[Source]:
    """Files each text under its rarest word, which whatever quotes it must hold too."""

    def __init__(self, texts: Iterable[tuple[int, Source, str]]) -> None:
        """Take each text with its place in time and its source, in the order of those places."""
        excerpts = [(place, source, excerpt(text)) for place, source, text in texts]
        counts = Counter(word for _, _, found in excerpts for word in set(found))
        self._filed: dict[str, list[Quote[Source]]] = defaultdict(list)
        for place, source, found in excerpts:
            if found:
                quote = Quote(place, source, spaced(found), len(found))
                self._filed[min(found, key=counts.__getitem__)].append(quote)

    def quoted_in(self, found: list[str], place: int) -> list[Quote[Source]]:
        """Return the texts that these words quote: the longest first, and then the nearest."""
        text = spaced(found)
        quotes: list[Quote[Source]] = []
        for word in sorted(self._filed.keys() & found):
            filed = self._filed[word]
            at = bisect_left(filed, place, key=itemgetter(0))
            near = filed[max(0, at - _NEAREST) : at + _NEAREST]
            quotes += (each for each in near if each.text in text)
        return sorted(quotes, key=lambda each: (-each.length, abs(each.place - place)))
