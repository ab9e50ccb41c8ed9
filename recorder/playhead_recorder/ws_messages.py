"""WebSocket messages as server-sent events, so that a cassette needs no framing of their own.

Scrubbing, rebinding and the dialects then read a socket's messages as they read any stream.
"""

import base64
from contextlib import suppress
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.streams.framing import Event

_NORMAL_CLOSURE = 1000


class Close(NamedTuple):
    code: int = _NORMAL_CLOSURE
    reason: str = ""


type WebSocketMessage = str | bytes | Close


def to_event(message: WebSocketMessage) -> bytes:
    if isinstance(message, Close):
        return _named("close", jsonvalue.dump(message._asdict()))
    if isinstance(message, bytes):
        with suppress(UnicodeDecodeError):
            return _named("bytes", jsonvalue.dump({"text": message.decode()}))
        return _named("base64", base64.b64encode(message))
    # An event cannot hold a carriage return.
    if "\r" in message:
        return _named("text", jsonvalue.dump({"text": message}))
    return b"data: %s\n\n" % message.encode().replace(b"\n", b"\ndata: ")


def from_event(event: Event) -> WebSocketMessage:
    match event.name, event.json:
        case "close", {"code": int(code), "reason": str(reason)}:
            return Close(code, reason)
        case "bytes", {"text": str(text)}:
            return text.encode(errors="replace")
        case "text", {"text": str(text)}:
            return text
        case "base64", _:
            with suppress(ValueError):
                return base64.b64decode(event.data)
    return event.data.decode(errors="replace")


def _named(name: str, data: bytes) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), data)
