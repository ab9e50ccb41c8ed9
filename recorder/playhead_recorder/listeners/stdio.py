"""Serves the connections of `playhead wrap`. Each line from the MCP client opens an exchange."""

import asyncio
import hmac
import itertools
import socket
from collections.abc import Sequence

from playhead_core.errors import LimitError
from playhead_core.exchange import Ending, Frame, Head, Request, parse_body
from playhead_core.protocols import mcp
from playhead_core.source import Call
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.listeners import sockets
from playhead_recorder.pipeline import OpenExchanges, Pipeline
from playhead_recorder.stdio.wrapper import ACCEPTED
from playhead_recorder.upstream.outer_proxy import Streams
from playhead_recorder.upstream.stdio import LiveStdio, RunVariables, SentFrame, drain, lines

# How long replies that are under way get, once a client with no live server has finished.
_LINGER_SECONDS = 1


class StdioListener:
    def __init__(
        self, endpoint: ProxyEndpoint, pipeline: Pipeline, run_variables: RunVariables
    ) -> None:
        self._endpoint = endpoint
        self._pipeline = pipeline
        self._run_variables = run_variables
        self._pair_numbers = itertools.count()
        # Client sides that wait for their wrapper's second connection.
        self._unpaired: dict[bytes, tuple[str, Streams]] = {}

    async def serve(self, connection: socket.socket) -> None:
        greeting = (await sockets.read_until(connection, b"\n"))[:-1]
        _, token, side, subject = [*greeting.split(b" ", 3), b"", b""][:4]
        reader, writer = await asyncio.open_connection(sock=connection)
        if not hmac.compare_digest(token, self._endpoint.token.encode()):
            writer.write(b"the listener needs the run's token\n")
        elif side == b"client":
            pair = b"%d" % next(self._pair_numbers)
            self._unpaired[pair] = (subject.decode(errors="replace"), (reader, writer))
            writer.write(ACCEPTED + pair + b"\n")
            return
        elif subject in self._unpaired:
            name, client = self._unpaired.pop(subject)
            writer.write(ACCEPTED + b"\n")
            self._pipeline.wrapped.add(name)
            server = reader, writer
            await _Session(name, self._pipeline, client, server, self._run_variables).run()
        writer.close()


class _Session:
    """Relays one wrapper's traffic until it exits, and is the `Reply` of all its exchanges."""

    def __init__(
        self,
        name: str,
        pipeline: Pipeline,
        client: Streams,
        server: Streams,
        run_variables: RunVariables,
    ) -> None:
        self._name = name
        self._pipeline = pipeline
        self._from_client, self._to_client = client
        self._from_server, self._to_server = server
        self._live = LiveStdio(
            self._to_server, self._to_client, run_variables, self._write, pipeline.guard
        )
        self._exchanges = OpenExchanges(self._refuse)
        self._client_finished = False
        self._closed = asyncio.Event()

    async def run(self) -> None:
        # In a replay the server starts only if a call goes live.
        router = self._pipeline.router
        if not (router.replaying or self._name in router.mocks):
            self._live.start()
        sides = [asyncio.create_task(side) for side in (self._read_client(), self._read_server())]
        try:
            await self._closed.wait()
        finally:
            for side in sides:
                side.cancel()
            await asyncio.wait(sides)
            await self._exchanges.end()
            self._to_client.close()
            self._to_server.close()

    async def start(self, head: Head) -> None:
        pass

    async def send(self, frames: Sequence[Frame]) -> None:
        self._write(b"".join([each.data for each in frames if not isinstance(each, SentFrame)]))

    def _write(self, output: bytes) -> None:
        if not self._to_client.is_closing():
            self._to_client.write(output)
        if self._name not in self._pipeline.stray_output and (stray := mcp.stray_lines(output)):
            self._pipeline.stray_output[self._name] = stray[0]

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        await self.send(last_frames)
        if ending.how == "broken":
            self._closed.set()

    async def _read_client(self) -> None:
        try:
            async for line in lines(self._from_client):
                request = Request.over_stdio(self._name, parse_body(line.raw))
                call = Call("mcp", request, self._live, line.raw)
                await self._exchanges.begin(self._pipeline.source, call, self)
                await drain(self._to_server)
        except LimitError as error:
            self._refuse(error)
        self._client_finished = True
        if self._live.started:
            if not self._to_server.is_closing():
                self._to_server.write_eof()
            return
        await self._exchanges.end(_LINGER_SECONDS)
        self._closed.set()

    async def _read_server(self) -> None:
        try:
            await self._live.relay(self._from_server)
        except LimitError as error:
            self._refuse(error)
        if not self._client_finished:
            await self._live.demux.break_off("the server exited")
        self._closed.set()

    def _refuse(self, error: Exception) -> None:
        self._pipeline.refuse(f"hung up on the MCP server {self._name}: {error}")
        self._closed.set()
