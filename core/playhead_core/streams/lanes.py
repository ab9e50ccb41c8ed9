"""A stream's texts as their reader sees them: each one's deltas, joined."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

from playhead_core.streams.deltas import PLAIN, WRAPPED, Lane, Pieces, parsed_pieces
from playhead_core.streams.editing import Exempt
from playhead_core.streams.framing import Event
from playhead_core.streams.moulds import Mould

# A mould takes as long to make as this many events take to read without one.
_EVENTS_PER_MOULD = 100
_MOST_MOULDS = 8
_SHORTEST_RUN = 8
_MOST_COUNTED = 1024
_LONGEST_MOULDED = 2048


class DeltaReader:
    """Parses events, and makes a mould for each kind that keeps coming."""

    def __init__(self, exempt: Exempt, events_per_mould: int = _EVENTS_PER_MOULD) -> None:
        # The last to fit comes first.
        self.moulds: list[Mould] = []
        self._exempt = exempt
        self._events_per_mould = events_per_mould
        self._parsed: Counter[tuple[Lane, ...]] = Counter()

    def joined(self, events: Sequence[Event]) -> dict[Lane, str]:
        if len(events) == 1 and len(pieces := self.pieces_of(events[0])) < 2:
            return dict(pieces)
        lanes: dict[Lane, list[str]] = defaultdict(list)
        for pieces in self._in_runs(events):
            for lane, piece in pieces:
                lanes[lane].append(piece)
        return {lane: "".join(pieces) for lane, pieces in lanes.items()}

    def pieces_of(self, event: Event) -> Pieces:
        if event.name == WRAPPED or len(event.data) > _LONGEST_MOULDED:
            return parsed_pieces(event, self._exempt)
        for mould in (moulds := self.moulds):
            if (pieces := mould.pieces_of(event.data)) is not None:
                if pieces and mould is not moulds[0]:
                    self.moulds = [mould, *[each for each in moulds if each is not mould]]
                return pieces
        pieces = parsed_pieces(event, self._exempt)
        if not pieces or pieces[0][0] != PLAIN:
            self._count(event, kind=tuple(lane for lane, _ in pieces))
        return pieces

    def _in_runs(self, events: Sequence[Event]) -> Iterator[Pieces]:
        """Neighbours that fit the mould of the middle one are read together."""
        if len(events) >= _SHORTEST_RUN:
            self.pieces_of(events[len(events) // 2])
        if len(events) < _SHORTEST_RUN or not self.moulds:
            yield from map(self.pieces_of, events)
            return
        mould, at = self.moulds[0], 0
        readable = [b"" if event.name == WRAPPED else event.data for event in events]
        for fits, run in groupby(map(mould.pattern.fullmatch, readable), bool):
            found: list[Any] = list(run)
            if not fits or (pieces := mould.joined(found)) is None:
                yield from map(self.pieces_of, events[at : at + len(found)])
            else:
                yield pieces
            at += len(found)

    def _count(self, event: Event, kind: tuple[Lane, ...]) -> None:
        if len(self._parsed) > _MOST_COUNTED:
            self._parsed.clear()
        self._parsed[kind] += 1
        if self._parsed[kind] >= self._events_per_mould:
            self._parsed[kind] = 0
            if mould := Mould.of(event.data, self._exempt):
                self.moulds = [mould, *self.moulds][:_MOST_MOULDS]


@cache
def reader(exempt: Exempt) -> DeltaReader:
    """One for the process, since a provider's events are alike in all its replies."""
    return DeltaReader(exempt)
