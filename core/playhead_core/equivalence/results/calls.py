"""Finds tools' results in a model request of any dialect, and the call that each one answers."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.equivalence.results.commands import command_in
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import Json, JsonObject, JsonPath, dig, mapping, objects, string
from playhead_core.protocols import dialects, mcp, own_tools
from playhead_core.protocols.dialects.neutral import Message, ToolUse

# The fields of a result's object: those that name its call, hold its content, and flag an error.
CALL_ID_KEYS = ("tool_call_id", "tool_use_id", "toolUseId", "call_id")
CONTENT_KEYS = ("content", "output", "response", "result", "parts")
STATUS_KEYS = ("is_error", "status")

# With the indexes left out.
_MESSAGE_OR_PART = re.compile(
    r"body\.(?:item|(?:request\.)?(?:messages|input|contents))"
    r"(?:\.tool_calls|\.content(?:\.tool(?:Use|Result))?|\.parts\.function_?(?i:call|response))?"
)
_ERROR_STATUSES = ("error", "failed")


class Invocation(NamedTuple):
    """A tool call, as far as the rules need to know it."""

    tool: str
    # As JSON text.
    arguments: str = ""
    # For a shell tool.
    command: str | None = None
    # False for a tool whose result is recorded, and so cannot vary.
    really_runs: bool = True

    @classmethod
    def of(cls, tool: str, arguments: Json, *, really_runs: bool = True) -> "Invocation":
        return cls(tool, jsonvalue.dump(arguments).decode(), command_in(arguments), really_runs)


def is_among(tool: str, names: Iterable[str]) -> bool:
    """Tell whether a tool has one of these names or globs, with or without a server's prefix."""
    return any(fnmatchcase(tool, name) or fnmatchcase(tool, f"*__{name}") for name in names)


def is_result(value: JsonObject, key: str | int) -> bool:
    """Tell whether the object under `key` has the form of a tool's result."""
    return (
        key in ("functionResponse", "function_response")
        or value.get("role") in ("tool", "function")
        or (any(map(value.get, CALL_ID_KEYS)) and any(map(value.__contains__, CONTENT_KEYS)))
    )


def is_flagged_as_error(result: JsonObject) -> bool:
    return result.get("is_error") is True or result.get("status") in _ERROR_STATUSES


def is_message_or_part(path: JsonPath) -> bool:
    """Tell whether a path in a request leads to a message, or to a call or result in one."""
    keys = ".".join(step for step in path if isinstance(step, str))
    return _MESSAGE_OR_PART.fullmatch(keys) is not None


def is_call_id(key: str | int, parent: Json) -> bool:
    is_named = key == "id" and ("function" in parent or "name" in parent)
    return is_named or key in CALL_ID_KEYS


class RecordedCalls:
    """Looks up the tool calls of a recorded run. Replies are decoded only if a request needs it."""

    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges = exchanges

    def read(self, seq: int, message: JsonObject) -> Message:
        """Decode a message of the recorded request `seq`."""
        dialect = dialects.recognise(self._exchanges[seq].request)
        return dialect.read_message(message) if dialect else Message("")

    def answered_by(self, seq: int, history: Sequence[Json], result: JsonObject) -> Invocation:
        """Return the call that `result` answers. The last message of `history` holds the result."""
        call_id = next(filter(None, (string(result.get(key)) for key in (*CALL_ID_KEYS, "id"))), "")
        name = string(result.get("name")) or string(result.get("tool_name"))
        use = self._in_history(seq, history, result, call_id) or self._in_replies.get(call_id)
        if use is None:
            use = ToolUse(call_id, name or "a tool", {})
        really_runs = not (use.hosted or self._went_to_a_server(use, seq))
        return Invocation.of(use.name, use.arguments, really_runs=really_runs)

    def _in_history(
        self, seq: int, history: Sequence[Json], result: JsonObject, call_id: str
    ) -> ToolUse | None:
        # With no id, a turn's results come in the order of its calls.
        parts = [[*part.values()] for part in objects(dig(history[-1], "parts"))]
        holding = (at for at, values in enumerate(parts) if any(each is result for each in values))
        position = next(holding, 0)
        for earlier in reversed(history[:-1]):
            message = self.read(seq, mapping(earlier))
            uses = message.tool_uses
            if call_id and (use := next((use for use in uses if use.id == call_id), None)):
                return use
            if uses and not call_id:
                return uses[min(position, len(uses) - 1)]
            position += len(message.tool_results)
        return None

    @cached_property
    def _in_replies(self) -> dict[str, ToolUse]:
        """Return the replies' tool calls by id, for requests that do not resend their history."""
        return {
            use.id: use
            for exchange in self._exchanges
            if (dialect := dialects.recognise(exchange.request))
            for use in dialects.read_reply(dialect, exchange).message.tool_uses
            if use.id
        }

    def _went_to_a_server(self, use: ToolUse, before_seq: int) -> bool:
        asked = mapping(use.arguments)
        return any(
            seq < before_seq
            and all(str(asked[key]) == str(sent[key]) for key in asked.keys() & sent)
            for name, calls in self._mcp_calls.items()
            if _letters(use.name).endswith(name)
            for seq, sent in calls
        )

    @cached_property
    def _mcp_calls(self) -> dict[str, list[tuple[int, JsonObject]]]:
        """Return the `seq` and arguments of each MCP call, by the letters of its tool's name."""
        calls: dict[str, list[tuple[int, JsonObject]]] = {}
        for exchange in self._exchanges:
            is_call = exchange.traits.is_mcp and mcp.method_of(exchange.request) == mcp.TOOL_CALL
            # An agent wraps a command's output in noise of its own, such as a task's id.
            is_call = is_call and not own_tools.is_command(exchange)
            if is_call and not own_tools.why_left_to_run(exchange):
                params = mapping(dig(exchange.request.body, "params"))
                sent = exchange.seq, mapping(params.get("arguments"))
                calls.setdefault(_letters(str(params.get("name"))), []).append(sent)
        return calls


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
