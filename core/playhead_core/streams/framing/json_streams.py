"""Framings in which an event's data stands in the stream as it is."""

import re

from playhead_core.streams.framing.base import Event, Framing

# A string (to the buffer's end, if it is unfinished) or a brace.
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?|[{}]', re.DOTALL)


class _Verbatim(Framing):
    def read(self, raw: bytes) -> Event:
        return Event(raw, raw.strip())

    def with_data(self, event: Event, data: bytes) -> Event:
        return Event(event.raw.replace(event.data, data, 1), data)


class Whole(_Verbatim):
    """No stream: the body is its one event."""

    def find_end(self, buffer: bytearray, start: int, searched: int) -> int | None:
        return None


class Lines(_Verbatim):
    """An event a line: NDJSON, and MCP over stdio."""

    def find_end(self, buffer: bytearray, start: int, searched: int) -> int | None:
        return buffer.find(b"\n", searched) + 1 or None


class JsonArray(_Verbatim):
    """An array whose objects arrive one by one, as Gemini streams without `alt=sse`."""

    def find_end(self, buffer: bytearray, start: int, searched: int) -> int | None:
        if buffer.find(b"}", searched) < 0:
            return None
        depth = 0
        for token in _JSON_TOKEN.finditer(buffer, start):
            if token[0] == b"{":
                depth += 1
            elif token[0] == b"}" and (depth := depth - 1) <= 0:
                return token.end()
        return None

    def read(self, raw: bytes) -> Event:
        return Event(raw, raw.strip(b"[], \t\r\n"))
