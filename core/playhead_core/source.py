"""Defines the interface between listeners, which take requests, and sources, which answer them."""

import time
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct, field

from playhead_core.channels import Channel, OnChannel
from playhead_core.exchange import Ending, Frame, Head, Headers, Request


class Call(Struct, OnChannel):
    """Holds a request that is waiting for its answer, and the source that reaches its upstream."""

    channel: Channel
    request: Request
    # Sends the call to its real upstream. Only the listener knows which transport that takes.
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
    """Receives an answer: a head, frames, and an ending. Over stdio, more frames may follow."""

    async def start(self, head: Head) -> None: ...

    async def send(self, frames: Sequence[Frame]) -> None: ...

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        """End the reply. Passing the last frames here gets the end on disk before they are sent."""
        ...


class ForwardingReply:
    """Passes a reply on to another. Subclasses override the steps that they change."""

    def __init__(self, target: Reply) -> None:
        self._target = target

    async def start(self, head: Head) -> None:
        await self._target.start(head)

    async def send(self, frames: Sequence[Frame]) -> None:
        await self._target.send(frames)

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        await self._target.finish(ending, last_frames)


class Source(Protocol):
    async def answer(self, call: Call, reply: Reply) -> None:
        """Start, send and finish the reply. Cancelled if the agent leaves first."""
        ...
