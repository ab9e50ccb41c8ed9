"""Replacing text inside a stream, where one text may span many deltas."""

import base64
from collections import defaultdict
from collections.abc import Callable

from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.streams import lanes
from playhead_core.streams.deltas import PLAIN, Lane, Pieces, deltas, payload
from playhead_core.streams.editing import (
    Exempt,
    Finder,
    edit_bytes,
    edit_chunks,
    edit_json,
    edit_pieces,
)
from playhead_core.streams.framing import Event, Framing

# The new text of some of an event's deltas, by their position among them.
type _Changes = dict[int, str]


def edit_events(
    events: list[Event],
    framing: Framing,
    find: Finder,
    exempt: Exempt,
    may_hold_one: Callable[[bytes], bool] | None = lambda data: True,
) -> list[Event]:
    """Edit a stream's texts as their reader sees them, joined. Other events keep their bytes.

    `may_hold_one` tells the events whose other strings are worth a search. None means none.
    """
    pieces = [*map(lanes.reader(exempt).pieces_of, events)]
    changes = _changed_deltas(pieces, find)
    plain = [at for at, found in enumerate(pieces) if found and found[0][0] == PLAIN]
    searched = {at for at, event in enumerate(events) if may_hold_one and may_hold_one(event.data)}
    edited = list(events)
    for at, data in zip(plain, edit_chunks([events[at].data for at in plain], find), strict=True):
        edited[at] = _with_plain(events[at], framing, data, find)
    for at in sorted(searched.union(changes).difference(plain)):
        value = _edited(payload(events[at]), changes[at], find if at in searched else None, exempt)
        edited[at] = _with_payload(events[at], framing, value)
    return edited


def _changed_deltas(pieces: list[Pieces], find: Finder) -> dict[int, _Changes]:
    """By the position of their event."""
    by_lane: dict[Lane, list[tuple[int, int, str]]] = defaultdict(list)
    for at, of_event in enumerate(pieces):
        for nth, (lane, piece) in enumerate(of_event):
            by_lane[lane].append((at, nth, piece))
    by_lane.pop(PLAIN, None)
    changes: dict[int, _Changes] = defaultdict(dict)
    for places in by_lane.values():
        texts = [piece for _, _, piece in places]
        if edits := find("".join(texts)):
            for (at, nth, old), new in zip(places, edit_pieces(texts, edits), strict=True):
                if new != old:
                    changes[at][nth] = new
    return changes


def _edited(value: Json, changes: _Changes, find: Finder | None, exempt: Exempt) -> Json:
    """`find` is for the strings that are not deltas."""
    found = list(deltas(value, exempt))
    for nth, text in changes.items():
        found[nth].parent[found[nth].key] = text
    done = {(id(delta.parent), delta.key) for delta in found}

    def is_settled(parent: JsonObject, key: str) -> bool:
        return (id(parent), key) in done or exempt(parent, key)

    return edit_json(value, find, is_settled) if find else value


def _with_plain(event: Event, framing: Framing, data: bytes, find: Finder) -> Event:
    if data != event.data:
        return framing.with_data(event, data)
    # A comment, or the remains of a cut event, has bytes but no data.
    return event if event.data else Event(edit_bytes(event.raw, find), name=event.name)


def _with_payload(event: Event, framing: Framing, value: Json) -> Event:
    if value == (before := payload(event)):
        return event
    if before != (wrapper := event.json):
        value = wrapper | {"bytes": base64.b64encode(jsonvalue.dump(value)).decode()}
    return framing.with_data(event, jsonvalue.dump(value))
