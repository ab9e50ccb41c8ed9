"""Reads and edits the texts that a stream sends piece by piece.

A **delta** is a string in an event that continues a text which earlier events began. A stream may
interleave several texts, such as an answer and a tool's arguments, and each has its own **lane**.
A secret or a folder's name can be cut across deltas, so it is looked for in a lane's joined text.
"""

import base64
from collections import defaultdict
from collections.abc import Callable, Sequence

from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.limits import MAX_JSON_DEPTH
from playhead_core.streams import editing
from playhead_core.streams.editing import Exempt, Finder
from playhead_core.streams.framing import LINES, Event, Framing

type Lane = str
# A delta's lane, and the object and the key that hold it.
type Delta = tuple[Lane, JsonObject, str]
type _Pieces = list[tuple[Lane, str]]
# The new text of some of an event's deltas, by their position among them.
type _Changes = dict[int, str]

# The lane of the events that are not JSON.
PLAIN: Lane = ""
# The name of the events whose JSON Bedrock's InvokeModel wraps in base64.
WRAPPED = "chunk"

# These are repeated in every event, so they are never a piece of a longer text.
_LABEL_KEYS = frozenset(
    {"id", "item_id", "type", "object", "model", "role", "name", "obfuscation", "p"}
    | {"system_fingerprint", "service_tier", "created_at", "modelVersion", "responseId"}
)
# These say which of several interleaved texts an event continues.
_LANE_KEYS = (
    "type",
    "index",
    "output_index",
    "content_index",
    "summary_index",
    "contentBlockIndex",
)
# Tool arguments given as an object arrive whole.
_ARGUMENT_KEYS = frozenset({"args", "arguments", "input"})


def deltas(value: Json, exempt: Exempt = editing.is_opaque) -> list[Delta]:
    found: list[Delta] = []
    _add_deltas(found, value, exempt, PLAIN)
    return found


def _add_deltas(found: list[Delta], value: Json, exempt: Exempt, lane: Lane) -> None:
    if type(value) is list:
        for item in value:
            _add_deltas(found, item, exempt, lane)
    # JSON-RPC messages stand alone.
    elif type(value) is dict and "jsonrpc" not in value:
        for key in _LANE_KEYS:
            # Only a tool call's first delta says that its type is "function".
            if key in value and (mark := value[key]) and mark != "function":
                lane = f"{lane}\1{mark}"
        for key, item in value.items():
            if key in _LABEL_KEYS or not item or type(item) is int or exempt(value, key):
                continue
            if type(item) is str:
                found.append((f"{lane}\0{key}", value, key))
            elif key not in _ARGUMENT_KEYS:
                _add_deltas(found, item, exempt, f"{lane}\0{key}")


def joined_texts(events: Sequence[Event], exempt: Exempt = editing.is_opaque) -> dict[Lane, str]:
    """Return the text that the events add to each lane."""
    lanes: dict[Lane, list[str]] = defaultdict(list)
    for event in events:
        for lane, piece in _pieces(event, exempt):
            lanes[lane].append(piece)
    return {lane: "".join(pieces) for lane, pieces in lanes.items()}


def _pieces(event: Event, exempt: Exempt) -> _Pieces:
    if (value := payload(event)) is None:
        return [(PLAIN, event.data.decode(errors="replace"))]
    # Each level takes two brackets, so most events are too short to be too deep.
    data = event.data
    if event.name == WRAPPED or (
        len(data) > 2 * MAX_JSON_DEPTH and data.count(b"{") + data.count(b"[") > MAX_JSON_DEPTH
    ):
        jsonvalue.check_depth(value)
    return [(lane, parent[key]) for lane, parent, key in deltas(value, exempt)]


def payload(event: Event) -> Json:
    """Return an event's JSON, decoded from base64 if Bedrock wrapped it."""
    value = event.json
    if event.name == WRAPPED and isinstance(wrapped := jsonvalue.dig(value, "bytes"), str):
        try:
            return jsonvalue.parse(base64.b64decode(wrapped))
        except ValueError:
            pass
    return value


def unwrapped(event: Event) -> bytes:
    return jsonvalue.dump(payload(event)) if event.name == WRAPPED and event.json else event.data


def edit_events(
    events: list[Event],
    framing: Framing,
    find: Finder,
    exempt: Exempt,
    may_hold_one: Callable[[bytes], bool] | None = lambda data: True,
) -> list[Event]:
    """Edit each lane's joined text. Events that no edit touches keep their bytes.

    Strings that are not deltas are searched only in the events that `may_hold_one` accepts.
    """
    pieces = [_pieces(event, exempt) for event in events]
    changes = _changed_deltas(pieces, find)
    plain = [at for at, found in enumerate(pieces) if found and found[0][0] == PLAIN]
    searched = {at for at, event in enumerate(events) if may_hold_one and may_hold_one(event.data)}
    edited = list(events)
    # Lines that are not JSON keep their ends, or one line's value would run into the next line.
    end = b"\n" if framing is LINES else b""
    chunks = editing.edit_chunks([events[at].data + end for at in plain], find)
    for at, data in zip(plain, chunks, strict=True):
        edited[at] = _with_plain(events[at], framing, data.removesuffix(end), find)
    for at in sorted(searched.union(changes).difference(plain)):
        value = _edited(payload(events[at]), changes[at], find if at in searched else None, exempt)
        edited[at] = _with_payload(events[at], framing, value)
    return edited


def _changed_deltas(pieces: list[_Pieces], find: Finder) -> dict[int, _Changes]:
    """Return the deltas that `find` changes, by the position of their event."""
    by_lane: dict[Lane, list[tuple[int, int, str]]] = defaultdict(list)
    for at, of_event in enumerate(pieces):
        for nth, (lane, piece) in enumerate(of_event):
            by_lane[lane].append((at, nth, piece))
    by_lane.pop(PLAIN, None)
    changes: dict[int, _Changes] = defaultdict(dict)
    for places in by_lane.values():
        texts = [piece for _, _, piece in places]
        if edits := find("".join(texts)):
            for (at, nth, old), new in zip(places, editing.edit_pieces(texts, edits), strict=True):
                if new != old:
                    changes[at][nth] = new
    return changes


def _edited(value: Json, changes: _Changes, find: Finder | None, exempt: Exempt) -> Json:
    """Apply the changes to an event's deltas, and `find` to its other strings."""
    found = deltas(value, exempt)
    for nth, text in changes.items():
        _, parent, key = found[nth]
        parent[key] = text
    done = {(id(parent), key) for _, parent, key in found}

    def is_done(parent: JsonObject, key: str) -> bool:
        return (id(parent), key) in done or exempt(parent, key)

    return editing.edit_json(value, find, is_done) if find else value


def _with_plain(event: Event, framing: Framing, data: bytes, find: Finder) -> Event:
    if data != event.data:
        return framing.with_data(event, data)
    # A comment, or the remains of a cut event, has bytes but no data.
    return event if event.data else Event(editing.edit_bytes(event.raw, find), name=event.name)


def _with_payload(event: Event, framing: Framing, value: Json) -> Event:
    if value == (before := payload(event)):
        return event
    if before != (wrapper := event.json):
        value = wrapper | {"bytes": base64.b64encode(jsonvalue.dump(value)).decode()}
    return framing.with_data(event, editing.dump_as(event.data, value))
