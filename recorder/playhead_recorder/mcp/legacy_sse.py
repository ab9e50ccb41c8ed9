"""MCP's first HTTP transport, where POSTs are only acknowledged and one GET stream has all replies.

Each reply is put back with its request, so that a call looks as it does over any other transport.
"""

import asyncio
from collections.abc import Callable, Sequence
from urllib.parse import urljoin

from msgspec.structs import replace

from playhead_core.exchange import Ending, Frame, Head
from playhead_core.hosts import Address, address
from playhead_core.limits import check_body_size
from playhead_core.protocols.refusals import refuse
from playhead_core.source import Call, Reply, Source
from playhead_core.streams import framing
from playhead_core.streams.framing import Event
from playhead_recorder.listeners.http_reply import HttpReply
from playhead_recorder.mcp.demux import JsonRpcDemux, PendingCall
from playhead_recorder.pipeline import OpenExchanges

_ACCEPTED = 202


class SseSession:
    """An event stream that the agent has asked for, which may turn out to be this transport."""

    def __init__(
        self,
        url: str,
        client: HttpReply,
        live: Source,
        by_endpoint: dict[Address, "SseSession"],
        on_failure: Callable[[Exception], None],
    ) -> None:
        self.url = url
        self._client = client
        self._live = live
        self._by_endpoint = by_endpoint
        self._endpoint: str | None = None
        self._conversation = OpenExchanges(on_failure)
        self._switchboard: JsonRpcDemux | None = None

    async def listen(self, source: Source, call: Call) -> None:
        """Carry the stream for as long as it lasts."""
        # Compressed, it could not be divided among exchanges.
        call.raw_headers = [
            pair for pair in call.raw_headers if pair[0].lower() != "accept-encoding"
        ]
        try:
            await source.answer(call, _ToClient(self._client, self._open))
        finally:
            if self._endpoint:
                self._by_endpoint.pop(address(self._endpoint), None)
            await self._conversation.end()

    async def post(self, source: Source, call: Call, acknowledgement: HttpReply) -> None:
        """Returns once the message is acknowledged; its exchange goes on."""
        reply = _OnTheStream(acknowledgement, self._client)
        exchange = await self._conversation.begin(source, call, reply)
        exchange.add_done_callback(lambda _: reply.acknowledged.set())
        await reply.acknowledged.wait()

    async def answer(self, call: Call, reply: Reply) -> None:
        """The live side, of the stream and of the messages posted for it."""
        if call.request.method == "GET":
            self._switchboard = JsonRpcDemux(_ACCEPTED)
            await self._live.answer(call, _FromServer(reply, self._switchboard))
        elif self._switchboard and self._endpoint:
            with self._switchboard.expecting(call, reply) as waiting:
                posted = replace(call, request=replace(call.request, url=self._endpoint))
                await self._live.answer(posted, _Acknowledgement(waiting))
                await waiting.until_answered()
        else:
            reason = "a server over HTTP+SSE cannot go live midway; use --live mcp"
            await refuse(call, reply, "live", 502, "upstream_unreachable", reason)

    def _open(self, endpoint: str) -> None:
        self._endpoint = urljoin(self.url, endpoint)
        self._by_endpoint[address(self._endpoint)] = self


class _ToClient:
    """Watches the stream's first event for the address that messages are to be posted to."""

    def __init__(self, client: HttpReply, on_endpoint: Callable[[str], None]) -> None:
        self._client = client
        self._on_endpoint = on_endpoint
        self._opening: bytes | None = b""

    async def start(self, head: Head) -> None:
        await self._client.start(head)

    async def send(self, frames: Sequence[Frame]) -> None:
        await self._client.send(frames if self._opening is None else self._watch(frames))

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        await self._client.finish(ending, [Frame(0, self._opening or b""), *last_frames])

    def _watch(self, frames: Sequence[Frame]) -> list[Frame]:
        seen = (self._opening or b"") + b"".join(frame.data for frame in frames)
        whole = framing.Splitter(framing.SSE).feed(seen)
        first = next((event for event in whole if event.data), None)
        if first is None and framing.sniff(seen + b":") is framing.SSE and len(seen) < 1 << 16:
            # Comments go on at once. Only the start of an event waits for its end.
            passed = sum(len(event.raw) for event in whole)
            self._opening = seen[passed:]
            return [Frame(0, seen[:passed])]
        self._opening = None
        if first and first.name == "endpoint":
            self._on_endpoint(link := first.data.decode(errors="replace"))
            if (via_listener := self._client.via_listener(link)) != link:
                seen = seen.replace(
                    first.raw, framing.SSE.with_data(first, via_listener.encode()).raw, 1
                )
        return [Frame(0, seen)]


class _FromServer:
    """After an `endpoint` event, gives each message to the exchange that it belongs to."""

    def __init__(self, stream: Reply, switchboard: JsonRpcDemux) -> None:
        self._stream = stream
        self._switchboard = switchboard
        self._splitter = framing.Splitter(framing.SSE)
        # None until the first event shows.
        self._is_legacy: bool | None = None

    async def start(self, head: Head) -> None:
        await self._stream.start(head)

    async def send(self, frames: Sequence[Frame]) -> None:
        for frame in frames:
            if self._is_legacy is False:
                await self._stream.send([frame])
            else:
                await self._split(frame)

    async def _split(self, frame: Frame) -> None:
        for event in self._splitter.feed(frame.data):
            await self._sort(event, frame.at_ms)
        check_body_size(self._splitter.pending_bytes)
        if self._is_legacy is False:
            await self._stream.send(
                [Frame(frame.at_ms, rest.raw) for rest in self._splitter.close()]
            )

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        await self.send(last_frames)
        await self._switchboard.break_off("the server closed its stream")
        rest = [Frame(ending.at_ms, event.raw) for event in self._splitter.close()]
        await self._stream.finish(ending, rest)

    async def _sort(self, event: Event, at_ms: float) -> None:
        if not (self._is_legacy and event.data and await self._switchboard.deliver(event)):
            await self._stream.send([Frame(at_ms, event.raw)])
        if self._is_legacy is None and event.data:
            self._is_legacy = event.name == "endpoint"


class _Acknowledgement:
    """The server's answer to a POST. Unless it is a refusal, the real one comes on the stream."""

    def __init__(self, waiting: PendingCall) -> None:
        self._waiting = waiting
        self._is_refusal = False

    async def start(self, head: Head) -> None:
        self._is_refusal = _is_failure(head) and not self._waiting.started
        await self._waiting.start(head if self._is_refusal else None)

    async def send(self, frames: Sequence[Frame]) -> None:
        if self._is_refusal:
            await self._waiting.reply.send(frames)

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        if self._is_refusal:
            await self._waiting.finish(ending, list(last_frames))


class _OnTheStream:
    """The client's end of a posted message: an acknowledgement here, and events there."""

    def __init__(self, post: HttpReply, stream: HttpReply) -> None:
        self.acknowledged = asyncio.Event()
        self._post = post
        self._stream = stream
        self._is_refusal = False

    async def start(self, head: Head) -> None:
        self._is_refusal = _is_failure(head)
        if self._is_refusal:
            await self._post.start(head)
            return
        await self._post.start(Head(0, _ACCEPTED, [("content-length", "8")]))
        await self._post.finish(Ending(0), [Frame(0, b"Accepted")])
        self.acknowledged.set()

    async def send(self, frames: Sequence[Frame]) -> None:
        if self._is_refusal:
            await self._post.send(frames)
        else:
            await self._stream.send([_as_event(frame) for frame in frames])

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        if self._is_refusal:
            await self._post.finish(ending, last_frames)
            return
        await self.send(last_frames)
        if ending.how == "broken":
            self._stream.break_off()


def _is_failure(head: Head) -> bool:
    return head.status is None or head.status >= 300


def _as_event(frame: Frame) -> Frame:
    """Playhead's own answers are plain JSON."""
    is_plain = frame.data[:1] in (b"{", b"[")
    return Frame(frame.at_ms, b"event: message\ndata: %s\n\n" % frame.data) if is_plain else frame
