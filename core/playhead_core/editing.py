"""Replacing text inside JSON and inside streams, where one text may span many deltas."""

import base64
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.exchange import Channel
from playhead_core.framing import Event, Framing
from playhead_core.jsonvalue import Json, JsonObject

# Signed or encrypted by the provider: meaningless as text, and void if changed.
OPAQUE_KEYS = frozenset(
    {
        "signature",
        "thoughtSignature",
        "thought_signature",
        "encrypted_content",
        "encrypted_index",
        "encrypted_stdout",
        "redactedContent",
        "continuationToken",
        "requestState",
    }
)
# Said again in every event of a stream, so never a piece of a longer text.
_LABEL_KEYS = frozenset(
    {"id", "item_id", "type", "object", "model", "role", "name", "obfuscation", "p"}
    | {"system_fingerprint", "service_tier", "created_at", "modelVersion", "responseId"}
)
# Which of several interleaved texts an event continues.
LANE_KEYS = (
    "type",
    "index",
    "output_index",
    "content_index",
    "summary_index",
    "contentBlockIndex",
)
# Tool arguments given as an object arrive whole.
_ARGUMENT_KEYS = frozenset({"args", "arguments", "input"})


class Edit(NamedTuple):
    start: int
    stop: int
    text: str


# The edits for a text, in order and not overlapping.
type Finder = Callable[[str], list[Edit]]
# Whether the value under this key of this object must stay as it is.
type Exempt = Callable[[JsonObject, str], bool]


def is_opaque(parent: JsonObject, key: str) -> bool:
    return key in OPAQUE_KEYS or (key == "data" and parent.get("type") == "redacted_thinking")


def exempt_on(channel: Channel) -> Exempt:
    """Only a model's provider signs fields. Elsewhere a `signature` is a field like any other."""
    return is_opaque if channel == "model" else lambda parent, key: False


def edit_text(text: str, find: Finder) -> str:
    edits = find(text)
    return edit_pieces([text], edits)[0] if edits else text


def edit_bytes(data: bytes, find: Finder) -> bytes:
    text = data.decode(errors="surrogateescape")
    edited = edit_text(text, find)
    return data if edited is text else edited.encode(errors="surrogateescape")


def edit_pieces(pieces: Sequence[str], edits: list[Edit]) -> list[str]:
    """Apply edits made for the joined pieces. New text goes into the piece where the old began."""
    joined, ends = "".join(pieces), list(accumulate(map(len, pieces)))
    parts: list[list[str]] = [[] for _ in pieces]
    at = 0
    for start, stop, text in [*edits, Edit(len(joined), len(joined), "")]:
        while at < start:
            index = bisect_right(ends, at)
            parts[index].append(joined[at : min(start, ends[index])])
            at = min(start, ends[index])
        if text:
            parts[bisect_right(ends, start)].append(text)
        at = stop
    return ["".join(part) for part in parts]


def edit_json(value: Json, find: Finder, exempt: Exempt = is_opaque) -> Json:
    """A copy with each string and key edited by itself."""
    if isinstance(value, str):
        return edit_text(value, find)
    if isinstance(value, list):
        return [edit_json(item, find, exempt) for item in value]
    if isinstance(value, dict):
        return {
            edit_text(key, find): item if exempt(value, key) else edit_json(item, find, exempt)
            for key, item in value.items()
        }
    return value


class Delta(NamedTuple):
    """A string in an event that may continue the one before it in the same lane."""

    lane: Hashable
    parent: JsonObject
    key: str


def deltas(value: Json, exempt: Exempt = is_opaque, lane: Hashable = ()) -> Iterator[Delta]:
    if isinstance(value, list):
        for item in value:
            yield from deltas(item, exempt, lane)
    # JSON-RPC messages stand alone.
    elif isinstance(value, dict) and "jsonrpc" not in value:
        # Only a tool call's first delta says that its type is "function".
        here = (
            lane,
            *[str(at) for key in LANE_KEYS if (at := value.get(key)) and at != "function"],
        )
        for key, item in value.items():
            if key in _LABEL_KEYS or not item or exempt(value, key):
                continue
            if isinstance(item, str):
                yield Delta((here, key), value, key)
            elif isinstance(item, dict | list) and key not in _ARGUMENT_KEYS:
                yield from deltas(item, exempt, (here, key))


def payload(event: Event) -> Json:
    """An event's JSON, out of the base64 wrapping that Bedrock's InvokeModel gives it."""
    value = event.json
    if event.name == "chunk" and isinstance(wrapped := jsonvalue.dig(value, "bytes"), str):
        try:
            return jsonvalue.parse(base64.b64decode(wrapped))
        except ValueError:
            pass
    return value


def edit_events(
    events: list[Event],
    framing: Framing,
    find: Finder,
    exempt: Exempt = is_opaque,
    may_hold_one: Callable[[bytes], bool] = lambda data: True,
) -> list[Event]:
    """Edit a stream's texts as their reader sees them, joined. Other events keep their bytes.

    `may_hold_one` spares the search of an event's other strings, if its data can hold no edit.
    """
    values = [payload(event) for event in events]
    lanes: dict[Hashable, list[Delta]] = defaultdict(list)
    for value in values:
        jsonvalue.check_depth(value)
        for delta in deltas(value, exempt):
            lanes[delta.lane].append(delta)
    for lane in lanes.values():
        pieces = [delta.parent[delta.key] for delta in lane]
        for delta, piece in zip(lane, edit_pieces(pieces, find("".join(pieces))), strict=True):
            delta.parent[delta.key] = piece
    done = {(id(delta.parent), delta.key) for lane in lanes.values() for delta in lane}

    def settled(parent: JsonObject, key: str) -> bool:
        return (id(parent), key) in done or exempt(parent, key)

    plain = [event.data for event, value in zip(events, values, strict=True) if value is None]
    plain_edited = iter(edit_chunks(plain, find))
    return [
        _with_plain(event, framing, next(plain_edited), find)
        if value is None
        else _with_payload(
            event, framing, edit_json(value, find, settled) if may_hold_one(event.data) else value
        )
        for event, value in zip(events, values, strict=True)
    ]


def edit_chunks(chunks: list[bytes], find: Finder) -> list[bytes]:
    """Edit bytes that are one text, or no text at all, cut anywhere."""
    text = b"".join(chunks).decode(errors="surrogateescape")
    if not (edits := find(text)):
        return chunks

    def as_bytes(part: str) -> str:
        return part.encode(errors="surrogateescape").decode("latin-1")

    in_bytes, at, offset = [], 0, 0
    for start, stop, new in edits:
        offset += len(as_bytes(text[at:start]))
        in_bytes.append(
            Edit(offset, offset := offset + len(as_bytes(text[start:stop])), as_bytes(new))
        )
        at = stop
    pieces = edit_pieces([chunk.decode("latin-1") for chunk in chunks], in_bytes)
    return [piece.encode("latin-1") for piece in pieces]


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
