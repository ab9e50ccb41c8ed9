"""Checks a mock tool's definition, and validates its arguments and results against its schemas."""

import json
import re
from collections.abc import Iterable

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing.exceptions import Unresolvable

from playhead_core.config.json_schemas import offline_validator
from playhead_core.jsonvalue import Json, JsonObject, JsonPath, dig, format_path
from playhead_core.words import did_you_mean, shorten

RESULT_KEYS = {"content", "structuredContent", "isError", "_meta", "effects"}
_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_OF_AN_OBJECT = {"type": "object", "properties": {"type": {"const": "object"}}}
DEFINITION_SCHEMA: JsonObject = {
    "type": "object",
    "required": ["name"],
    "properties": {
        "name": {"type": "string", "minLength": 1},
        "title": {"type": ["string", "null"]},
        "description": {"type": ["string", "null"]},
        "inputSchema": _OF_AN_OBJECT,
        "outputSchema": {"type": ["object", "null"]},
        "annotations": {
            "type": ["object", "null"],
            "properties": {hint: {"type": ["boolean", "null"]} for hint in _HINTS},
        },
    },
}
# With any of these, a schema's `properties` may not be all of its arguments.
_OPEN_KEYS = ("additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf", "if")


class MockError(Exception):
    """Reports a bug in the mock itself, with the path of the value at fault in its file."""

    def __init__(self, problem: str, place: JsonPath = ()) -> None:
        super().__init__(problem)
        self.place = place


class Tool:
    def __init__(self, definition: Json, place: JsonPath) -> None:
        _check_definition(definition, place)
        self.name: str = definition["name"]
        # Clients refuse a whole listing in which one tool lacks this.
        schema = definition.get("inputSchema", {})
        self.definition: JsonObject = definition | {"inputSchema": schema | {"type": "object"}}
        self._place = place
        self._validators = {
            key: _validator(definition[key], (*place, key))
            for key in ("inputSchema", "outputSchema")
            if definition.get(key) is not None
        }

    @property
    def argument_names(self) -> list[str] | None:
        """Return the names of the tool's arguments, or None if its schema allows others too."""
        schema = self.definition["inputSchema"]
        is_open = not schema.get("properties") or any(schema.get(key) for key in _OPEN_KEYS)
        return None if is_open else list(schema["properties"])

    def violation(self, schema_key: str, value: Json) -> str | None:
        if schema_key not in self._validators:
            return None
        place = (*self._place, schema_key)
        try:
            error = best_match(self._validators[schema_key].iter_errors(value))
        except Unresolvable as missing:
            raise MockError(f"refers to {missing.ref}, which it does not hold", place) from None
        except (RecursionError, re.error) as failure:
            raise MockError(f"cannot be applied: {failure}", place) from None
        if error is None:
            return None
        return ": ".join(
            filter(None, [format_path(error.absolute_path), shorten(error.message, 200)])
        )

    def result(self, value: Json) -> JsonObject:
        """Turn a rule's or handler's value into an MCP result, checked against `outputSchema`."""
        has_schema = "outputSchema" in self._validators
        result = as_result(value, is_structured=has_schema)
        if result.get("isError"):
            return result
        if problem := self.violation("outputSchema", result.get("structuredContent")):
            place = (*self._place, "outputSchema")
            raise MockError(f"the result does not fit: {problem}", place)
        return result


def as_result(value: Json, *, is_structured: bool = False) -> JsonObject:
    blocks = dig(value, "content")
    if isinstance(blocks, list) and all(map(_is_content, blocks)) and value.keys() <= RESULT_KEYS:
        return dict(value)
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    result = {"content": [{"type": "text", "text": text}]}
    return result | {"structuredContent": value} if is_structured else result


def as_error(error: Json) -> JsonObject:
    return as_result({"ok": False, "error": error}) | {"isError": True}


def typo_hint(word: str, known: Iterable[str]) -> str:
    """Suggest a known word only if it is very close, for places where unknown words are allowed."""
    from rapidfuzz.distance import OSA

    near = [each for each in known if OSA.distance(word, each) <= len(each) // 5]
    return did_you_mean(word, near)


def _is_content(block: Json) -> bool:
    return dig(block, "type") in ("text", "image", "audio", "resource", "resource_link")


def _check_definition(definition: Json, place: JsonPath) -> None:
    if error := best_match(Draft202012Validator(DEFINITION_SCHEMA).iter_errors(definition)):
        raise MockError(shorten(error.message, 200), (*place, *error.absolute_path))
    # Servers add keys of their own, so only one that looks like a typo is refused.
    for given, known, at in [
        (definition, DEFINITION_SCHEMA["properties"], place),
        (definition.get("annotations") or {}, _HINTS, (*place, "annotations")),
    ]:
        for key in given:
            if key not in known and (hint := typo_hint(key, known)):
                raise MockError(f"there is no such key{hint}", (*at, key))


def _validator(schema: JsonObject, place: JsonPath) -> Validator:
    try:
        return offline_validator(schema)
    except SchemaError as error:
        raise MockError(shorten(error.message, 200), (*place, *error.absolute_path)) from None
