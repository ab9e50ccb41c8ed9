"""Carries MCP's HTTP+SSE transport, where POSTs are only acknowledged and a GET has all replies.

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
from playhead_core.source import Call, ForwardingReply, Reply, Source
from playhead_core.streams import framing
from playhead_core.streams.framing import Event
from playhead_recorder.listeners.http_reply import HttpReply
from playhead_recorder.mcp.demux import JsonRpcDemux, PendingCall
from playhead_recorder.pipeline import OpenExchanges

_ACCEPTED = 202


class SseSession:
    """Serves one event stream, and the messages posted for it if it turns out to be HTTP+SSE."""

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
        self._exchanges = OpenExchanges(on_failure)
        self._demux: JsonRpcDemux | None = None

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
            await self._exchanges.end()

    async def post(self, source: Source, call: Call, acknowledgement: HttpReply) -> None:
        """Start a posted message's exchange, and return once the POST is acknowledged."""
        reply = _PostReply(acknowledgement, self._client)
        exchange = await self._exchanges.begin(source, call, reply)
        exchange.add_done_callback(lambda _: reply.acknowledged.set())
        await reply.acknowledged.wait()

    async def answer(self, call: Call, reply: Reply) -> None:
        """Send the stream's GET, or a posted message, to the real server."""
        if call.request.method == "GET":
            self._demux = JsonRpcDemux(_ACCEPTED)
            await self._live.answer(call, _FromServer(reply, self._demux))
        elif self._demux and self._endpoint:
            with self._demux.expecting(call, reply) as pending:
                posted = replace(call, request=replace(call.request, url=self._endpoint))
                await self._live.answer(posted, _Acknowledgement(pending))
                await pending.until_answered()
        else:
            reason = "a server over HTTP+SSE cannot go live midway; use --live mcp"
            await refuse(call, reply, "live", 502, "upstream_unreachable", reason)

    def _open(self, endpoint: str) -> None:
        self._endpoint = urljoin(self.url, endpoint)
        self._by_endpoint[address(self._endpoint)] = self


class _ToClient(ForwardingReply):
    """Watches the stream's first event for the address that messages are to be posted to."""

    def __init__(self, client: HttpReply, on_endpoint: Callable[[str], None]) -> None:
        super().__init__(client)
        self._client = client
        self._on_endpoint = on_endpoint
        self._buffered: bytes | None = b""

    async def send(self, frames: Sequence[Frame]) -> None:
        await self._client.send(frames if self._buffered is None else self._watch(frames))

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        await self._client.finish(ending, [Frame(0, self._buffered or b""), *last_frames])

    def _watch(self, frames: Sequence[Frame]) -> list[Frame]:
        seen = (self._buffered or b"") + b"".join(frame.data for frame in frames)
        whole = framing.Splitter(framing.SSE).feed(seen)
        first = next((event for event in whole if event.data), None)
        if first is None and framing.sniff(seen + b":") is framing.SSE and len(seen) < 1 << 16:
            # Comments go on at once. Only the start of an event waits for its end.
            passed = sum(len(event.raw) for event in whole)
            self._buffered = seen[passed:]
            return [Frame(0, seen[:passed])]
        self._buffered = None
        if first and first.name == "endpoint":
            self._on_endpoint(link := first.data.decode(errors="replace"))
            if (via_listener := self._client.via_listener(link)) != link:
                seen = seen.replace(
                    first.raw, framing.SSE.with_data(first, via_listener.encode()).raw, 1
                )
        return [Frame(0, seen)]


class _FromServer(ForwardingReply):
    """Gives each message after an `endpoint` event to the exchange that it belongs to."""

    def __init__(self, stream: Reply, demux: JsonRpcDemux) -> None:
        super().__init__(stream)
        self._demux = demux
        self._splitter = framing.Splitter(framing.SSE)
        # None until the first event shows.
        self._is_legacy: bool | None = None

    async def send(self, frames: Sequence[Frame]) -> None:
        for frame in frames:
            if self._is_legacy is False:
                await super().send([frame])
            else:
                await self._split(frame)

    async def _split(self, frame: Frame) -> None:
        for event in self._splitter.feed(frame.data):
            await self._dispatch(event, frame.at_ms)
        check_body_size(self._splitter.pending_bytes)
        if self._is_legacy is False:
            await super().send([Frame(frame.at_ms, rest.raw) for rest in self._splitter.close()])

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        await self.send(last_frames)
        await self._demux.break_off("the server closed its stream")
        rest = [Frame(ending.at_ms, event.raw) for event in self._splitter.close()]
        await super().finish(ending, rest)

    async def _dispatch(self, event: Event, at_ms: float) -> None:
        if not (self._is_legacy and event.data and await self._demux.deliver(event)):
            await super().send([Frame(at_ms, event.raw)])
        if self._is_legacy is None and event.data:
            self._is_legacy = event.name == "endpoint"


class _Acknowledgement:
    """Takes the server's answer to a POST, and passes it on only if it is an error."""

    def __init__(self, pending: PendingCall) -> None:
        self._pending = pending
        self._is_refusal = False

    async def start(self, head: Head) -> None:
        self._is_refusal = _is_failure(head) and not self._pending.started
        await self._pending.start(head if self._is_refusal else None)

    async def send(self, frames: Sequence[Frame]) -> None:
        if self._is_refusal:
            await self._pending.reply.send(frames)

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        if self._is_refusal:
            await self._pending.finish(ending, list(last_frames))


class _PostReply:
    """Acknowledges the client's POST, and writes the reply to the client's event stream."""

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
    """Wrap plain JSON, which Playhead's own answers are, in a server-sent event."""
    is_plain = frame.data[:1] in (b"{", b"[")
    return Frame(frame.at_ms, b"event: message\ndata: %s\n\n" % frame.data) if is_plain else frame
