"""Defines the keys of a fault, and combines a run's faults with those of its cassette."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    ValidationError,
    field_validator,
    model_validator,
)

from playhead_core.config import ConfigModel, Text, as_list
from playhead_core.errors import CassetteError
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.secrets import PLACEHOLDER
from playhead_core.words import did_you_mean, shorten

ANY_MODEL = "any"

Kind = Literal[
    "error",
    "timeout_before",
    "timeout_after",
    "malformed",
    "empty",
    "partial",
    "stale",
    "delay",
    "rate_limit",
    "server_error",
    "cut_stream",
]
_OF_MODELS = ("rate_limit", "server_error", "cut_stream")
_TIMEOUTS = ("timeout_before", "timeout_after")
_KINDS_THAT_TAKE = {
    "message": ("error", *_TIMEOUTS, "rate_limit", "server_error"),
    "result": ("malformed", "partial", "stale"),
    "hang": _TIMEOUTS,
}
_KINDS_BY_STATUS = {"429": "rate_limit", "500": "server_error"}
_Number = Annotated[int, Field(ge=1)]


def _numbers(value: Json) -> Json:
    numbers = [str(each) for each in as_list(value)]
    if value == "every":
        return value
    if numbers and all(re.fullmatch("[1-9][0-9]{0,8}", each) for each in numbers):
        return sorted(set(map(int, numbers)))
    raise ValueError("must be a number from 1, a list of such numbers, or every")


class Fault(ConfigModel):
    """What goes wrong, and at which calls."""

    key_hints: ClassVar = {
        "nth": "call",
        "n": "call",
        "at": "call",
        "type": "kind",
        "delay": "seconds",
    }

    kind: Kind
    tool: Text | None = None
    """The tool to aim at: an MCP tool by its server's name for it, or a recorded own tool."""
    server: Text | None = None
    """Only the tool of this server."""
    model: Text | None = None
    """Aim at the model: `any`, or a part of its name."""
    call: Annotated[
        Json,
        PlainValidator(_numbers, json_schema_input_type=_Number | list[_Number] | Literal["every"]),
    ] = Field(default=[1])
    """Which of its calls, counted from 1: a number, a list, or `every`."""
    message: Text | None = None
    """The error's text."""
    result: Json = None
    """What comes in place of a malformed, partial or stale result."""
    seconds: Annotated[float, Field(ge=0, le=3600)] = 0
    """How long the call is held up first."""
    hang: bool = False
    """A timeout never answers, so the agent's own time limit must end the call."""

    @field_validator("kind", mode="before")
    @classmethod
    def _is_a_kind(cls, kind: Json) -> Json:
        if kind in (kinds := get_args(Kind)):
            return kind
        word = str(kind)
        hint = did_you_mean(_KINDS_BY_STATUS.get(word, word), kinds)
        if word == "timeout":
            hint = "; write timeout_before or timeout_after, as to the side effect"
        listed = f"; it can be {', '.join(kinds)}"
        raise ValueError(f"there is no kind {shorten(word, 60)!r}{hint or listed}")

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        if self.tool and self.model:
            raise ValueError("a fault is aimed at a tool or at the model, not at both")
        if self.tool and self.kind in _OF_MODELS:
            raise ValueError(f"{self.kind} is a fault of the model, and takes no tool")
        if not (self.tool or self.model or self.kind in _OF_MODELS):
            raise ValueError(f"needs `tool: NAME` or `model: {ANY_MODEL}`")
        if self.server and not self.tool:
            raise ValueError("server needs a tool")
        for key, kinds in _KINDS_THAT_TAKE.items():
            if key in self.model_fields_set and self.kind not in kinds:
                raise ValueError(f"{key} goes only with {', '.join(kinds)}")
        if self.kind == "delay" and not self.seconds:
            raise ValueError("a delay needs seconds")
        if self.kind == "stale" and self.result is None and self.call == [1]:
            raise ValueError("a first call has no earlier result: give a result, or a later call")
        return self

    @property
    def model_name(self) -> str:
        """Return, in lower case, what a targeted model's name must contain. Empty for any."""
        return "" if self.model in (None, ANY_MODEL) else str(self.model).casefold()

    @property
    def reaches_the_server(self) -> bool:
        """Tell whether the call takes effect, and so uses up its recording in a replay."""
        return self.kind not in ("error", "timeout_before") if self.tool else self.kind == "delay"

    def to_json(self) -> JsonObject:
        return self.model_dump(exclude_defaults=True)

    def is_due(self, number: int) -> bool:
        return self.call == "every" or number in self.call

    def collides_with(self, other: "Fault") -> bool:
        one_server = self.server == other.server or None in (self.server, other.server)
        same_target = (self.tool, self.model_name) == (other.tool, other.model_name) and one_server
        return same_target and (other.call == "every" or any(map(self.is_due, other.call)))

    def __str__(self) -> str:
        target = self.tool or f"the model {self.model_name}".rstrip()
        calls = "every call"
        if self.call != "every":
            calls = f"call{'s' * (len(self.call) > 1)} {', '.join(map(str, self.call))}"
        return f"{self.kind} at {calls} of {target}" + (f" on {self.server}" if self.server else "")


def check_no_collision[Listed: Sequence[Fault]](faults: Listed) -> Listed:
    for first, second in combinations(faults, 2):
        if first.collides_with(second):
            raise ValueError(f"two faults are aimed at one call: {first}, and {second}")
    return faults


Faults = Annotated[list[Fault], AfterValidator(check_no_collision)]


class FaultsFile(ConfigModel):
    """The file that `--faults` names."""

    faults: Faults


def is_recorded_in(fault: Fault, recorded: Sequence[JsonObject]) -> bool:
    """Tell whether a cassette has this fault. A value with a scrubbed secret matches any value."""
    fields = fault.to_json()
    return any(
        each.keys() == fields.keys()
        and all(
            value == fields[key] or PLACEHOLDER.search(str(value)) for key, value in each.items()
        )
        for each in recorded
    )


def with_recorded(given: Sequence[Fault], recorded: Sequence[JsonObject]) -> list[Fault]:
    """Add a cassette's faults to the given ones, except where both target the same call."""
    try:
        earlier = [Fault.model_validate(each) for each in recorded]
    except ValidationError:
        raise CassetteError("the cassette has a fault that this version cannot make") from None
    return [each for each in earlier if not any(map(each.collides_with, given))] + list(given)
