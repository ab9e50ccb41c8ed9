"""What every framing provides, and the incremental splitter built on it."""

from typing import Protocol

from msgspec import Struct

from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json


class Event(Struct, gc=False):
    # Every byte of the event, delimiters and comments included.
    raw: bytes
    # What it carries; empty for a comment or padding.
    data: bytes = b""
    name: str | None = None

    @property
    def json(self) -> Json:
        """The object or array that the event carries, or None. Parsed anew on each use."""
        return jsonvalue.parse_container(self.data)


class Framing(Protocol):
    def usual_events(self, chunk: bytes) -> list[Event]:
        """A short cut: the events that the chunk starts with, as far as they are quick to read."""
        return []

    def find_end(self, buffer: bytearray, start: int, searched: int) -> int | None:
        """Where the event at `start` ends, if it is whole. None was found before `searched`."""
        ...

    def read(self, raw: bytes) -> Event:
        """Also given what is left at the end of a stream, which may be part of an event."""
        ...

    def with_data(self, event: Event, data: bytes) -> Event:
        """The same event carrying other data."""
        ...


class Splitter:
    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._buffer = bytearray()

    @property
    def pending_bytes(self) -> int:
        return len(self._buffer)

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that this chunk makes whole."""
        buffer, searched, start = self._buffer, len(self._buffer), 0
        found = [] if buffer else self._framing.usual_events(chunk)
        if (taken := sum([len(event.raw) for event in found])) == len(chunk):
            return found
        buffer += chunk[taken:]
        while end := self._framing.find_end(buffer, start, max(start, searched)):
            found.append(self._framing.read(bytes(buffer[start:end])))
            start = end
        del buffer[:start]
        return found

    def close(self) -> list[Event]:
        """What is left, as a last event."""
        rest, self._buffer = bytes(self._buffer), bytearray()
        return [self._framing.read(rest)] if rest else []
