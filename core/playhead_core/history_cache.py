"""Avoids repeating work on the history that an agent resends every turn.

`BodyParser` gives a resent message the same object that it had before, as a loaded cassette does.
`Histories` then recognises it by identity, and reuses the result that it has for it.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import compress, count
from operator import is_not, ne
from typing import NamedTuple

import msgspec

from playhead_core import jsonvalue
from playhead_core.exchange import Body, parse_body
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.limits import MIB

# Below this, parsing it all again is as quick.
_SMALLEST_SHARING_BYTES = 16 << 10
# This message identifies a conversation. The system prompt and the question may be shared.
_IDENTIFYING_ITEM = 2
_MOST_KEPT_BYTES = 32 * MIB
_SHORTEST_HISTORY, _MOST_HISTORIES = 8, 32

_outline = msgspec.json.Decoder(
    dict[str, list[msgspec.Raw] | dict[str, Json] | str | int | float | bool | None]
).decode


def shared_length[T](
    first: Sequence[T], second: Sequence[T], differ: Callable[[T, T], bool] = is_not
) -> int:
    """Count the leading items that both have in common. By default they must be identical."""
    return next(compress(count(), map(differ, first, second)), min(len(first), len(second)))


class _Parsed(NamedTuple):
    # These keep the whole of their request alive.
    texts: list[msgspec.Raw]
    items: list[Json]
    request_bytes: int


class BodyParser:
    """Parses only what is new in a request. Bodies share parts, so never change one in place."""

    def __init__(self) -> None:
        self._last: dict[Hashable, _Parsed] = {}
        self._kept_bytes = 0

    def parse(self, raw: bytes) -> Body:
        """Parse a body as `parse_body` does, reusing the messages of the request before."""
        if len(raw) < _SMALLEST_SHARING_BYTES:
            return parse_body(raw)
        try:
            return {
                key: self._items(key, value, len(raw)) if value and type(value) is list else value
                for key, value in _outline(raw).items()
            }
        except (ValueError, RecursionError):
            return parse_body(raw)

    def _items(self, key: str, texts: list[msgspec.Raw], size: int) -> list[Json]:
        conversation = key, hash(bytes(texts[min(_IDENTIFYING_ITEM, len(texts) - 1)]))
        last = self._last.pop(conversation, None) or _Parsed([], [], 0)
        self._kept_bytes -= last.request_bytes
        same = shared_length(last.texts, texts, ne)
        items: list[Json] = last.items[:same] + jsonvalue.parse(b"[%s]" % b",".join(texts[same:]))
        if self._kept_bytes > _MOST_KEPT_BYTES:
            self._last.clear()
            self._kept_bytes = 0
        self._last[conversation] = _Parsed(texts, items, size)
        self._kept_bytes += size
        return items


class Histories[T]:
    """Does some work on each item of a list, except on those that were there the last time."""

    def __init__(self, work: Callable[[Json], T]) -> None:
        self._work = work
        self._last: dict[int, tuple[list[Json], list[T]]] = {}

    def map(self, items: list[Json]) -> list[T]:
        """Return the work's result for each item, in a list that the caller must not change."""
        if len(items) < _SHORTEST_HISTORY:
            return [*map(self._work, items)]
        conversation = hash(jsonvalue.dump(items[_IDENTIFYING_ITEM]))
        earlier, results = self._last.pop(conversation, ([], []))
        same = shared_length(earlier, items)
        results = [*results[:same], *map(self._work, items[same:])]
        self._last[conversation] = items, results
        if len(self._last) > _MOST_HISTORIES:
            del self._last[next(iter(self._last))]
        return results

    def forget(self) -> None:
        self._last.clear()


class UnseenMessages:
    """Picks out of each request the messages that no earlier one had."""

    def __init__(self) -> None:
        self._unseen: list[Json] = []
        self._histories = Histories(self._unseen.append)

    def of(self, body: JsonObject) -> JsonObject:
        """Return the body without the history that an earlier one had."""
        return {
            key: self._of_list(value) if isinstance(value, list) else value
            for key, value in body.items()
        }

    def _of_list(self, items: list[Json]) -> list[Json]:
        self._unseen.clear()
        self._histories.map(items)
        return list(self._unseen)
