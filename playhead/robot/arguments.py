"""Converts the text that Robot passes into the types that were meant."""

import ast
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from playhead_core import jsonvalue
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import Json, JsonObject, dig, mapping
from playhead_core.words import shorten

_WORDS = {"true": True, "false": False, "null": None, "none": None}
_TYPE_NAMES = {
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    type(None): ("null",),
    list: ("array",),
    dict: ("object",),
}
# As people write numbers, which JSON does not always allow.
_NUMBER = re.compile(r"[+-]?(?:([0-9]{1,100})|[0-9]{0,100}\.[0-9]+)")


def container(value: Any) -> Any:
    """Parse text that spells a list or dictionary in JSON or Python. Return the rest unchanged."""
    if not isinstance(value, str) or value.lstrip()[:1] not in ("[", "{"):
        return value
    with suppress(ValueError):
        return jsonvalue.parse(value)
    with suppress(ValueError, SyntaxError, TypeError):
        if isinstance(found := ast.literal_eval(value.strip()), list | dict):
            return found
    return value


def texts(value: Any) -> Any:
    """Parse a list of strings. Anything else stays one text, as the pattern `[0]` must."""
    found = container(value)
    return found if isinstance(found, list) and all(isinstance(x, str) for x in found) else value


def dictionary(value: Any, name: str) -> JsonObject:
    if not isinstance(found := container(value), Mapping):
        raise PlayheadError(
            f"{name} must be a dictionary or a JSON object, not {shorten(repr(value), 80)}"
        )
    return dict(found)


def command_words(command: Sequence[str]) -> list[str]:
    """Turn cells into a command: the first is split as by a shell, and the rest are a word each."""
    first, *rest = command or [""]
    try:
        words = [first] if os.path.isfile(first) else shlex.split(first)
    except ValueError as error:
        raise PlayheadError(f"cannot split the command {first!r}: {error}") from None
    if not words:
        raise PlayheadError("give the command to run")
    return [*words, *rest]


def tool_arguments(whole: Any, named: Mapping[str, Any], schema: Json) -> JsonObject:
    """Build a tool's arguments, converted to the types in its schema.

    `whole` is JSON text, a dictionary or None, and `named` are Robot's named arguments.
    """
    given = {} if whole is None else dictionary(whole, "arguments")
    if not isinstance(whole, str):
        given = typed(given, schema, schema)
    forms = _forms(schema, schema)
    return given | {
        name: typed(value, _of_key(forms, name), schema, guess=True)
        for name, value in named.items()
    }


def typed(value: Any, schema: Json, root: Json = None, *, guess: bool = False) -> Json:
    """Convert text to a JSON Schema's type. What does not fit stays text, for the tool to refuse.

    With `guess`, text that the schema gives no type is read as JSON if it can be.
    """
    forms = _forms(schema, root)
    if isinstance(value, Mapping):
        return {key: typed(each, _of_key(forms, key), root) for key, each in value.items()}
    if isinstance(value, list | tuple):
        items = {"anyOf": [form.get("items") for form in forms]}
        return [typed(each, items, root) for each in value]
    allowed = {name for form in forms for name in _types_in(form)}
    if not isinstance(value, str) or "string" in allowed or not (allowed or guess):
        return value
    read = container(value)
    with suppress(ValueError):
        read = jsonvalue.parse(value)
    if allowed and (number := _NUMBER.fullmatch(value)):
        read = int(value) if number[1] else float(value)
    elif allowed:
        read = _WORDS.get(value.lower(), read)
    elif value in ("True", "False"):
        read = value == "True"
    fits = _TYPE_NAMES.get(type(read), ())
    return read if fits and (not allowed or allowed.intersection(fits)) else value


def _forms(schema: Json, root: Json) -> list[JsonObject]:
    """List the schema, and all that it refers to or offers as alternatives, each once."""
    found: dict[int, JsonObject] = {}
    pending = [schema]
    while pending:
        if not isinstance(form := pending.pop(), dict) or id(form) in found:
            continue
        found[id(form)] = form
        for some in map(form.get, ("anyOf", "oneOf", "allOf")):
            pending += some if isinstance(some, list) else []
        if (reference := str(form.get("$ref"))).startswith("#/"):
            pending.append(dig(root, *reference.split("/")[1:]))
    return list(found.values())


def _of_key(forms: Sequence[JsonObject], key: str) -> JsonObject:
    return {
        "anyOf": [
            mapping(form.get("properties")).get(key, form.get("additionalProperties"))
            for form in forms
        ]
    }


def _types_in(form: JsonObject) -> list[str]:
    if named := form.get("type"):
        return [*map(str, named)] if isinstance(named, list) else [str(named)]
    values = [form["const"]] if "const" in form else form.get("enum")
    values = values if isinstance(values, list) else []
    return [name for each in values for name in _TYPE_NAMES.get(type(each), ("string",))]
