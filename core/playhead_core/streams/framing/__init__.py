"""How a reply's bytes divide into events, wherever the network happened to cut them."""

import re
from collections.abc import Callable, Sequence

from playhead_core import jsonvalue
from playhead_core.exchange import Frame
from playhead_core.streams.framing.base import Event, Framing, Splitter
from playhead_core.streams.framing.event_stream import EventStream, starts_event_stream
from playhead_core.streams.framing.json_streams import JsonArray, Lines, Whole
from playhead_core.streams.framing.sse import ServerSentEvents

__all__ = [
    "ARRAY",
    "EVENT_STREAM",
    "LINES",
    "SSE",
    "WHOLE",
    "Event",
    "Framing",
    "Splitter",
    "align",
    "events",
    "rewrite",
    "sniff",
]

SSE = ServerSentEvents()
LINES = Lines()
ARRAY = JsonArray()
EVENT_STREAM = EventStream()
WHOLE = Whole()

_SSE_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry)?:")
_ARRAY_START = re.compile(rb"\s*\[\s*\{")
_FIRST_OF_SEVERAL_LINES = re.compile(rb"\s*(\{[^\n]*+)\n\s*\S")


def sniff(body: bytes) -> Framing:
    """The framing that a body shows. Headers are not asked, since stored ones often lie."""
    if starts_event_stream(body):
        return EVENT_STREAM
    if _SSE_START.match(body):
        return SSE
    if _ARRAY_START.match(body):
        return ARRAY
    first_line = _FIRST_OF_SEVERAL_LINES.match(body)
    if first_line and jsonvalue.parse_container(first_line[1]) is not None:
        return LINES
    return WHOLE


def events(body: bytes, framing: Framing | None = None) -> list[Event]:
    """Every event of a body. Their `raw` bytes add up to the body again."""
    splitter = Splitter(framing or sniff(body))
    return splitter.feed(body) + splitter.close()


def align(frames: Sequence[Frame], framing: Framing) -> list[Frame]:
    """The same bytes, cut into one event a frame."""
    return [Frame(at_ms, event.raw) for at_ms, event in _timed_events(frames, framing)]


def _timed_events(frames: Sequence[Frame], framing: Framing) -> list[tuple[float, Event]]:
    splitter = Splitter(framing)
    timed = [(frame.at_ms, event) for frame in frames for event in splitter.feed(frame.data)]
    return timed + [(frames[-1].at_ms, event) for event in splitter.close()]


def rewrite(
    frames: Sequence[Frame], framing: Framing, edit: Callable[[list[Event]], list[Event]]
) -> Sequence[Frame]:
    """Frames whose events have been edited one for one, each sent when it was whole before."""
    timed = _timed_events(frames, framing)
    before = [event for _, event in timed]
    after = edit(before)
    if after == before:
        return frames
    return [Frame(at_ms, event.raw) for (at_ms, _), event in zip(timed, after, strict=True)]
