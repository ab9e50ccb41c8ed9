"""A real stdio server, as a source. Sorts its lines into the exchanges that they answer."""

import asyncio
from collections.abc import AsyncIterator, Mapping

from msgspec import Struct

from playhead_core import framing, jsonvalue, mcp
from playhead_core.exchange import Ending, Frame, Head
from playhead_core.framing import Event
from playhead_core.jsonvalue import JsonObject, dig
from playhead_core.limits import check_body_size
from playhead_core.source import Call, Reply

# Each variable that the run set: its value in the run, and the one it had before.
type Overrides = Mapping[str, tuple[str, str | None]]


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


class _Waiting(Struct, eq=False):
    call: Call
    reply: Reply
    # The requests that have no response yet.
    requests: list[JsonObject]
    answered: asyncio.Event
    started: bool = False

    async def frames(self, line: Event | None) -> list[Frame]:
        now = self.call.elapsed_ms()
        if not self.started:
            self.started = True
            await self.reply.start(Head(now))
        return [Frame(now, line.raw)] if line else []


class LiveStdio:
    def __init__(
        self, to_server: asyncio.StreamWriter, to_client: asyncio.StreamWriter, overrides: Overrides
    ) -> None:
        self.started = False
        self._to_server = to_server
        self._to_client = to_client
        self._overrides = overrides
        self._open: list[_Waiting] = []
        self._latest: _Waiting | None = None

    def start(self) -> None:
        """Have the wrapper start the server, in the environment it would have had."""
        if not self.started:
            self.started = True
            self._to_server.write(jsonvalue.dump(self._overrides) + b"\n")

    async def answer(self, call: Call, reply: Reply) -> None:
        self.start()
        waiting = _Waiting(call, reply, mcp.requests_in(call.request.body), asyncio.Event())
        self._latest = waiting
        self._to_server.write(call.raw_body)
        if not waiting.requests:
            await reply.finish(Ending(call.elapsed_ms()), await waiting.frames(None))
            return
        self._open.append(waiting)
        try:
            await waiting.answered.wait()
        finally:
            self._open.remove(waiting)

    async def relay(self, from_server: asyncio.StreamReader) -> None:
        """Deliver the server's lines in their order, until it closes its output."""
        async for line in lines(from_server):
            await self._deliver(line)

    async def break_off(self) -> None:
        for waiting in [each for each in self._open if each.requests]:
            ending = Ending(waiting.call.elapsed_ms(), "broken", "the server exited")
            await waiting.reply.finish(ending, await waiting.frames(None))
            waiting.answered.set()

    async def _deliver(self, line: Event) -> None:
        messages = mcp.messages_in(line.json)
        if not (waiting := self._owner(messages[0] if messages else {})):
            self._to_client.write(line.raw)
            return
        frames, expected = await waiting.frames(line), len(waiting.requests)
        answered = [message.get("id") for message in messages if mcp.is_response(message)]
        waiting.requests = [each for each in waiting.requests if each["id"] not in answered]
        if expected and not waiting.requests:
            await waiting.reply.finish(Ending(frames[0].at_ms), frames)
            waiting.answered.set()
        else:
            await waiting.reply.send(frames)

    def _owner(self, message: JsonObject) -> _Waiting | None:
        """The exchange that a message names, or else the one that it follows."""
        token = dig(message, "params", "progressToken")
        named_id = message.get("id") if mcp.is_response(message) else mcp.subscription_id(message)
        for waiting in self._open:
            for request in waiting.requests:
                if (named_id is not None and request["id"] == named_id) or (
                    token is not None and mcp.progress_token(request) == token
                ):
                    return waiting
        working = (each for each in reversed(self._open) if each.requests)
        busy = (each for each in working if not mcp.is_listening(each.call.request))
        return next(busy, self._latest)
