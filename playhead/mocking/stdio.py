"""A source as a stdio MCP server."""

import asyncio
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from playhead.console import say
from playhead_core.exchange import Ending, Frame, Head, Request, parse_body
from playhead_core.source import Call, Source
from playhead_recorder.pipeline import OpenExchanges
from playhead_recorder.upstream.stdio import lines
from playhead_replayer.mocks.server import MAX_SECONDS


class Pipes(NamedTuple):
    """The client's two ends, and where replies go."""

    incoming: int
    outgoing: int

    @classmethod
    def taken(cls) -> "Pipes":
        """From here on, a handler and its child processes read nothing and write to stderr."""
        pipes = cls(os.dup(0), os.dup(1))
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        return pipes

    async def start(self, head: Head) -> None:
        pass

    async def send(self, frames: Sequence[Frame]) -> None:
        data = b"".join(frame.data for frame in frames)
        while data:
            data = data[os.write(self.outgoing, data) :]

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        await self.send(last_frames)


async def serve_stdio(name: str, source: Source, pipes: Pipes) -> None:
    """Until the client has said its last, and has been answered."""
    conversation = OpenExchanges(lambda error: say(str(error)))
    async for line in lines(_reader(pipes.incoming)):
        request = Request.over_stdio(name, parse_body(line.raw))
        await conversation.begin(source, Call("mcp", request, source, line.raw), pipes)
    await conversation.end(MAX_SECONDS)


def _reader(descriptor: int) -> asyncio.StreamReader:
    """By a thread, since the loop cannot watch a plain file."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()

    def pump() -> None:
        # The loop may have closed.
        with suppress(RuntimeError):
            with suppress(OSError):
                while chunk := os.read(descriptor, 1 << 16):
                    loop.call_soon_threadsafe(reader.feed_data, chunk)
            loop.call_soon_threadsafe(reader.feed_eof)

    threading.Thread(target=pump, daemon=True).start()
    return reader
