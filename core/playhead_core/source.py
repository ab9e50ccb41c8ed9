"""The one interface between listeners, which take requests, and sources, which answer them."""

import time
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct, field

from playhead_core.channels import Channel, OnChannel
from playhead_core.exchange import Ending, Frame, Head, Headers, Request


class Call(Struct, OnChannel):
    """An exchange in progress."""

    channel: Channel
    request: Request
    # The way to this call's true upstream, which only its listener knows.
    live: "Source"
    # Exactly what the agent sent, for a source that sends it on.
    raw_body: bytes = b""
    raw_headers: Headers = field(default_factory=list)
    # On a WebSocket, whether the message came as text.
    is_text: bool = False
    started: float = field(default_factory=time.perf_counter)

    def elapsed_ms(self) -> float:
        # In sixteenths, which as floats end in zeros: a stream's times pack in two thirds the room.
        return round((time.perf_counter() - self.started) * 16_000) / 16


class Reply(Protocol):
    """Where an answer goes. Over stdio, frames that the server volunteers may follow the end."""

    async def start(self, head: Head) -> None: ...

    async def send(self, frames: Sequence[Frame]) -> None: ...

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        """Frames known to be the last go here, so the end is on disk before the agent sees it."""
        ...


class Source(Protocol):
    async def answer(self, call: Call, reply: Reply) -> None:
        """Start, send and finish the reply. Cancelled if the agent leaves first."""
        ...
