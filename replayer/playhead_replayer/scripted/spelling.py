"""A turn, and what the dialects share in spelling it."""

from collections.abc import Sequence
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.jsonvalue import JsonObject

# Small, so that words and paths are split across deltas as they are in real streams.
_DELTA_CHARACTERS = 7
_CHARACTERS_PER_TOKEN = 4


class Turn(NamedTuple):
    text: str = ""
    # Each a tool's name and its arguments, or a text for a tool that takes one.
    calls: Sequence[tuple[str, JsonObject | str]] = ()
    # It ran into the limit on tokens.
    is_cut_short: bool = False

    def finish_reason(self, spoken: str, called: str, cut_short: str) -> str:
        return cut_short if self.is_cut_short else called if self.calls else spoken


class Spelled(NamedTuple):
    content_type: str
    frames: list[bytes]


def plain(body: JsonObject) -> Spelled:
    return Spelled("application/json", [jsonvalue.dump(body)])


def data_events(events: list[JsonObject]) -> Spelled:
    frames = [b"data: %s\n\n" % jsonvalue.dump(event) for event in events]
    return Spelled("text/event-stream", frames)


def named_events(events: list[JsonObject]) -> Spelled:
    frames = [
        b"event: %s\ndata: %s\n\n" % (event["type"].encode(), jsonvalue.dump(event))
        for event in events
    ]
    return Spelled("text/event-stream", frames)


def pieces(text: str) -> list[str]:
    return [text[at : at + _DELTA_CHARACTERS] for at in range(0, len(text), _DELTA_CHARACTERS)]


def tokens(value: object) -> int:
    """An estimate: no tokenizer stands behind a script."""
    return (
        len(jsonvalue.dump(value[:2] if isinstance(value, Turn) else value))
        // _CHARACTERS_PER_TOKEN
    )
