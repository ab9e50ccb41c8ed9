"""Defines the keys of `mock.yaml`."""

import warnings
from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from playhead_core.config import ConfigModel, Text, as_list
from playhead_core.jsonvalue import Json, JsonObject
from playhead_replayer.mocks.tools import DEFINITION_SCHEMA


class _AtPath(ConfigModel):
    path: Text
    """Keys and list indexes in the state, with dots between them. Each may be a template."""


class Put(_AtPath):
    value: Json
    """Any value. Text in it is a template."""

    @classmethod
    def expand_shorthand(cls, value: Json) -> Json:
        is_null = isinstance(value, dict) and value.get("value", ...) is None
        return value | {"value": "{{ none }}"} if is_null else value


class Increment(_AtPath):
    by: int | float | Text = 1
    """A number, or a template that gives one."""


class Delete(_AtPath):
    where: JsonObject | None = None
    """Only the items at the path that have these values."""


class Update(Delete):
    value: JsonObject | Text
    """The keys to set. Others stay."""


class Mutation(ConfigModel):
    """One change to the state."""

    set: Put | None = None
    """Put a value at the path."""
    append: Put | None = None
    """Add an item to the list at the path."""
    extend: Put | None = None
    """Add each item of a list to the list at the path."""
    increment: Increment | None = None
    """Add to the number at the path."""
    update: Update | None = None
    """Set some keys of the mapping at the path, or of its items that `where` picks."""
    delete: Delete | None = None
    """Remove what is at the path, or its items that `where` picks."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError(f"needs exactly one of {', '.join(type(self).model_fields)}")
        return self


class ResponseRule(ConfigModel):
    """How to answer some calls of a tool."""

    match: JsonObject = Field(default_factory=dict)
    """Applies only if the call has these arguments."""
    when: Text | None = None
    """Applies only if this expression is true: "{{ args.id in state.tickets }}"."""
    times: Annotated[int, Field(ge=1)] | None = None
    """Applies to this many calls, and then leaves them to the next rule."""
    mutate: Annotated[
        list[Mutation], BeforeValidator(as_list, json_schema_input_type=list[Mutation] | Mutation)
    ] = Field(default_factory=list)
    """Changes to the state, made in order before the result."""
    error: Json = None
    """Answer with this error."""
    result: Json = None
    """Answer with this value. Text in it is a template."""

    @classmethod
    def expand_shorthand(cls, value: Json) -> Json:
        return {} if value is None else value


def _a_time(text: str) -> str:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("must be a time such as 2026-01-01T09:00:00+00:00") from None
    return text


_Rules = Annotated[
    list[ResponseRule],
    BeforeValidator(as_list, json_schema_input_type=list[ResponseRule] | ResponseRule),
]

with warnings.catch_warnings():
    # pydantic has a deprecated method of this name.
    warnings.filterwarnings("ignore", 'Field name "schema"')

    class MockFile(ConfigModel):
        """A stateful MCP server."""

        name: Text | None = None
        """The server's name. The default is the name of this file's folder."""
        instructions: str | None = None
        """What the server tells its clients about itself."""
        tools: list[Annotated[JsonObject, WithJsonSchema(DEFINITION_SCHEMA)]] = Field(
            default_factory=list
        )
        """The tools, as `tools/list` gives them."""
        schema: Text | None = None  # type: ignore[assignment]
        """A JSON file that lists the tools, used if there are no `tools` here."""
        seed: JsonObject = Field(default_factory=dict)
        """The state at the start."""
        now: Annotated[str, AfterValidator(_a_time)] = "2026-01-01T00:00:00+00:00"
        """What `now` is in every call."""
        responses: dict[str, _Rules] = Field(default_factory=dict)
        """For each tool, a rule or a list of them. The first that applies answers."""
        handler: Text | None = None
        """A Python file whose functions answer tools. The default is handler.py, if it exists."""
