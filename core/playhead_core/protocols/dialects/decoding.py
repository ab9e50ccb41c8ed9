"""Reads an exchange's request and reply in a given dialect."""

import codecs
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct

from playhead_core import jsonvalue
from playhead_core.errors import LimitError
from playhead_core.exchange import Exchange, Request, header
from playhead_core.history_cache import shared_length
from playhead_core.jsonvalue import JsonObject, dig, mapping, string
from playhead_core.protocols.dialects.base import Dialect
from playhead_core.protocols.dialects.neutral import Message, ModelReply, OfferedTool, Prompt
from playhead_core.protocols.dialects.shapes import error_text
from playhead_core.streams import deltas, framing
from playhead_core.streams.framing import Event

# How every dialect's word for a call to the agent's tool ends, and Bedrock's wrapping in base64.
_TOOL_WORDS = (b'_call"', b'_calls"', b'_use"', b'Call"', b'Use"', b'"bytes"')


class DecodedCall(Struct):
    seq: int
    dialect: Dialect
    prompt: Prompt
    reply: ModelReply

    @property
    def model(self) -> str | None:
        return self.reply.model or self.prompt.model


def may_ask_for_tool(exchange: Exchange) -> bool:
    """Check cheaply whether a reply may call a tool. False means that it certainly does not."""
    return any(map(exchange.reply.__contains__, _TOOL_WORDS))


def read_reply(dialect: Dialect, exchange: Exchange) -> ModelReply:
    raw, refused = exchange.reply, (exchange.status or 0) >= 400
    try:
        kind = framing.sniff(raw)
        # Some servers wrap an error in an array, which is then no stream.
        if kind is framing.WHOLE or (kind is framing.ARRAY and (refused or not dialect.streams)):
            reply = _read_plain(dialect, raw)
        else:
            reply = _read_stream(dialect, list(_unwrapped(framing.events(raw, kind))))
    except LimitError as error:
        return ModelReply(error=f"the reply cannot be read: {error}", undecodable=True)
    reply.undecodable = reply.undecodable and bool(raw) and not (refused or reply.error)
    if reply.usage.input_tokens is None and exchange.head:
        # For some models, Bedrock counts tokens only in headers.
        reply.usage.input_tokens = _bedrock_count(exchange, "input")
        reply.usage.output_tokens = reply.usage.output_tokens or _bedrock_count(exchange, "output")
    return reply


def _read_plain(dialect: Dialect, raw: bytes) -> ModelReply:
    parsed = jsonvalue.parse_container(raw.removeprefix(codecs.BOM_UTF8))
    jsonvalue.check_depth(parsed)
    body = mapping(dig(parsed, 0) or parsed)
    reply = dialect.read_reply(body)
    reply.complete = parsed is not None and dialect.is_last(body)
    reply.undecodable = not dialect.is_reply(body)
    return reply


def _read_stream(dialect: Dialect, events: list[Event]) -> ModelReply:
    body, complete = dialect.assemble(events)
    jsonvalue.check_depth(body)
    reply = dialect.read_reply(body)
    reply.streamed, reply.complete = True, complete
    reply.error = reply.error or next(filter(None, map(_stream_error, events)), None)
    reply.undecodable = not any(dialect.is_reply(mapping(event.json)) for event in events)
    return reply


def _unwrapped(events: list[Event]) -> Iterator[Event]:
    for event in events:
        if event.name == deltas.WRAPPED:
            yield Event(event.raw, deltas.unwrapped(event))
        elif not event.data and event.raw.lstrip().startswith(b"{"):
            # Google breaks off a stream with bare JSON.
            yield Event(event.raw, event.raw)
        else:
            yield event


def _stream_error(event: Event) -> str | None:
    name = event.name or ""
    if name != "error" and not name.endswith("Exception"):
        return None
    said = string(dig(event.json, "message")) or error_text(dig(event.json, "error"))
    text = said or event.data.decode(errors="replace")
    return text if name == "error" and text else f"{name}: {text}".removesuffix(": ")


def _bedrock_count(exchange: Exchange, side: str) -> int | None:
    headers = exchange.head.headers if exchange.head else []
    value = header(headers, f"x-amzn-bedrock-{side}-token-count") or ""
    return int(value) if value.isdecimal() and len(value) < 12 else None


class PromptReader:
    """Reads one cassette's requests as prompts, and decodes a resent message only once."""

    def __init__(self, dialect: Dialect, items: Mapping[str, Message]) -> None:
        """`items` are those of earlier replies. A reference to one reads as the item itself."""
        self._dialect, self._items = dialect, items
        self._messages = _IdentityCache(self._read_message)
        self._tools: _IdentityCache[OfferedTool] = _IdentityCache(dialect.read_tool)
        self._systems: dict[str, Message] = {}
        noise = (path[0] for path in dialect.noise if len(path) == 1)
        self._not_parameters = {*dialect.content_fields, *noise}

    def read(self, request: Request) -> Prompt:
        dialect, body = self._dialect, mapping(request.body)
        messages = self._messages.read(dialect.messages_in(body))
        if system := dialect.system_prompt(body):
            messages.insert(0, self._systems.setdefault(system, Message("system", system)))
        parameters = {key: body[key] for key in body if key not in self._not_parameters}
        return Prompt(
            dialect.requested_model(request),
            messages,
            self._tools.read(dialect.tools_in(body)),
            parameters | dialect.parameters_within(body),
            dialect.continues(body),
        )

    def _read_message(self, message: JsonObject) -> Message:
        item = self._items.get(self._dialect.refers_to(message) or "")
        return item or self._dialect.read_message(message)


class _IdentityCache[T]:
    """Caches a reader's results by the identity of each object."""

    def __init__(self, reader: Callable[[JsonObject], T]) -> None:
        self._reader = reader
        self._results: dict[int, T] = {}
        # An id stands for an object only while that object lives.
        self._kept_alive: list[JsonObject] = []
        self._last: tuple[list[JsonObject], list[T]] = [], []

    def read(self, items: list[JsonObject]) -> list[T]:
        (earlier, read), results = self._last, self._results
        same = shared_length(earlier, items)
        read = read[:same] + [
            results.get(id(item)) or self._read_new(item) for item in items[same:]
        ]
        self._last = items, read
        return list(read)

    def _read_new(self, item: JsonObject) -> T:
        self._kept_alive.append(item)
        result = self._results[id(item)] = self._reader(item)
        return result
