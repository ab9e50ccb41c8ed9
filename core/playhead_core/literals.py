"""Finds any of many fixed words in one pass over a text."""

from collections.abc import Iterable, Iterator

from ahocorasick_rs import BytesAhoCorasick, Implementation

# The hits of so many bytes are in memory at a time.
_WINDOW = 1 << 16


class Literals:
    def __init__(self, words: Iterable[str]) -> None:
        self._words = list(words)
        self._longest = max(map(len, self._words))
        self._automaton = BytesAhoCorasick(
            [word.encode() for word in self._words], implementation=Implementation.DFA
        )

    def hits(self, data: bytes) -> Iterator[tuple[str, int]]:
        """Yield each word that the data holds, with where it starts. Hits may overlap."""
        for offset in range(0, len(data), _WINDOW):
            window = data[offset : offset + _WINDOW + self._longest]
            for index, at, _ in self._automaton.find_matches_as_indexes(window, overlapping=True):
                if at < _WINDOW:
                    yield self._words[index], offset + at


def byte_for_character(text: str) -> bytes:
    """Return the text with one byte for each character, so that positions in both agree."""
    return text.encode("ascii", "replace")
