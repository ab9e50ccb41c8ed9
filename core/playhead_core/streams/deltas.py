"""Which strings of a stream's event continue a text that earlier events began."""

import base64
from collections.abc import Iterator
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.limits import MAX_JSON_DEPTH
from playhead_core.streams.editing import Exempt, is_opaque
from playhead_core.streams.framing import Event

# Names one of a stream's interleaved texts.
type Lane = str
type Pieces = list[tuple[Lane, str]]

# The lane of the events that are not JSON.
PLAIN: Lane = ""
# The name of the events whose JSON Bedrock's InvokeModel wraps in base64.
WRAPPED = "chunk"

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


class Delta(NamedTuple):
    lane: Lane
    parent: JsonObject
    key: str


def deltas(value: Json, exempt: Exempt = is_opaque, lane: Lane = PLAIN) -> Iterator[Delta]:
    if isinstance(value, list):
        for item in value:
            yield from deltas(item, exempt, lane)
    # JSON-RPC messages stand alone.
    elif isinstance(value, dict) and "jsonrpc" not in value:
        # Only a tool call's first delta says that its type is "function".
        marks = [str(at) for key in LANE_KEYS if (at := value.get(key)) and at != "function"]
        here = "\1".join([lane, *marks])
        for key, item in value.items():
            if key in _LABEL_KEYS or not item or exempt(value, key):
                continue
            if isinstance(item, str):
                yield Delta(f"{here}\0{key}", value, key)
            elif isinstance(item, dict | list) and key not in _ARGUMENT_KEYS:
                yield from deltas(item, exempt, f"{here}\0{key}")


def parsed_pieces(event: Event, exempt: Exempt = is_opaque) -> Pieces:
    if (value := payload(event)) is None:
        return [(PLAIN, event.data.decode(errors="replace"))]
    if event.name == WRAPPED or event.data.count(b"{") + event.data.count(b"[") > MAX_JSON_DEPTH:
        jsonvalue.check_depth(value)
    return [(lane, parent[key]) for lane, parent, key in deltas(value, exempt)]


def payload(event: Event) -> Json:
    """An event's JSON, out of any wrapping."""
    value = event.json
    if event.name == WRAPPED and isinstance(wrapped := jsonvalue.dig(value, "bytes"), str):
        try:
            return jsonvalue.parse(base64.b64decode(wrapped))
        except ValueError:
            pass
    return value


def unwrapped(event: Event) -> bytes:
    """An event's data, out of any wrapping."""
    return jsonvalue.dump(payload(event)) if event.name == WRAPPED and event.json else event.data
