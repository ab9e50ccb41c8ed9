"""Serves one mock for `playhead mock serve`, over stdio or HTTP."""

import asyncio
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from playhead.console import say
from playhead_core.errors import Exit
from playhead_core.exchange import Ending, Frame, Head, Request, parse_body
from playhead_core.source import Call, Reply, Source
from playhead_recorder.pipeline import OpenExchanges
from playhead_recorder.upstream.stdio import lines
from playhead_replayer import mocks
from playhead_replayer.mocks.server import MAX_SECONDS


class _Pipes(NamedTuple):
    incoming: int
    outgoing: int

    @classmethod
    def take(cls) -> "_Pipes":
        """Take over stdin and stdout, so that a handler reads nothing and prints to stderr."""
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


async def _serve_stdio(name: str, source: Source, pipes: _Pipes) -> None:
    """Answer each line from the client, until it closes stdin and has all its answers."""
    conversation = OpenExchanges(lambda error: say(str(error)))
    async for line in lines(_reader(pipes.incoming)):
        request = Request.over_stdio(name, parse_body(line.raw))
        await conversation.begin(source, Call("mcp", request, source, line.raw), pipes)
    await conversation.end(MAX_SECONDS)


def _reader(descriptor: int) -> asyncio.StreamReader:
    """Read a descriptor through a thread, since the event loop cannot watch a plain file."""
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


class _ErrorReporter:
    def __init__(self, server: mocks.MockServer) -> None:
        self._server = server
        self._reported = 0

    async def answer(self, call: Call, reply: Reply) -> None:
        try:
            await self._server.answer(call, reply)
        finally:
            for fault in self._server.errors[self._reported :]:
                say(f"mock {fault}")
            self._reported = len(self._server.errors)


def serve(path: Path, port: int | None, token: str | None) -> Exit:
    """Serve a mock on a port, or over stdio if there is none. Port 0 is any that is free."""
    if port is None:
        pipes = _Pipes.take()
        server = mocks.load(path)
        asyncio.run(_serve_stdio(server.name, _ErrorReporter(server), pipes))
    else:
        from playhead.mcp_testing.mock_http import serve_http

        server = mocks.load(path)
        asyncio.run(serve_http(server.name, _ErrorReporter(server), port, token))
    return Exit.ERROR if server.errors else Exit.PASS
