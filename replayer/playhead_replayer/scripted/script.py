"""Defines the keys of a model's script."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from playhead_core.config import ConfigModel, Text, Texts, as_list
from playhead_core.jsonvalue import Json, JsonObject


class ScriptedCall(ConfigModel):
    """A call of a tool."""

    tool: Text
    """Its name, with or without the prefix under which the agent offers it."""
    arguments: JsonObject = Field(default_factory=dict)

    @classmethod
    def expand_shorthand(cls, value: Json) -> Json:
        return {"tool": value} if isinstance(value, str) else value


class When(ConfigModel):
    """Texts to look for, in any case. Each key must hold, and of a list any one text is enough."""

    last: Texts | None = None
    """In what came since the model's last turn: tools' results, or the user's message."""
    user: Texts | None = None
    """In anything that the user has said in this conversation."""
    system: Texts | None = None
    """In the system prompt."""
    model: Texts | None = None
    """In the name of the model that is asked for."""

    @classmethod
    def expand_shorthand(cls, value: Json) -> Json:
        return value if isinstance(value, dict | When) else {"last": value}


_Call = ScriptedCall | Text


class ScriptedTurn(ConfigModel):
    """One answer of the model."""

    when: Annotated[When, BeforeValidator(When.expand_shorthand, When | Texts)] = When()
    say: str = ""
    call: Annotated[list[ScriptedCall], BeforeValidator(as_list, list[_Call] | _Call)] = Field(
        default=[]
    )
    """A tool to call, or a list of them."""
    repeat: bool = False
    """A conversation may have this turn more than once."""

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.call or "say" in self.model_fields_set):
            raise ValueError("a turn needs say or call")
        return self


class Script(ConfigModel):
    """What a model answers. A request gets the first turn that fits and is new to its conversation.

    A turn that calls a tool does not fit a request that offers none.
    """

    turns: Annotated[list[ScriptedTurn], Field(min_length=1)]
