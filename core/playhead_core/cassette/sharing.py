"""Stores once what an agent resends every turn.

A request keeps only the list items and long strings that no earlier request had at the same
path, and points back for the rest. A growing history is therefore one slice and the new messages.
"""

from collections import Counter
from hashlib import blake2b
from operator import ne

from playhead_core import jsonvalue
from playhead_core.cassette.records import DamagedError, SharedContent
from playhead_core.errors import LimitError
from playhead_core.history_cache import Histories, shared_length
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.limits import MIB, check_body_size

type _Path = tuple[str, ...]
type _Digests = tuple[bytes, ...]

# Deep enough for `request.contents` and `toolConfig.tools`.
_DEEPEST_SHARED = 3
# Below this, pointing back is no shorter than repeating.
_SHORTEST_SHARED_BYTES = 48
# Forgetting costs one repeat of each part, and keeps the memory of an endless run flat.
_MOST_NEW_PARTS = 20_000
# A history that is kept for its digests keeps its messages alive, pictures and all.
_MOST_DIGESTED_BYTES = 32 * MIB
# Slices of slices can double with each request, so a tiny file could ask for any amount.
MOST_EXPANDED_ITEMS = 1 << 25


def _digest(serialised: bytes) -> bytes:
    return blake2b(serialised, digest_size=16).digest()


class Condenser:
    """Takes shared content out of requests, given in order."""

    def __init__(self) -> None:
        self._strings: dict[tuple[_Path, bytes], int] = {}
        # Where each item was last seen: the request, that list's digests, and the index in it.
        self._items: dict[tuple[_Path, bytes], tuple[int, _Digests, int]] = {}
        self._histories = Histories(self._size_and_digest)
        self._digested_bytes = 0
        self._most_remembered = _MOST_NEW_PARTS

    def condense(self, seq: int, body: JsonObject) -> tuple[JsonObject, list[SharedContent]]:
        if starts_over := self._remembered > self._most_remembered:
            self._forget()
        if self._digested_bytes > _MOST_DIGESTED_BYTES:
            self._histories.forget()
            self._digested_bytes = 0
        shared: list[SharedContent] = []
        condensed = self._condense(seq, body, (), shared)
        try:
            jsonvalue.check_depth(condensed)
        except LimitError:
            # The request will not be written, so nothing may point to it.
            self._forget()
            raise
        if starts_over:
            # On top of this request's own, or a longer history would be forgotten every turn.
            self._most_remembered = self._remembered + _MOST_NEW_PARTS
        return condensed, shared

    @property
    def _remembered(self) -> int:
        return len(self._items) + len(self._strings)

    def _forget(self) -> None:
        self._items.clear()
        self._strings.clear()

    def _size_and_digest(self, item: Json) -> tuple[int, bytes]:
        serialised = jsonvalue.dump(item)
        self._digested_bytes += len(serialised)
        return len(serialised), _digest(serialised)

    def _condense(self, seq: int, value: Json, path: _Path, shared: list[SharedContent]) -> Json:
        if isinstance(value, dict) and len(path) < _DEEPEST_SHARED:
            return {
                key: self._condense(seq, item, (*path, key), shared) for key, item in value.items()
            }
        if isinstance(value, list) and value and isinstance(value[0], dict | str):
            return self._condense_list(seq, value, path, shared)
        if isinstance(value, str) and len(value) >= _SHORTEST_SHARED_BYTES:
            earlier = self._strings.setdefault((path, _digest(jsonvalue.dump(value))), seq)
            if earlier != seq:
                shared.append(SharedContent(path, earlier))
                return None
        return value

    def _condense_list(
        self, seq: int, items: list[Json], path: _Path, shared: list[SharedContent]
    ) -> list[Json]:
        sizes, digests = zip(*self._histories.map(items), strict=True)
        if sum(sizes) < _SHORTEST_SHARED_BYTES:
            return items
        kept, at = [], 0
        while at < len(items):
            if (seen := self._items.get((path, digests[at]))) is None:
                kept.append(items[at])
                at += 1
                continue
            earlier_seq, earlier, start = seen
            length = shared_length(digests[at:], earlier[start:], ne)
            shared.append(SharedContent(path, earlier_seq, (at, start, start + length)))
            at += length
        # Backwards, so that of two equal items the first is remembered, with the longer tail.
        for index in reversed(range(len(digests))):
            self._items[path, digests[index]] = (seq, digests, index)
        return kept


def _check_repeats(items: list[Json]) -> None:
    """Refuse a list that repeats a shared item so often that its JSON would be too large."""
    if len(times := Counter(map(id, items))) < len(items):
        repeated = {id(item): item for item in items if times[id(item)] > 1}
        check_body_size(sum(times[key] * len(jsonvalue.dump(repeated[key])) for key in repeated))


class Expander:
    """Puts shared content back, as the very objects that the earlier request holds."""

    def __init__(self) -> None:
        self._bodies: dict[int, JsonObject] = {}
        self._expanded_items = 0

    def expand(self, seq: int, body: JsonObject, shared: list[SharedContent]) -> JsonObject:
        """Put the shared content back into `body`, in place, and return it."""
        for part in shared:
            earlier = jsonvalue.dig(self._bodies.get(part.seq), *part.path)
            parent = jsonvalue.dig(body, *part.path[:-1])
            here = jsonvalue.dig(body, *part.path)
            if part.items and isinstance(earlier, list) and isinstance(here, list):
                self._insert(here, earlier, *part.items)
            elif not part.items and isinstance(earlier, str) and isinstance(parent, dict):
                parent[part.path[-1]] = earlier
            else:
                raise DamagedError(f"exchange {seq} points to content that is not there")
        for path, slices in Counter(part.path for part in shared).items():
            if slices > 1 and isinstance(items := jsonvalue.dig(body, *path), list):
                _check_repeats(items)
        self._bodies[seq] = body
        return body

    def _insert(
        self, into: list[Json], earlier: list[Json], at: int, start: int, stop: int
    ) -> None:
        if not (0 <= at <= len(into) and 0 <= start < stop <= len(earlier)):
            raise DamagedError("a request points outside the list that it shares")
        self._expanded_items += stop - start
        if self._expanded_items > MOST_EXPANDED_ITEMS:
            raise DamagedError(f"its requests expand past {MOST_EXPANDED_ITEMS:,} shared items")
        into[at:at] = earlier[start:stop]
