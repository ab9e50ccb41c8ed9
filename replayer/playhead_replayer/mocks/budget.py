"""Bounds the work of a template. It counts and does not time, so every run ends the same way."""

import math
import re
from collections.abc import Iterable, Mapping
from contextvars import ContextVar

from jinja2 import Undefined

from playhead_core.jsonvalue import Json
from playhead_core.limits import MAX_JSON_DEPTH

MAX_STEPS = 1_000_000
_CHARACTERS_A_STEP = 16
_MAX_NUMBER_BITS = 4096
_VAST_WIDTH = re.compile(r"%(?:\([^)]*\))?[-#+ 0-9.]*?(?:\*|\d{4})")

_steps_left: ContextVar[int] = ContextVar("steps_left", default=0)


def refill() -> None:
    _steps_left.set(MAX_STEPS)


def spend(steps: int) -> None:
    _steps_left.set(left := _steps_left.get() - steps)
    if left < 0:
        raise OverflowError(f"it is over the limit of {MAX_STEPS:,} steps")


def spend_on_text(length: int) -> None:
    spend(1 + length // _CHARACTERS_A_STEP)


def counted(value: Json, depth: int = 0) -> Json:
    """A copy in JSON's types, paid for by its size. What is undefined inside it becomes null."""
    if depth > MAX_JSON_DEPTH:
        raise OverflowError(f"a value is nested past the limit of {MAX_JSON_DEPTH} levels")
    if isinstance(value, str):
        spend_on_text(len(value))
        return str(value)
    spend(1)
    if isinstance(value, Undefined):
        return None if depth else value
    if isinstance(value, Mapping):
        return {counted(key, depth + 1): counted(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [counted(item, depth + 1) for item in value]
    if isinstance(value, int):
        _check_bits(value.bit_length())
    elif not (value is None or (isinstance(value, float) and math.isfinite(value))):
        raise TypeError(
            f"JSON has no such value: {value if isinstance(value, float) else type(value).__name__}"
        )
    return value


def foresee(operation: str, subject: Json, *arguments: Json) -> None:
    """Pays ahead for the operations that can make something vast in one step."""
    match operation, subject, *arguments:
        case ("*", str() | list() as items, int(times)) | (
            "*",
            int(times),
            str() | list() as items,
        ):
            size = len(items) * max(times, 0)
            spend_on_text(size) if isinstance(items, str) else spend(size)
        case "**", int(base), int(power):
            _check_bits((base.bit_length() - 1) * power)
        case "round", _, int(digits), *_:
            _check_bits(abs(digits))
        case "%" | "format", _, *_ if _VAST_WIDTH.search(str(subject)):
            raise OverflowError("a width in a format is over the limit of 999")
        case "%" | "format", _, *_:
            spend_on_text(str(subject).count("%") * len(str(arguments)))
        case "replace", _, old, new, *_:
            spend_on_text(str(subject).count(str(old)) * len(str(new)))
        case "join", _, separator, *_:
            spend_on_text(len(subject) * len(str(separator)))


def _check_bits(bits: int) -> None:
    if bits > _MAX_NUMBER_BITS:
        raise OverflowError(f"a number is over the limit of {_MAX_NUMBER_BITS} bits")
