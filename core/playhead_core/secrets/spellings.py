"""Finds learnt secrets in a text, whether they are plain, escaped or percent-encoded."""

import json
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from playhead_core.secrets.values import SHORTEST_SECRET

# Where a secret starts and stops in a text, its value and its kind.
type Span = tuple[int, int, str, str]

HEAD = SHORTEST_SECRET
# Past this many, as when each reply sets a new cookie, they are looked up in an index.
_MOST_SEARCHED_ONE_BY_ONE = 64
# A long spelling is indexed by so many of its pieces that a text need be sampled only this often.
_LONG_STRIDE = 16


class Spellings:
    def __init__(self) -> None:
        # The value and kind of each: plain, escaped or percent-encoded.
        self.meanings: dict[str, tuple[str, str]] = {}
        self.beginnings: set[str] = set()
        self._searched: list[str] = []
        self._by_head: dict[str, list[str]] = defaultdict(list)
        # By stride, and then by a piece as long as a head.
        self._by_piece: dict[int, dict[str, list[str]]] = {}

    def add(self, value: str, kind: str) -> None:
        escaped, raw = json.dumps(value)[1:-1], value.encode(errors="replace")
        slashed = escaped.replace("/", "\\/")
        for spelling in {value, escaped, slashed, quote(raw, safe=""), quote_plus(raw)}:
            self.meanings[spelling] = (value, kind)
            self.beginnings.update(spelling[:length] for length in range(1, HEAD + 1))
            self._by_head[spelling[:HEAD]].append(spelling)
            if len(self._searched) < _MOST_SEARCHED_ONE_BY_ONE:
                self._searched.append(spelling)
                continue
            stride = _LONG_STRIDE if len(spelling) >= _LONG_STRIDE + HEAD else 1
            index = self._by_piece.setdefault(stride, {})
            for at in range(stride):
                index.setdefault(spelling[at : at + HEAD], []).append(spelling)

    def spans(self, text: str) -> Iterator[Span]:
        for spelling in self._candidates(text):
            at = text.find(spelling)
            while at >= 0:
                yield at, at + len(spelling), *self.meanings[spelling]
                at = text.find(spelling, at + len(spelling))

    def ends_inside_one(self, text: str) -> bool:
        """Tell whether the text ends with `HEAD` or more characters of a secret, but not all."""
        if len(text) < HEAD:
            return False
        # These stop before the index is sure to have sampled them.
        starts = range(max(0, len(text) - _LONG_STRIDE - HEAD), len(text) - HEAD + 1)
        heads = (text[at : at + HEAD] for at in starts if self._by_piece)
        just_begun = [each for head in heads for each in self._by_head.get(head, ())]
        return any(_ends_inside(text, each) for each in self._candidates(text) + just_begun)

    def _candidates(self, text: str) -> list[str]:
        if not self._by_piece:
            return self._searched
        indexed = {
            spelling
            for stride, index in self._by_piece.items()
            for at in range(0, len(text) - HEAD + 1, stride)
            for spelling in index.get(text[at : at + HEAD], ())
        }
        return [*self._searched, *indexed]


def _ends_inside(text: str, secret: str) -> bool:
    at = text.find(secret[:HEAD], max(0, len(text) - len(secret) + 1))
    while at >= 0 and not secret.startswith(text[at:]):
        at = text.find(secret[:HEAD], at + 1)
    return at >= 0
