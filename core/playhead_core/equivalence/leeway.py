"""The words of a recorded value that no rule can touch, and that an equivalent one must have.

They only choose what is compared. So each rule is given more leeway here than it has, and a new
rule needs its line in `_spans`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from playhead_core import jsonvalue
from playhead_core.equivalence import clock, ids, places
from playhead_core.equivalence.folders import Folders
from playhead_core.equivalence.pairing import RANDOM_NAMES, Pairs
from playhead_core.equivalence.text import Span
from playhead_core.errors import LimitError
from playhead_core.jsonvalue import Json
from playhead_core.profiles.schema import Place

_WORD = re.compile(r"\w+")
# A letter that no language uses. In place of what may differ, it spoils each word that it touches.
_BLOT = "\u01bb"


class Leeway:
    def __init__(
        self,
        recorded: Sequence[Json],
        folders: Folders,
        volatile: Sequence[re.Pattern[str]],
        varying: Sequence[Place],
        pairs: Pairs,
    ) -> None:
        self._recorded = recorded
        self._folders = folders
        self._volatile = volatile
        self._varying = varying
        self._pairs = pairs
        self._names_checked = dict.fromkeys(RANDOM_NAMES, 0)

    def is_outgrown(self) -> bool:
        """Whether a live reply has paired a name that was not foreseen here."""
        for kind, checked in self._names_checked.items():
            settled = self._pairs.of_kind(kind)
            if any(pair.old not in self._random_names for pair in settled[checked:]):
                return True
            self._names_checked[kind] = len(settled)
        return False

    def is_fixed(self, text: str) -> bool:
        return not any(self._spans(text))

    def fixed_words(self, value: Json) -> set[str]:
        words: set[str] = set()
        for leaf in _leaves(value):
            if isinstance(leaf, str):
                found = {word for word in _WORD.findall(self._blotted(leaf)) if _BLOT not in word}
                # JSON in a string may match as text, or by its values however they are spelt.
                held = _json_in(leaf)
                words |= found if held is None else found & self.fixed_words(held)
            elif self.is_fixed(str(leaf)):
                words.add(_spelt(leaf))
        return words

    def _blotted(self, text: str) -> str:
        pieces, at = [], 0
        for start, stop in sorted(self._spans(text)):
            pieces.append(text[at:start])
            at = max(at, stop)
        return _BLOT.join([*pieces, text[at:]])

    def _spans(self, text: str) -> Iterator[Span]:
        yield from ids.leeway(text, self._volatile)
        yield from clock.leeway(text)
        yield from self._folders.leeway(text, self._random_names)
        yield from places.leeway(text, self._varying)

    @cached_property
    def _random_names(self) -> set[str]:
        """Once paired in one request, these may differ anywhere in any other."""
        of_ids = [place for place in self._varying if place.is_id]
        names: set[str] = set()
        for text in _distinct_texts(self._recorded):
            names.update(self._folders.temp_names_in(text))
            names.update(text[start:stop] for start, stop in places.leeway(text, of_ids))
        return names


def words_in(value: Json) -> set[str]:
    """Of a live value: all that `fixed_words` may ask for."""
    words: set[str] = set()
    for leaf in _leaves(value):
        if isinstance(leaf, str):
            words.update(_WORD.findall(leaf), words_in(_json_in(leaf)))
        else:
            words.add(_spelt(leaf))
    return words


def _leaves(value: Json) -> Iterator[str | float]:
    waiting = [value]
    for each in waiting:
        if isinstance(each, dict | list):
            waiting += each.values() if isinstance(each, dict) else each
        elif type(each) in (str, int, float):
            yield each


def _distinct_texts(values: Iterable[Json]) -> set[str]:
    """With keys and numbers, and those of JSON in a string. What is shared is read once."""
    texts: set[str] = set()
    # Holds them too, so that their ids are not given to other objects.
    seen: dict[int, Json] = {}
    waiting = list(values)
    while waiting:
        if isinstance(each := waiting.pop(), dict | list):
            if id(each) not in seen:
                seen[id(each)] = each
                waiting += [*each, *each.values()] if isinstance(each, dict) else each
        elif each is not None and (text := str(each)) not in texts:
            texts.add(text)
            waiting.append(_json_in(text))
    return texts


def _json_in(text: str) -> Json:
    try:
        return jsonvalue.parse_container(text)
    except LimitError:
        return None


def _spelt(number: float) -> str:
    """1.0 is 1."""
    return str(int(number) if number.is_integer() else number)
