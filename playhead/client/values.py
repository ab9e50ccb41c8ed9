"""Carries Python values that JSON lacks, such as DuckDB's dates and decimals, through JSON.

In the encoded form every object is `{"type": ..., "value": ...}`, so no data can be taken for one.
"""

import base64
import datetime
import math
import numbers
import os
from collections.abc import Callable, Mapping, Set
from decimal import Decimal
from typing import Any
from uuid import UUID


class Other:
    """Stands for a value that has no encoded form. It fits no type, but has the same text."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def encode(value: object) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list | Set):
        return [*map(encode, value)]
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    kind, content = _typed(value)
    return {"type": kind, "value": content}


def _typed(value: object) -> tuple[str, object]:
    if isinstance(value, Mapping):
        return "map", [[encode(key), encode(each)] for key, each in value.items()]
    if isinstance(value, tuple):
        return "tuple", [*map(encode, value)]
    if isinstance(value, datetime.timedelta):
        return "timedelta", [value.days, value.seconds, value.microseconds]
    if isinstance(value, bytes | bytearray | memoryview):
        return "bytes", base64.b64encode(value).decode()
    # A datetime is a date too, so it comes first.
    for name in ("datetime", "date", "time"):
        if isinstance(value, getattr(datetime, name)):
            return name, value.isoformat()
    for name, kind in (("decimal", Decimal), ("uuid", UUID), ("float", float)):
        if isinstance(value, kind):
            return name, str(value)
    return "other", str(value)


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(decode, value)]
    return _DECODERS[value["type"]](value["value"]) if isinstance(value, dict) else value


_DECODERS: dict[str, Callable[[Any], object]] = {
    "map": lambda pairs: {decode(key): decode(each) for key, each in pairs},
    "tuple": lambda items: tuple(map(decode, items)),
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": lambda parts: datetime.timedelta(*parts),
    "decimal": Decimal,
    "uuid": UUID,
    "float": float,
    "bytes": base64.b64decode,
    "other": Other,
}
