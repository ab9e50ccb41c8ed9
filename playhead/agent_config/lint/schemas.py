"""What is wrong with the JSON Schema of a tool's arguments. Nothing is fetched."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from urllib.parse import unquote

from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for

from playhead.agent_config.agent_file import Steps
from playhead_core.jsonvalue import Json, JsonObject, dig, format_path
from playhead_core.protocols.dialects.shapes import mapping
from playhead_core.words import did_you_mean, shorten

# Where it is, the rule, and the message.
type SchemaProblem = tuple[Steps, str, str]

_BRANCHES = ("allOf", "anyOf", "oneOf")
# With one of these, a property may be defined elsewhere than in `properties`.
_OPEN = {*_BRANCHES, "$ref", "if", "patternProperties", "dependentSchemas"}


def schema_faults(schema: Json) -> Iterator[SchemaProblem]:
    if not isinstance(schema, dict):
        yield (), "invalid-schema", "the schema must be an object"
        return
    # Gemini's own dialect, which is not JSON Schema, has its types in capitals.
    if schema.get("type") != "OBJECT":
        if faults := _by_draft(schema):
            yield from faults
            return
        if schema.get("type", "object") != "object":
            yield ("type",), "invalid-schema", "the type of a tool's arguments must be object"
    for steps, part in _parts(schema, ()):
        yield from _undefined_required(steps, part)
        if isinstance(target := part.get("$ref"), str) and _dangles(target, schema):
            yield (*steps, "$ref"), "invalid-schema", f"{shorten(target, 80)} leads nowhere"


def _by_draft(schema: JsonObject) -> list[SchemaProblem]:
    """Producers mix the drafts, so a schema that is valid in a common one is valid."""
    first: type[Validator] = Draft202012Validator
    if isinstance(schema.get("$schema"), str):
        with suppress(ValueError):
            first = validator_for(schema, first)
    # Draft 7 is the quickest, and agrees with the newer ones on nearly all.
    if _checker(Draft7Validator).is_valid(schema) or _checker(Draft4Validator).is_valid(schema):
        return []
    faults: dict[Steps, SchemaProblem] = {}
    for error in (best_match([each]) for each in _checker(first).iter_errors(schema)):
        steps = tuple(error.absolute_path)
        message = f"{format_path(steps)}: {shorten(error.message, 160)}"
        faults.setdefault(steps, (steps, "invalid-schema", message))
    return list(faults.values())


@cache
def _checker(draft: type[Validator]) -> Validator:
    # With no format checker, which would hold JavaScript's patterns to Python's rules.
    return draft(draft.META_SCHEMA)


def _parts(schema: Json, steps: Steps) -> Iterator[tuple[Steps, JsonObject]]:
    if not isinstance(schema, dict):
        return
    yield steps, schema
    for key in ("properties", "$defs", "definitions"):
        for name, part in mapping(schema.get(key)).items():
            yield from _parts(part, (*steps, key, name))
    for key in ("items", "additionalProperties"):
        yield from _parts(schema.get(key), (*steps, key))
    for key in _BRANCHES:
        for at, part in enumerate(schema[key] if isinstance(schema.get(key), list) else ()):
            yield from _parts(part, (*steps, key, at))


def _undefined_required(steps: Steps, part: JsonObject) -> Iterator[SchemaProblem]:
    required, defined = part.get("required"), mapping(part.get("properties"))
    # A branch may require what the schema around it defines.
    is_branch = bool(steps) and isinstance(steps[-1], int)
    is_free_form = part.get("additionalProperties") or (steps and not defined)
    if is_branch or is_free_form or part.keys() & _OPEN or not isinstance(required, list):
        return
    for at, name in enumerate(map(str, required)):
        if name not in defined:
            message = f"{format_path((*steps, 'required'))} names {name}, which is no property"
            yield (
                (*steps, "required", at),
                "undefined-required",
                message + did_you_mean(name, defined),
            )


def _dangles(target: str, schema: JsonObject) -> bool:
    # Below an `$id`, a pointer starts elsewhere.
    if not target.startswith("#/") or any(
        "$id" in part for steps, part in _parts(schema, ()) if steps
    ):
        return False
    value: Json = schema
    for step in unquote(target[2:]).split("/"):
        is_index = isinstance(value, list) and step.isdecimal()
        value = dig(value, int(step) if is_index else step.replace("~1", "/").replace("~0", "~"))
    return value is None
