"""From exchanges to calls to a model."""

from collections.abc import Callable

from msgspec import Struct

from playhead_core import framing, jsonvalue
from playhead_core.dialects.base import Dialect
from playhead_core.dialects.neutral import Message, OfferedTool, Prompt, Reply
from playhead_core.dialects.shapes import mapping
from playhead_core.errors import LimitError
from playhead_core.exchange import Exchange, Request
from playhead_core.jsonvalue import JsonObject


class ModelCall(Struct):
    seq: int
    dialect: Dialect
    prompt: Prompt
    reply: Reply

    @property
    def model(self) -> str | None:
        return self.reply.model or self.prompt.model


def read_reply(dialect: Dialect, exchange: Exchange) -> Reply:
    raw = exchange.reply
    kind = framing.sniff(raw)
    try:
        # Some servers wrap an error in an array, which is then no stream.
        if kind is framing.WHOLE or (kind is framing.ARRAY and (exchange.status or 0) >= 400):
            parsed = jsonvalue.parse_container(raw)
            jsonvalue.check_depth(parsed)
            reply = dialect.read_reply(mapping(jsonvalue.dig(parsed, 0) or parsed))
            reply.complete = parsed is not None
        else:
            body, complete = dialect.assemble(framing.events(raw, kind))
            jsonvalue.check_depth(body)
            reply = dialect.read_reply(body)
            reply.streamed, reply.complete = True, complete
    except LimitError as error:
        return Reply(error=f"the reply cannot be read: {error}")
    return reply


class PromptReader:
    """Reads the requests of one cassette. What they share, their prompts share."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._messages = _Once(dialect.read_message)
        self._tools: _Once[OfferedTool] = _Once(dialect.read_tool)
        self._systems: dict[str, Message] = {}
        noise = (path[0] for path in dialect.noise if len(path) == 1)
        self._not_parameters = {*dialect.content_fields, *noise}

    def read(self, request: Request) -> Prompt:
        dialect, body = self._dialect, mapping(request.body)
        messages = self._messages.read(dialect.messages_in(body))
        if system := dialect.system_prompt(body):
            messages.insert(0, self._systems.setdefault(system, Message("system", system)))
        return Prompt(
            dialect.requested_model(request),
            messages,
            self._tools.read(dialect.tools_in(body)),
            {key: value for key, value in body.items() if key not in self._not_parameters},
        )


class _Once[T]:
    """A reader that remembers objects by identity."""

    def __init__(self, reader: Callable[[JsonObject], T]) -> None:
        self._reader = reader
        self._results: dict[int, T] = {}
        # An id stands for an object only while that object lives.
        self._kept_alive: list[JsonObject] = []

    def read(self, items: list[JsonObject]) -> list[T]:
        results = self._results
        return [results.get(id(item)) or self._read_new(item) for item in items]

    def _read_new(self, item: JsonObject) -> T:
        self._kept_alive.append(item)
        result = self._results[id(item)] = self._reader(item)
        return result
