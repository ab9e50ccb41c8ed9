"""Agents resend their history every turn. What was worked out for it once is not done again."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate, compress, count
from operator import is_not
from typing import NamedTuple

import msgspec

from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.limits import MIB

_SHORTEST_HISTORY = 8
# Past the system prompt and the question, which conversations may have in common.
_TELLING_ITEM = 2
_MOST_KEPT_BYTES = 32 * MIB
# As strict as JSON about types and the order of keys, and faster, since it escapes nothing.
_pack = msgspec.msgpack.Encoder().encode


def shared_length[T](
    first: Sequence[T], second: Sequence[T], differ: Callable[[T, T], bool] = is_not
) -> int:
    """How far both agree: by default, in the very same objects, as in a loaded cassette."""
    return next(compress(count(), map(differ, first, second)), min(len(first), len(second)))


class _History[T](NamedTuple):
    packed: memoryview
    # Where each item starts in that, and where the last one ends.
    offsets: list[int]
    results: list[T]


class Histories[T]:
    """For lists that are parsed anew each time, and so share no objects."""

    def __init__(self, work: Callable[[Json], T]) -> None:
        self._work = work
        self._last: dict[Hashable, _History[T]] = {}
        self._kept_bytes = 0

    def map(self, items: list[Json]) -> list[T]:
        """The work's result for each item, in a list that the caller must not change."""
        if len(items) < _SHORTEST_HISTORY:
            return [*map(self._work, items)]
        try:
            whole, conversation = _pack(items), hash(_pack(items[_TELLING_ITEM]))
        except (OverflowError, UnicodeError):
            return [*map(self._work, items)]
        # Before the items comes their count.
        start = 1 if len(items) < 1 << 4 else 3 if len(items) < 1 << 16 else 5
        last = self._last.pop(conversation, None) or _History(memoryview(b""), [0], [])

        def differs_within(length: int) -> bool:
            return not whole.startswith(last.packed[: last.offsets[length]], start)

        same = len(last.results)
        if differs_within(same):
            same = bisect_left(range(same), True, key=differs_within) - 1
        new = items[same:]
        offsets = accumulate((len(_pack(item)) for item in new), initial=last.offsets[same])
        results = [*last.results[:same], *map(self._work, new)]
        self._kept_bytes += len(whole) - start - len(last.packed)
        if self._kept_bytes > _MOST_KEPT_BYTES:
            self._last.clear()
            self._kept_bytes = len(whole) - start
        packed = memoryview(whole)[start:]
        self._last[conversation] = _History(packed, [*last.offsets[:same], *offsets], results)
        return results


class News:
    def __init__(self) -> None:
        self._unseen: list[Json] = []
        self._histories = Histories(self._unseen.append)

    def of(self, body: JsonObject) -> JsonObject:
        """The body less the history that an earlier one had."""
        return {
            key: self._of_list(value) if isinstance(value, list) else value
            for key, value in body.items()
        }

    def _of_list(self, items: list[Json]) -> list[Json]:
        self._unseen.clear()
        self._histories.map(items)
        return list(self._unseen)
