"""Sends one recorded reply to the agent, rebound and readdressed."""

import asyncio
from collections.abc import Sequence

from playhead_core import framing, jsonvalue, mcp, outcome
from playhead_core.equivalence.rebinding import Rebinder
from playhead_core.exchange import STDIO, Ending, Exchange, Frame, Head, Headers, header
from playhead_core.refusals import JSON_RPC_CODE
from playhead_core.secrets import BLANK
from playhead_core.source import Call, Reply
from playhead_replayer.cues import Cues
from playhead_replayer.readdressing import readdress
from playhead_replayer.recordings import Recording

# How much longer than in the recording an agent may wait for a reply that it gave up on then.
_PATIENCE_SECONDS = 3
_BODILESS_STATUSES = (204, 304)


class Player:
    def __init__(self, cues: Cues, rebinder: Rebinder, pace: float) -> None:
        self._cues = cues
        self._rebinder = rebinder
        self._pace = pace

    async def play(self, recording: Recording, call: Call, reply: Reply) -> bool:
        """False, with the reply left unfinished, if the agent wants more than was recorded."""
        exchange = recording.exchange
        frames = self._frames(exchange, call)
        ending = _ending(exchange)
        cues = self._cues.for_frames(recording, frames)
        await self._until(call, exchange.head.at_ms if exchange.head else 0)
        await reply.start(self._head(exchange, frames if ending and not any(cues) else None))
        # With nothing to wait for, frames go out together, which is several times cheaper.
        ready: list[Frame] = []
        for frame, frame_cues in zip(frames, cues, strict=True):
            if frame_cues or self._pace:
                await reply.send(ready)
                ready = []
                if not await self._cues.wait(frame_cues):
                    await reply.finish(Ending(call.elapsed_ms()), _wrong_answer(exchange, call))
                    return True
                await self._until(call, frame.at_ms)
            ready.append(frame)
        if ending:
            await reply.finish(ending, ready)
            return True
        await reply.send(ready)
        if exchange.channel == "mcp" and mcp.is_listening(exchange.request):
            await asyncio.Event().wait()
        if exchange.ending:
            await asyncio.sleep(exchange.ending.at_ms / 1000 + _PATIENCE_SECONDS)
        return False

    def _frames(self, exchange: Exchange, call: Call) -> Sequence[Frame]:
        if exchange.channel != "mcp":
            return self._rebinder.rebind(exchange.frames)
        kind = mcp.reply_framing(exchange.request, exchange.reply)
        frames = self._rebinder.rebind(exchange.frames, kind)
        # One event a frame, so that a wait can fall between any two.
        return readdress(exchange, call.request, framing.align(frames, kind))

    def _head(self, exchange: Exchange, whole_reply: Sequence[Frame] | None) -> Head:
        recorded = exchange.head or Head(0)
        headers: Headers = [
            (name, self._rebinder.rebind_text(value))
            for name, value in recorded.headers
            if value != BLANK and (name != "content-length" or exchange.request.method == "HEAD")
        ]
        has_body = exchange.request.method != "HEAD" and recorded.status not in _BODILESS_STATUSES
        was_sized = header(recorded.headers, "content-length") is not None
        if was_sized and has_body and whole_reply is not None and not _is_broken(exchange):
            headers.append(("content-length", str(sum(len(frame.data) for frame in whole_reply))))
        return Head(recorded.at_ms, recorded.status, headers, "cassette", exchange.seq)

    async def _until(self, call: Call, at_ms: float) -> None:
        if self._pace:
            await asyncio.sleep((at_ms * self._pace - call.elapsed_ms()) / 1000)


def _is_broken(exchange: Exchange) -> bool:
    return exchange.ending is not None and exchange.ending.how == "broken"


def _ending(exchange: Exchange) -> Ending | None:
    """How to end the reply; None if it was still going when the recording left it."""
    ending = exchange.ending
    if ending and ending.how != "abandoned":
        return ending
    # Clients often hang up on the last event, before the stream itself has ended.
    if not outcome.is_complete(exchange):
        return None
    return Ending(ending.at_ms if ending else exchange.frames[-1].at_ms)


def _wrong_answer(exchange: Exchange, call: Call) -> list[Frame]:
    text = "playhead: miss: the client did not answer the server as it did in the recording"
    around = b"%s\n" if exchange.request.method == STDIO else b"event: message\ndata: %s\n\n"
    errors = (
        mcp.error_response(each["id"], JSON_RPC_CODE, text)
        for each in mcp.requests_in(call.request.body)
    )
    return [Frame(call.elapsed_ms(), around % jsonvalue.dump(error)) for error in errors]
