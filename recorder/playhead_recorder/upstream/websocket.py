"""Relays a WebSocket to its real upstream, and encodes its messages for the cassette.

What the server sends counts as the reply to the agent's last message. Messages are stored as
server-sent events, so scrubbing, rebinding and the dialects read them as they read any stream.
"""

import asyncio
import base64
from contextlib import suppress
from typing import NamedTuple

import aiohttp

from playhead_core import jsonvalue
from playhead_core.exchange import SWITCHING_PROTOCOLS, WEBSOCKET, Ending, Frame, Head
from playhead_core.jsonvalue import Json, dig
from playhead_core.protocols.refusals import refuse
from playhead_core.source import Call, Reply
from playhead_core.streams.framing import Event
from playhead_recorder.raw_headers import end_to_end, lower_case
from playhead_recorder.upstream.http import CLOSING_SECONDS, LiveHttp, NotUpgradedError, relay

_NORMAL_CLOSURE = 1000
# OpenAI's Responses protocol says which events answer which message, and when they end.
_CREATE = "response.create"
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")


class Close(NamedTuple):
    code: int = _NORMAL_CLOSURE
    reason: str = ""


class _OpenCall(NamedTuple):
    call: Call
    reply: Reply
    finished: asyncio.Event
    # Realtime's turn is over. More may follow, until the agent's next message.
    turn_done: asyncio.Event

    @property
    def awaits_response(self) -> bool:
        return dig(self.call.request.body, "type") == _CREATE and not self.turn_done.is_set()


class LiveWebSocket:
    def __init__(self, handshake: Call, live: LiveHttp) -> None:
        self._handshake = handshake
        self._live = live
        self._socket: aiohttp.ClientWebSocketResponse | None = None
        self._relay: asyncio.Task[None] | None = None
        self._open: list[_OpenCall] = []
        self._latest: _OpenCall | None = None
        self._in_order = asyncio.Lock()

    async def answer(self, call: Call, reply: Reply) -> None:
        self._live.guard.check(call)
        sent = _OpenCall(call, reply, asyncio.Event(), asyncio.Event())
        async with self._in_order:
            # In a replay that goes live midway, it is a message that opens the socket.
            if not (socket := self._socket or await self._connect(call, reply)):
                return
            is_message = call.request.method == WEBSOCKET
            headers = [] if is_message else lower_case(end_to_end(socket._response.raw_headers))
            await reply.start(Head(call.elapsed_ms(), SWITCHING_PROTOCOLS, headers))
            for earlier in [each for each in self._open if not each.awaits_response]:
                await self._finish(earlier, [])
            self._open.append(sent)
            self._latest = sent
            self._relay = self._relay or asyncio.create_task(self._relay_from(socket))
            if is_message:
                kind = aiohttp.WSMsgType.TEXT if call.is_text else aiohttp.WSMsgType.BINARY
                await socket.send_frame(call.raw_body, kind)
        await sent.finished.wait()

    async def drain(self) -> None:
        """Wait until the upstream has room for more, after the messages that were sent so far."""
        async with self._in_order:
            pass

    async def close(self, closing: Close) -> None:
        if self._relay:
            self._relay.cancel()
        for sent in [each for each in self._open if not each.awaits_response]:
            await self._finish(sent, [])
        if self._socket:
            # An upstream that does not read has no room for the closing message either.
            with suppress(TimeoutError):
                async with asyncio.timeout(CLOSING_SECONDS):
                    await self._socket.close(code=closing.code, message=closing.reason.encode())

    async def _connect(self, call: Call, reply: Reply) -> aiohttp.ClientWebSocketResponse | None:
        try:
            self._socket = await self._live.open_websocket(self._handshake)
        except NotUpgradedError as error:
            if call.request.method != WEBSOCKET:
                await relay(error.response, call, reply)
                return None
            # The agent's socket is open already, so only an event can tell it.
            error.response.close()
            reason = f"the upstream answered the WebSocket handshake with {error.response.status}"
            await refuse(call, reply, "live", max(error.response.status, 400), "refused", reason)
        except aiohttp.WSServerHandshakeError as error:
            reason = f"the upstream's WebSocket handshake is not valid: {error.message}"
            await refuse(call, reply, "live", 502, "refused", reason)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            await self._live.fail_unreachable(call, reply, error)
        return self._socket

    async def _relay_from(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        try:
            while (message := await socket.receive()).type in (
                aiohttp.WSMsgType.TEXT,
                aiohttp.WSMsgType.BINARY,
            ):
                await self._deliver(message.data)
            if message.type is aiohttp.WSMsgType.CLOSE:
                await self._deliver(Close(message.data or _NORMAL_CLOSURE, message.extra or ""))
            lost = (
                None
                if message.type is aiohttp.WSMsgType.CLOSE
                else "the upstream broke off its socket"
            )
            for sent in [*self._open]:
                await self._finish(sent, [], lost)
            if lost and self._latest:
                await self._deliver(Close(aiohttp.WSCloseCode.INTERNAL_ERROR, lost))
        except ConnectionError:
            pass  # The client has gone, and the listener is about to close this end too.

    async def _deliver(self, message: str | bytes | Close) -> None:
        event = jsonvalue.parse_container(message) if isinstance(message, str) else None
        if not (sent := self._owner(event)):
            return
        frames = [Frame(sent.call.elapsed_ms(), _to_event(message))]
        if sent.awaits_response and dig(event, "type") in _LAST_EVENTS and sent in self._open:
            await self._finish(sent, frames)
        else:
            if dig(event, "type") == "response.done":
                sent.turn_done.set()
            await sent.reply.send(frames)

    def _owner(self, event: Json) -> _OpenCall | None:
        stream_id = dig(event, "stream_id")
        responses = (each for each in self._open if each.awaits_response)
        return next(
            (each for each in responses if dig(each.call.request.body, "stream_id") == stream_id),
            self._latest,
        )

    async def _finish(self, sent: _OpenCall, frames: list[Frame], error: str | None = None) -> None:
        self._open.remove(sent)
        await sent.reply.finish(
            Ending(sent.call.elapsed_ms(), "broken" if error else "finished", error), frames
        )
        sent.finished.set()


type WebSocketMessage = str | bytes | Close


def _to_event(message: WebSocketMessage) -> bytes:
    if isinstance(message, Close):
        return _named("close", jsonvalue.dump(message._asdict()))
    if isinstance(message, bytes):
        with suppress(UnicodeDecodeError):
            return _named("bytes", jsonvalue.dump({"text": message.decode()}))
        return _named("base64", base64.b64encode(message))
    # An event cannot hold a carriage return.
    if "\r" in message:
        return _named("text", jsonvalue.dump({"text": message}))
    return b"data: %s\n\n" % message.encode().replace(b"\n", b"\ndata: ")


def from_event(event: Event) -> WebSocketMessage:
    match event.name, event.json:
        case "close", {"code": int(code), "reason": str(reason)}:
            return Close(code, reason)
        case "bytes", {"text": str(text)}:
            return text.encode(errors="replace")
        case "text", {"text": str(text)}:
            return text
        case "base64", _:
            with suppress(ValueError):
                return base64.b64decode(event.data)
    return event.data.decode(errors="replace")


def _named(name: str, data: bytes) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), data)
