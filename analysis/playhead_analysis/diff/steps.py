"""What a run did, as a list of steps: model calls, tool calls and other requests."""

import re
from collections.abc import Hashable
from urllib.parse import parse_qsl

from msgspec import Struct

from playhead_analysis.run import Run, method_of
from playhead_analysis.tool_calls import ToolCall
from playhead_core import jsonvalue, mcp
from playhead_core.dialects import ModelCall
from playhead_core.dialects.neutral import Message
from playhead_core.dialects.shapes import mapping
from playhead_core.exchange import Body, Exchange
from playhead_core.jsonvalue import Json

# A local server has another port in every run.
_LOOPBACK_PORT = re.compile(r"^(\w+://(?:localhost|127\.[\d.]+|\[::1\])):\d+")


class Step(Struct, eq=False):
    title: str
    seq: int
    subject: ModelCall | ToolCall | Exchange
    # What to know it by in the other run, from the surest sign to the weakest.
    signs: tuple[Hashable, Hashable, Hashable, Hashable]
    # What the agent sent; None for a model call.
    arguments: Json = None


def steps_of(run: Run) -> list[Step]:
    steps = [_model_step(call) for call in run.model_calls.values()]
    steps += [_tool_step(call) for call in run.tool_calls]
    steps += [_other_step(run, each) for each in run.exchanges if _is_other_step(run, each)]
    return sorted(steps, key=lambda step: step.seq)


def conversation(call: ModelCall) -> str:
    """Tells a run's conversations apart, by their first question."""
    return next((each.text for each in call.prompt.messages if each.role == "user"), "")


def body_value(body: Body) -> Json:
    return body.decode(errors="backslashreplace") if isinstance(body, bytes) else body


def _model_step(call: ModelCall) -> Step:
    last = call.prompt.messages[-1] if call.prompt.messages else Message("user")
    asked = (conversation(call), last.text, *(result.text for result in last.tool_results))
    chose = tuple(sorted(use.name for use in call.reply.message.tool_uses))
    failed = call.reply.error is not None
    signs = (("model", asked, chose, failed), ("model", asked), ("model", chose), "model")
    return Step(f"model {call.prompt.model or call.model or 'call'}", call.seq, call, signs)


def _tool_step(call: ToolCall) -> Step:
    tool, arguments = ("tool", call.tool), jsonvalue.dump(call.arguments, sort_keys=True)
    signs = ((tool, call.server, arguments), (tool, arguments), (tool, call.server), tool)
    title = f"tool {call.tool}" + (f" ({call.server})" if call.server else "")
    return Step(title, call.seq, call, signs, call.arguments)


def _is_other_step(run: Run, exchange: Exchange) -> bool:
    if exchange.seq in run.model_calls:
        return False
    if exchange.channel != "mcp":
        return True
    if mcp.method_of(exchange.request) == mcp.TOOL_CALL:
        return False
    return run.source(exchange.seq) == "miss" or not mcp.is_housekeeping(exchange.request)


def _other_step(run: Run, exchange: Exchange) -> Step:
    request = exchange.request
    if exchange.channel == "mcp":
        title = f"{method_of(exchange) or 'response'} ({run.wire.servers[exchange.seq]})"
        message = mapping(jsonvalue.dig(mcp.messages_in(request.body), 0))
        sent = mapping(message.get("params") or message.get("result") or message.get("error"))
        arguments = {key: value for key, value in sent.items() if key != "_meta"}
    else:
        url, _, query = _LOOPBACK_PORT.sub(r"\1", request.url).partition("?")
        title = f"{request.method} {url}"
        arguments = {"query": _query(query), "body": body_value(request.body)}
        arguments = {key: value for key, value in arguments.items() if value}
    exact = (title, jsonvalue.dump(arguments, sort_keys=True))
    return Step(title, exchange.seq, exchange, (exact, exact, title, title), arguments)


def _query(query: str) -> dict[str, Json]:
    values: dict[str, list[str]] = {}
    for name, value in parse_qsl(query, keep_blank_values=True):
        values.setdefault(name, []).append(value)
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}
