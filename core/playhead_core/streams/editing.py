"""Replaces text inside strings, bytes and JSON, and in a text that comes in pieces."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.channels import CHANNELS, Channel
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
_JSON_STRING = re.compile(rb'("(?:[^"\\]++|\\.)*+")')
_ESCAPE = re.compile(rb"\\u[dD][89abAB]..\\u[dD]...|\\u....|\\.")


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
    """Return the test for fields that must not be edited. Only a model's provider signs any."""
    return is_opaque if CHANNELS[channel].is_model else _is_never_exempt


def _is_never_exempt(_parent: JsonObject, _key: str) -> bool:
    return False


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
    """Return a copy in which each string and key is edited by itself."""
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


def dump_as(original: bytes, edited: Json) -> bytes:
    """Write JSON whose strings were edited, with the spacing, numbers and escapes of its original.

    An agent may quote a reply as text, and then sends all of those to the model.
    """
    compact = jsonvalue.dump(edited)
    parts, strings = _JSON_STRING.split(original), _JSON_STRING.findall(compact)
    # A key was there twice, or this is not UTF-8. What the parser did not see must not stay.
    if len(strings) != len(parts) // 2 or b"\0" in original:
        return compact
    parts[1::2] = map(_spelt_as, parts[1::2], strings)
    return b"".join(parts)


def _spelt_as(old: bytes, new: bytes) -> bytes:
    """Return the JSON string `new`, escaping the characters that `old` escapes."""
    if old == new or (text := json.loads(new)) == json.loads(old):
        return old
    escapes = {json.loads(b'"%s"' % each): each for each in set(_ESCAPE.findall(old))}
    return b'"%s"' % b"".join(escapes.get(each) or jsonvalue.dump(each)[1:-1] for each in text)


def edit_chunks(chunks: list[bytes], find: Finder) -> list[bytes]:
    """Edit bytes that were cut into chunks anywhere. They need not be valid UTF-8."""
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
