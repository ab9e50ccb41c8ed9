"""Splits a live MCP server's one output stream into the replies of separate exchanges."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from playhead_core.exchange import Ending, Frame, Head
from playhead_core.jsonvalue import JsonObject, dig
from playhead_core.protocols import mcp
from playhead_core.source import Call, Reply
from playhead_core.streams.framing import Event


class PendingCall:
    """Receives one exchange's messages from the shared stream, until all requests are answered."""

    def __init__(self, call: Call, reply: Reply, status: int | None) -> None:
        self.call = call
        self.reply = reply
        # Those that have no response yet.
        self.requests = mcp.requests_in(call.request.body)
        self.started = False
        self._status = status
        self._finished = asyncio.Event()

    async def start(self, head: Head | None = None) -> None:
        if not self.started:
            self.started = True
            await self.reply.start(head or Head(self.call.elapsed_ms(), self._status))

    async def receive(self, event: Event, messages: list[JsonObject]) -> None:
        await self.start()
        frames, expected = [Frame(self.call.elapsed_ms(), event.raw)], self.requests
        answered = [message.get("id") for message in messages if mcp.is_response(message)]
        self.requests = [each for each in expected if each["id"] not in answered]
        if expected and not self.requests:
            await self.finish(Ending(frames[0].at_ms), frames)
        else:
            await self.reply.send(frames)

    async def finish(self, ending: Ending, frames: list[Frame]) -> None:
        await self.start()
        self.requests = []
        self._finished.set()
        await self.reply.finish(ending, frames)

    async def until_answered(self) -> None:
        """Wait for the last response. A notification is finished at once."""
        if not self.requests and not self._finished.is_set():
            await self.finish(Ending(self.call.elapsed_ms()), [])
        await self._finished.wait()


class JsonRpcDemux:
    def __init__(self, status: int | None = None) -> None:
        # `status` is the HTTP status with which the transport acknowledges a message.
        self._status = status
        self._open: list[PendingCall] = []
        self._latest: PendingCall | None = None

    @contextmanager
    def expecting(self, call: Call, reply: Reply) -> Iterator[PendingCall]:
        self._latest = pending = PendingCall(call, reply, self._status)
        self._open.append(pending)
        try:
            yield pending
        finally:
            self._open.remove(pending)

    async def deliver(self, event: Event) -> bool:
        """Give an event to the exchange that it belongs to. Returns False if there is none yet."""
        messages = mcp.messages_in(event.json)
        if pending := self._owner(messages[0] if messages else {}):
            await pending.receive(event, messages)
        return pending is not None

    async def break_off(self, reason: str) -> None:
        """Fail the calls that are under way. A listening stream is not one of them."""
        for pending in [each for each in self._open if each.requests]:
            if not mcp.is_listening(pending.call.request):
                await pending.finish(Ending(pending.call.elapsed_ms(), "broken", reason), [])

    def _owner(self, message: JsonObject) -> PendingCall | None:
        """Find the exchange that a message names by id or progress token, or else the latest."""
        token = dig(message, "params", "progressToken")
        named_id = message.get("id") if mcp.is_response(message) else mcp.subscription_id(message)
        for pending in self._open:
            for request in pending.requests:
                if (named_id is not None and request["id"] == named_id) or (
                    token is not None and mcp.progress_token(request) == token
                ):
                    return pending
        working = (each for each in reversed(self._open) if each.requests)
        busy = (each for each in working if not mcp.is_listening(each.call.request))
        return next(busy, self._latest)
