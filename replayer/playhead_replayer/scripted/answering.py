"""Spells a turn for the request that it answers, and sends it."""

import base64

from playhead_core import jsonvalue
from playhead_core.exchange import (
    SWITCHING_PROTOCOLS,
    WEBSOCKET,
    Ending,
    Frame,
    Head,
    Request,
    SourceName,
)
from playhead_core.protocols.dialects import Dialect
from playhead_core.protocols.dialects.base import bare_url
from playhead_core.protocols.dialects.shapes import mapping
from playhead_core.source import Call, Reply
from playhead_core.streams import framing
from playhead_core.streams.framing.event_stream import event_message
from playhead_replayer import scripted
from playhead_replayer.scripted.spelling import Spelled, Turn, data_events


def spell(turn: Turn, dialect: Dialect, request: Request, number: int) -> Spelled | None:
    """None for a dialect that is not spelled here."""
    body, path = mapping(request.body), bare_url(request.url)
    match dialect.name:
        case "openai-responses" if request.method == WEBSOCKET:
            return data_events(scripted.response_events(turn, body, number))
        case "openai-responses":
            return scripted.openai_responses(turn, body, number)
        case "bedrock-converse":
            return scripted.bedrock_converse(turn, body, number, streamed=path.endswith("-stream"))
        case "gemini":
            model, streamed = dialect.requested_model(request) or "", ":stream" in path
            return scripted.gemini(turn, body, number, model=model, streamed=streamed)
        case "openai-chat":
            speller = scripted.openai_chat
        case "anthropic-messages":
            speller = scripted.anthropic_messages
        case _:
            return None
    body = body | {"model": dialect.requested_model(request)}
    if path.endswith("/invoke-with-response-stream"):
        return _as_bedrock_chunks(speller(turn, body | {"stream": True}, number))
    return speller(turn, body, number)


async def send(spelled: Spelled, call: Call, reply: Reply, source: SourceName) -> None:
    now = call.elapsed_ms()
    if call.request.method == WEBSOCKET:
        await reply.start(Head(now, SWITCHING_PROTOCOLS, source=source))
    else:
        await reply.start(Head(now, 200, [("content-type", spelled.content_type)], source))
    await reply.finish(Ending(now), [Frame(now, data) for data in spelled.frames])


def _as_bedrock_chunks(stream: Spelled) -> Spelled:
    events = framing.events(b"".join(stream.frames), framing.SSE)
    chunks = ({"bytes": base64.b64encode(each.data).decode()} for each in events if each.json)
    frames = [event_message("chunk", jsonvalue.dump(chunk)) for chunk in chunks]
    return Spelled("application/vnd.amazon.eventstream", frames)
