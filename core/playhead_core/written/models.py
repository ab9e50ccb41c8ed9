"""What the models of written files are made of."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.words import did_you_mean, shorten

UNKNOWN_KEY = "unknown_key"


def _as_list(value: Json) -> Json:
    return value if isinstance(value, list) else [value]


Text = Annotated[str, Field(min_length=1)]
# A list of one needs no brackets.
Texts = Annotated[
    list[Text],
    Field(min_length=1),
    BeforeValidator(_as_list, json_schema_input_type=list[Text] | Text),
]


class Written(BaseModel):
    """A mapping with known keys. Editors show the docstring under each field."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def spelt_out(cls, value: Json) -> Json:
        """The mapping that a short form stands for, in a model that has one."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, value: Json) -> Json:
        value = cls.spelt_out(value)
        for key in value if isinstance(value, dict) else ():
            if key not in cls.model_fields:
                keys = cls.model_fields
                hint = did_you_mean(key, keys) or f"; the keys here are {', '.join(keys)}"
                context = {"problem": f"there is no key {shorten(key, 60)!r}{hint}", "key": key}
                raise PydanticCustomError(UNKNOWN_KEY, "{problem}", context)
        return value


def json_schema(model: type[Written]) -> JsonObject:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
