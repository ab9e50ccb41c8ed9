"""Builds validators for third parties' JSON Schemas. Importing this loads jsonschema: slow."""

from jsonschema import Draft7Validator, Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry

from playhead_core.jsonvalue import JsonObject


def offline_validator(schema: JsonObject) -> Validator:
    """Build a validator that never fetches a `$ref`. Raises `SchemaError` if no draft fits."""
    is_named = isinstance(schema.get("$schema"), str)
    named = validator_for(schema, Draft202012Validator) if is_named else Draft202012Validator
    errors = []
    # Many that name no draft are written in the seventh.
    for draft in (named, Draft7Validator):
        if not (error := best_match(draft(draft.META_SCHEMA).iter_errors(schema))):
            # A registry of its own has no way to retrieve; the default one goes to the network.
            return draft(schema, registry=Registry())
        errors.append(error)
    raise SchemaError.create_from(errors[0])
