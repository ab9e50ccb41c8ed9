"""Damages a tool's result, in both its text and its structured content."""

from collections.abc import Callable

from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.protocols.dialects.shapes import objects, string
from playhead_replayer.faults.replies import as_text

_GARBAGE = '\ufffd{"'


def holding(result: JsonObject, value: Json) -> JsonObject:
    """Return the result with this value in place of its own."""
    text = as_text(value)
    return _edited(result, [{"type": "text", "text": text}] if text else [], lambda _: value)


def emptied(result: JsonObject) -> JsonObject:
    return _edited(result, [], lambda value: None if value is None else type(value)())


def malformed(result: JsonObject) -> JsonObject:
    text = "".join(string(block.get("text")) or "" for block in objects(result.get("content")))
    return holding(result, text[: len(text) // 2] + _GARBAGE)


def partial(result: JsonObject) -> JsonObject:
    blocks = objects(result.get("content"))
    # Servers send a list as a block for each item.
    if len(blocks) == 1 and (text := string(blocks[0].get("text"))):
        halved = _half(jsonvalue.parse_container(text) or text)
        return _edited(result, [blocks[0] | {"text": as_text(halved)}], _half)
    return _edited(result, _half(blocks), _half)


def _half(value: Json) -> Json:
    """Keep the first half of a value, well formed. An object loses half of its longest list."""
    if isinstance(value, str | list):
        return value[: len(value) // 2]
    if not isinstance(value, dict):
        return value
    if lists := [key for key, item in value.items() if isinstance(item, list) and item]:
        longest = max(lists, key=lambda key: len(value[key]))
        return value | {longest: _half(value[longest])}
    return dict(_half(list(value.items())))


def _edited(result: JsonObject, content: list[Json], edit: Callable[[Json], Json]) -> JsonObject:
    edited = result | {"content": content}
    if not isinstance(structured := edited.pop("structuredContent", None), dict):
        return edited
    # The SDKs wrap a value that is no object in this way.
    value = (
        {"result": edit(structured["result"])} if [*structured] == ["result"] else edit(structured)
    )
    return edited | ({"structuredContent": value} if isinstance(value, dict) else {})
