"""Sends calls to a real stdio server, by way of its wrapper."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress

from playhead_core import jsonvalue
from playhead_core.exchange import Frame
from playhead_core.limits import check_body_size
from playhead_core.protocols import mcp
from playhead_core.source import Call, Reply
from playhead_core.streams import framing
from playhead_core.streams.framing import Event
from playhead_recorder.mcp.demux import JsonRpcDemux
from playhead_recorder.upstream.guard import LiveGuard

# Each variable that the run set: its value in the run, and the one it had before.
type RunVariables = Mapping[str, tuple[str, str | None]]

_MOST_EARLY_LINES = 100


async def lines(reader: asyncio.StreamReader) -> AsyncIterator[Event]:
    splitter = framing.Splitter(framing.LINES)
    try:
        while chunk := await reader.read(1 << 16):
            for line in splitter.feed(chunk):
                yield line
            check_body_size(splitter.pending_bytes)
    except ConnectionError:
        pass
    for line in splitter.close():
        yield line


async def drain(writer: asyncio.StreamWriter) -> None:
    """Wait for a slow reader. A closed connection is left for the reading task to notice."""
    with suppress(ConnectionError):
        await writer.drain()


class SentFrame(Frame):
    """Marks a frame that must be recorded but not sent, since the client has it already."""


class LiveStdio:
    def __init__(
        self,
        to_server: asyncio.StreamWriter,
        to_client: asyncio.StreamWriter,
        run_variables: RunVariables,
        send: Callable[[bytes], None],
        guard: LiveGuard,
    ) -> None:
        # `send` gives the client a line that belongs to no exchange.
        self.started = False
        self.demux = JsonRpcDemux()
        self._to_server = to_server
        self._to_client = to_client
        self._run_variables = run_variables
        self._send = send
        self._guard = guard
        # Stray lines from before the client's first message. They are recorded with its reply.
        self._early: list[bytes] = []

    def start(self) -> None:
        """Have the wrapper start the server, in the environment it would have had."""
        if not self.started:
            self.started = True
            self._to_server.write(jsonvalue.dump(self._run_variables) + b"\n")

    async def answer(self, call: Call, reply: Reply) -> None:
        self._guard.check(call)
        self.start()
        with self.demux.expecting(call, reply) as pending:
            self._to_server.write(call.raw_body)
            if early := [SentFrame(call.elapsed_ms(), line) for line in self._early]:
                self._early = []
                await pending.start()
                await reply.send(early)
            await pending.until_answered()

    async def relay(self, from_server: asyncio.StreamReader) -> None:
        """Deliver the server's lines in their order, until it closes its output."""
        async for line in lines(from_server):
            if not await self.demux.deliver(line):
                self._send(line.raw)
                if len(self._early) < _MOST_EARLY_LINES and mcp.stray_lines(line.raw):
                    self._early.append(line.raw)
            await drain(self._to_client)
