"""Defines the interactions that each format's reader returns, and helpers that readers share."""

import base64
import math
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from msgspec import Struct

from playhead_core import jsonvalue
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Headers
from playhead_core.jsonvalue import Json, JsonObject


class NotARecordingError(PlayheadError):
    """A file is well formed, but is not a recording."""


class Timing(NamedTuple):
    """When a reply began and ended, in milliseconds after the request."""

    first_byte: float
    end: float


class Interaction(Struct, kw_only=True):
    """An HTTP exchange as a file has it: bodies may be compressed, and headers may be wrong."""

    method: str
    url: str
    request_headers: Headers
    request_body: bytes
    # None if no reply came.
    status: int | None
    reply_headers: Headers
    reply_body: bytes
    started_at: datetime | None = None
    timing: Timing | None = None
    error: str | None = None


class Traffic(NamedTuple):
    interactions: list[Interaction]
    # Entries that are not HTTP: WebSocket frames, gRPC calls, raw TCP.
    left_out: int = 0


def read_entries(entries: Json, read: Callable[[JsonObject], Interaction | None]) -> Traffic:
    if not isinstance(entries, list | None):
        raise PlayheadError("its interactions are not a list")
    found = []
    for index, entry in enumerate(entries or []):
        try:
            if not isinstance(entry, dict):
                raise PlayheadError("it is not a request with its response")
            found.append(read(entry))
        except PlayheadError as error:
            raise type(error)(f"interaction {index}: {error}") from None
    return Traffic([each for each in found if each], found.count(None))


def part(entry: JsonObject, name: str) -> JsonObject:
    if not isinstance(value := entry.get(name), dict):
        raise PlayheadError(f"it has no {name}")
    return value


def required_text(value: Json, what: str) -> str:
    if not isinstance(value, str | bytes) or not value.strip():
        raise PlayheadError(f"it has no {what}")
    return _text(value).strip()


def status_code(value: Json) -> int:
    code = value.get("code") if isinstance(value, dict) else value
    text = _text(code).removesuffix(".0")
    if not (len(text) == 3 and text.isdecimal() and text >= "100"):
        raise PlayheadError("it has no status" if code is None else f"{text[:40]!r} is no status")
    return int(text)


def read_headers(given: Json) -> Headers:
    """Read headers from a mapping of names to values or lists, or from a list of pairs."""
    if isinstance(given, list):
        pairs = [(each.get("name"), each.get("value")) for each in given if isinstance(each, dict)]
    else:
        pairs = list(given.items()) if isinstance(given, dict) else []
    return [
        (_text(name).lower(), _text(value))
        for name, values in pairs
        for value in (values if isinstance(values, list) else [values])
        if value is not None
    ]


def stored_bytes(value: Json) -> bytes:
    """Return a body's bytes, whether it was stored as bytes, as text or as parsed JSON."""
    if value is None or isinstance(value, bytes):
        return value or b""
    if not isinstance(value, str):
        return jsonvalue.dump(value)
    # Some writers escape an emoji as two halves, which YAML does not put together again.
    whole = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return whole.encode(errors="surrogatepass")


def from_base64(text: Json) -> bytes:
    try:
        return base64.b64decode(b"".join(stored_bytes(text).split()) + b"==")
    except ValueError:
        raise PlayheadError("a body that is marked as base64 is not") from None


def moment(value: Json) -> datetime | None:
    """Parse ISO 8601, an HTTP date or epoch seconds. Without a zone, the time is UTC."""
    parsers: tuple[Callable[[Json], datetime], ...] = (
        datetime.fromisoformat,
        parsedate_to_datetime,
        lambda seconds: datetime.fromtimestamp(float(seconds), UTC),
    )
    for parse in parsers:
        try:
            found = parse(_text(value))
        except (ValueError, OverflowError, OSError):
            continue
        # Scrubbed files often hold the epoch, or another date on which nothing was recorded.
        if 2000 < found.year < 3000:
            return found if found.tzinfo else found.replace(tzinfo=UTC)
    return None


def timing(first_byte: float, end: float) -> Timing | None:
    is_sound = math.isfinite(first_byte + end) and 0 < end < 1e10
    return Timing(round(min(max(first_byte, 0), end), 2), round(end, 2)) if is_sound else None


def _text(value: Json) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
