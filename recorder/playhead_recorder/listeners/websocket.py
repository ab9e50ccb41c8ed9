"""Serves the agent's end of a WebSocket. The handshake and each message are separate exchanges."""

import asyncio
from collections.abc import Callable, Sequence

from aiohttp import WSMsgType, web
from msgspec.structs import replace

from playhead_core import jsonvalue
from playhead_core.exchange import (
    SWITCHING_PROTOCOLS,
    WEBSOCKET,
    Ending,
    Frame,
    Head,
    Request,
    header,
    parse_body,
)
from playhead_core.history_cache import BodyParser
from playhead_core.limits import MAX_BODY_BYTES
from playhead_core.source import Call, ForwardingReply, Source
from playhead_core.streams import framing
from playhead_recorder.listeners.http_reply import HttpReply
from playhead_recorder.pipeline import OpenExchanges
from playhead_recorder.upstream.http import LiveHttp
from playhead_recorder.upstream.websocket import Close, LiveWebSocket, from_event

_LINGER_SECONDS = 0.05


async def carry_websocket(
    source: Source,
    handshake: Call,
    client: HttpReply,
    live_http: LiveHttp,
    on_failure: Callable[[Exception], None],
) -> None:
    """Answer the handshake and each message from `source`, until the socket closes."""
    live = LiveWebSocket(handshake, live_http)
    reply, exchanges, closing = _HandshakeReply(client), OpenExchanges(on_failure), Close()
    try:
        exchange = await exchanges.begin(source, replace(handshake, live=live), reply)
        exchange.add_done_callback(lambda _: reply.decided.set())
        await reply.decided.wait()
        if not (socket := reply.socket):
            return
        parser = BodyParser()
        while (message := await socket.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            raw = message.data.encode() if message.type is WSMsgType.TEXT else message.data
            request = Request(WEBSOCKET, handshake.request.url, [], parser.parse(raw))
            call = Call(
                handshake.channel, request, live, raw, is_text=message.type is WSMsgType.TEXT
            )
            await exchanges.begin(source, call, _MessageReply(socket))
            await live.drain()
        if message.type is WSMsgType.CLOSE and message.data:
            closing = Close(message.data, message.extra or "")
    finally:
        # The client's leaving cancels this, but the upstream's socket must still be closed.
        await asyncio.shield(_close(live, closing, exchanges))


async def _close(live: LiveWebSocket, closing: Close, exchanges: OpenExchanges) -> None:
    await live.close(closing)
    await exchanges.end(_LINGER_SECONDS)


class _MessageReply:
    """Sends the reply to one message as messages on the socket."""

    def __init__(self, socket: web.WebSocketResponse) -> None:
        self._socket = socket
        self._splitter = framing.Splitter(framing.SSE)
        self._refusal_status: int | None = None

    async def start(self, head: Head) -> None:
        self._refusal_status = head.status if head.status != SWITCHING_PROTOCOLS else None

    async def send(self, frames: Sequence[Frame]) -> None:
        for event in (event for frame in frames for event in self._splitter.feed(frame.data)):
            match from_event(event):
                case _ if self._socket.closed:
                    return
                case Close(code, reason):
                    await self._socket.close(code=code, message=reason.encode())
                case str(text):
                    await self._socket.send_str(text)
                case bytes(data):
                    await self._socket.send_bytes(data)

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        if self._refusal_status is None:
            await self.send(last_frames)
            if ending.how == "broken":
                await self._socket.close(code=1011)
        # Playhead's own error, as the event in which the Responses protocol reports one.
        elif isinstance(body := parse_body(b"".join(frame.data for frame in last_frames)), dict):
            event = {"type": "error", "status": self._refusal_status, **body}
            await self._socket.send_str(jsonvalue.dump(event).decode())


class _HandshakeReply(ForwardingReply):
    """Answers the handshake: opens the socket and sends its first messages, or sends a refusal."""

    def __init__(self, client: HttpReply) -> None:
        super().__init__(client)
        self.decided = asyncio.Event()
        self.socket: web.WebSocketResponse | None = None
        self._client = client

    async def start(self, head: Head) -> None:
        if head.status != SWITCHING_PROTOCOLS:
            await self._client.start(head)
            return
        chosen = header(head.headers, "sec-websocket-protocol")
        self.socket = socket = web.WebSocketResponse(
            protocols=[chosen] if chosen else [], compress=False, max_msg_size=MAX_BODY_BYTES
        )
        socket.headers.extend(
            pair for pair in head.headers if not pair[0].startswith("sec-websocket")
        )
        self._client.response, self._target = socket, _MessageReply(socket)
        await socket.prepare(self._client.incoming)
        self.decided.set()
