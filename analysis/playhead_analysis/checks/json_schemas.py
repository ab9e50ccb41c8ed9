"""Validates a tool's arguments against its JSON Schema, and never fetches a reference."""

import re
from functools import lru_cache

from jsonschema import SchemaError
from jsonschema.exceptions import UnknownType, best_match
from jsonschema.protocols import Validator
from referencing.exceptions import Unresolvable

from playhead_core import jsonvalue
from playhead_core.config.json_schemas import offline_validator
from playhead_core.jsonvalue import Json
from playhead_core.words import shorten

_SCHEMA_KEYS = {"properties", "$ref", "anyOf", "oneOf", "allOf", "additionalProperties"}
# Keywords whose values are data, and those whose keys are names.
_DATA, _NAMED = ("const", "enum", "default", "examples"), ("properties", "$defs", "definitions")


class UnusableSchemaError(Exception):
    """A schema cannot be applied. The message completes a sentence that names the tool."""


def is_schema(schema: Json) -> bool:
    """Tell a JSON Schema from the settings that a provider's own tool has in its place."""
    if not isinstance(schema, dict):
        return not schema
    is_object = str(schema.get("type")).lower() == "object"
    return is_object or not schema or bool(schema.keys() & _SCHEMA_KEYS)


def violation(schema: Json, arguments: Json) -> str | None:
    if not is_schema(schema) or (schema is None and arguments):
        raise UnusableSchemaError("was offered without a JSON Schema")
    if not isinstance(arguments, dict):
        return f"the arguments are not a JSON object: {shorten(str(arguments), 80)}"
    try:
        error = best_match(_validator(jsonvalue.dump(schema or {})).iter_errors(arguments))
    except Unresolvable as unresolved:
        where = shorten(str(unresolved.ref), 80)
        raise UnusableSchemaError(f"refers to {where}, which its schema does not hold") from None
    except (SchemaError, UnknownType, RecursionError, re.error) as invalid:
        why = shorten(str(invalid).partition("\n")[0], 120)
        raise UnusableSchemaError(f"has a schema that cannot be applied: {why}") from None
    if error is None:
        return None
    path = jsonvalue.format_path(list(error.absolute_path))
    return (f"{path}: " if path else "") + shorten(error.message, 160)


@lru_cache(maxsize=256)
def _validator(text: bytes) -> Validator:
    return offline_validator(_standard(jsonvalue.parse(text)))


def _standard(schema: Json) -> Json:
    """Convert Gemini's OpenAPI dialect (`STRING`, `nullable`) to standard JSON Schema."""
    if isinstance(schema, list):
        return list(map(_standard, schema))
    if not isinstance(schema, dict):
        return schema
    result = dict(schema)
    for key, value in schema.items():
        if key in _NAMED and isinstance(value, dict):
            result[key] = {name: _standard(each) for name, each in value.items()}
        elif key == "type" and isinstance(value, str):
            result[key] = [value.lower(), "null"] if schema.get("nullable") else value.lower()
        elif key == "enum" and isinstance(value, list) and schema.get("nullable"):
            result[key] = [*value, None]
        elif key not in _DATA:
            result[key] = _standard(value)
    return result
