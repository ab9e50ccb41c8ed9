"""Provides the base class and field types for the models of users' YAML files."""

from typing import Annotated, ClassVar, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ModelWrapValidatorHandler,
    model_validator,
)
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticCustomError, core_schema

from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.words import did_you_mean, shorten

BAD_KEY = "bad_key"


def as_list(value: Json) -> Json:
    return value if isinstance(value, list) else [value]


Text = Annotated[str, Field(min_length=1)]
# A list of one needs no brackets, and the loader takes a number as the text that was typed.
Texts = Annotated[
    list[Text],
    Field(min_length=1),
    BeforeValidator(as_list, json_schema_input_type=list[Text | float] | Text | float),
]


class ConfigModel(BaseModel):
    """Validates a mapping with known keys. Editors show the docstring under each field."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )
    # Keys that people guess, and what to write for each, where the spelling is no help.
    key_hints: ClassVar[dict[str, str]] = {}

    @classmethod
    def expand_shorthand(cls, value: Json) -> Json:
        """Expand a short form into the model's mapping. Models that have one override this."""
        return value

    @model_validator(mode="wrap")
    @classmethod
    def _check_keys(cls, value: Json, validate: ModelWrapValidatorHandler[Self]) -> Self:
        value, keys = cls.expand_shorthand(value), cls.model_fields
        given = value if isinstance(value, dict) else {}
        for key, item in given.items():
            if key not in keys:
                hint = f"; did you mean {cls.key_hints[key]}?" if key in cls.key_hints else ""
                hint = hint or did_you_mean(key, keys) or f"; the keys here are {', '.join(keys)}"
                raise _at_key(key, f"there is no key {shorten(key, 60)!r}{hint}")
            # Otherwise a limit that was left blank would be no limit.
            if item is None:
                raise _at_key(key, f"{key} needs a value")
        model = validate(value)
        for key, item in given.items():
            if isinstance(item, bool) and type(getattr(model, key)) in (int, float):
                raise _at_key(key, f"{key} must be a number")
        return model


class OrText(ConfigModel):
    """Declares in its JSON Schema that text is accepted as the mapping's short form."""

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonObject:
        described = handler(schema)
        handler.resolve_ref_schema(described)["type"] = ["object", "string"]
        return described


def _at_key(key: str, problem: str) -> PydanticCustomError:
    return PydanticCustomError(BAD_KEY, "{problem}", {"problem": problem, "key": key})


class _WithoutNulls(GenerateJsonSchema):
    """Leaves null out of a schema, since None only stands for a key that was omitted."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonObject:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonObject:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if (key, value) != ("default", None)}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def json_schema(model: type[ConfigModel]) -> JsonObject:
    described = model.model_json_schema(schema_generator=_WithoutNulls)
    return {"$schema": _WithoutNulls.schema_dialect, **described}
