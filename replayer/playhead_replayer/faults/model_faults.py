"""Injects faults into calls to a model, in the form that its provider would give them."""

import itertools

from msgspec.structs import replace

from playhead_core import jsonvalue
from playhead_core.exchange import Ending, Exchange, Frame, Head
from playhead_core.jsonvalue import JsonObject, dig
from playhead_core.protocols import dialects, outcome
from playhead_core.protocols.dialects import Dialect
from playhead_core.protocols.own_tools import TIMED_OUT
from playhead_core.protocols.refusals import answer_at_once
from playhead_core.source import Call, Reply, Source
from playhead_core.streams import framing
from playhead_replayer.faults.fault import Fault
from playhead_replayer.faults.replies import FaultedReply, hang, unsized
from playhead_replayer.live.results import ObservedReply, fetch, uncompressed
from playhead_replayer.scripted.encoding import EncodedReply, Turn, encode_turn, plain, send

_TIMEOUT = (504, "timeout", "timeout_error", TIMED_OUT)
# The status, OpenAI's code, Anthropic's type, and the message.
_ERRORS = {
    "error": (400, "invalid_request", "invalid_request_error", "The request was refused."),
    "rate_limit": (429, "rate_limit_exceeded", "rate_limit_error", "Rate limit reached."),
    "server_error": (500, "server_error", "api_error", "The server had an error."),
    "timeout_before": _TIMEOUT,
    "timeout_after": _TIMEOUT,
}
_NEED_THE_ANSWER = ("timeout_after", "partial", "cut_stream")
# Clear of the numbers in a script's ids.
_FIRST_NUMBER = 1_000_001


class ModelFaults:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._numbers = itertools.count(_FIRST_NUMBER)
        self._latest: Turn | None = None

    def remembering(self, call: Call, reply: Reply) -> Reply:
        """Wrap a reply to keep its answer, which a later `stale` fault repeats."""
        return ObservedReply(call, reply, self._remember)

    async def inject(
        self, fault: Fault, call: Call, reply: FaultedReply, recorded: Exchange | None
    ) -> None:
        """Send the faulty reply. `recorded` is the cassette's answer, which stays for the retry."""
        dialect, answer = dialects.recognise(call.request), recorded
        assert dialect
        if fault.kind in _NEED_THE_ANSWER and fault.result is None:
            answer = answer or await fetch(self._source, uncompressed(call))
            if outcome.failure(answer):
                await _relay(answer, reply)
                return
        if fault.kind in _ERRORS:
            reply.fire()
            await (hang() if fault.hang else _fail(fault, dialect, call, reply))
        elif fault.kind == "cut_stream" and answer:
            reply.fire()
            await _relay(_cut(answer), reply)
        elif encoded := self._replacement(fault, dialect, call, answer):
            reply.fire()
            await send(encoded, call, reply, "fault")
        elif answer and not recorded:
            await _relay(answer, reply)
        else:
            await self._source.answer(call, reply)

    def _remember(self, exchange: Exchange) -> None:
        if not outcome.failure(exchange):
            self._latest = _turn_in(exchange)

    def _replacement(
        self, fault: Fault, dialect: Dialect, call: Call, answer: Exchange | None
    ) -> EncodedReply | None:
        given = None if fault.result is None else jsonvalue.as_text(fault.result)
        turn: Turn | None = Turn()
        if fault.kind == "stale":
            turn = self._latest if given is None else Turn(given)
        elif fault.kind == "partial":
            whole = _turn_in(answer).text if answer else ""
            turn = Turn(whole[: len(whole) // 2] if given is None else given, is_cut_short=True)
        encoded = encode_turn(turn, dialect, call.request, next(self._numbers)) if turn else None
        if fault.kind == "malformed":
            return _garbled(encoded or plain({"model": ""}), given)
        return encoded


async def _relay(answer: Exchange, reply: Reply) -> None:
    await reply.start(unsized(answer.head or Head(0)))
    await reply.finish(answer.ending or Ending(0, "broken"), answer.frames)


async def _fail(fault: Fault, dialect: Dialect, call: Call, reply: Reply) -> None:
    status, code, kind, message = _ERRORS[fault.kind]
    body: JsonObject = dialect.error_body(status, code, fault.message or message)
    if dig(body, "error", "type"):
        is_anthropics = dialect.name == "anthropic-messages"
        body["error"]["type"] = kind if is_anthropics or status < 500 else "server_error"
    await answer_at_once(call, reply, "fault", status, body)


def _turn_in(exchange: Exchange) -> Turn:
    dialect = dialects.recognise(exchange.request)
    assert dialect
    said = dialects.read_reply(dialect, exchange).message
    return Turn(said.text, [(use.name, use.arguments) for use in said.tool_uses if not use.hosted])


def _cut(answer: Exchange) -> Exchange:
    """Break a reply off after half of its events, or half of its bytes if it has only one."""
    whole = answer.reply
    events = [event.raw for event in framing.events(whole)]
    half = b"".join(events[: len(events) // 2]) or whole[: len(whole) // 2]
    at_ms = answer.frames[len(answer.frames) // 2].at_ms if answer.frames else 0
    ending = Ending(at_ms, "broken", "the connection was lost")
    return replace(answer, frames=[Frame(at_ms, half)], ending=ending)


def _garbled(encoded: EncodedReply, given: str | None) -> EncodedReply:
    """Make the first event invalid JSON. The framing stays, so that the client parses it."""
    kind = framing.sniff(encoded.frames[0])
    first = kind.read(encoded.frames[0])
    data = first.data[: len(first.data) // 2] if given is None else given.encode()
    return EncodedReply(
        encoded.content_type, [kind.with_data(first, data).raw, *encoded.frames[1:]]
    )
