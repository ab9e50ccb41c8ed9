"""A run as spans, under the names of OpenTelemetry's GenAI, MCP and HTTP conventions.

What those have no name for is under `playhead.`.
"""

from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec import Struct

from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.run import AnalysedRun, last_heard_ms
from playhead_core import jsonvalue
from playhead_core.errors import LimitError
from playhead_core.exchange import Exchange, header
from playhead_core.jsonvalue import JsonObject, dig
from playhead_core.protocols import mcp, outcome
from playhead_core.protocols.dialects import DecodedCall
from playhead_core.protocols.dialects.shapes import string

type _Attributes = dict[str, object]

# Where the conventions' name for a provider is not ours.
_PROVIDERS = {
    "aws": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google": "gcp.gen_ai",
    "mistral": "mistral_ai",
    "x-ai": "x_ai",
}
# By dialect, where it is not `chat`.
_OPERATIONS = {"embeddings": "embeddings", "gemini": "generate_content"}
# Each attribute under `gen_ai.request.`, and what the APIs call it.
_PARAMETERS = {
    "max_tokens": ("max_tokens", "max_completion_tokens", "max_output_tokens"),
    "temperature": ("temperature",),
    "top_p": ("top_p",),
    "seed": ("seed",),
}
_PROTOCOL_VERSION = "io.modelcontextprotocol/protocolVersion"
_OTHER_ERROR = "_OTHER"


class TraceSpan(Struct):
    name: str
    # Both from the start of the run.
    start_ms: float
    end_ms: float
    attributes: _Attributes
    error: str | None = None
    is_remote: bool = True


def spans_of(run: AnalysedRun) -> list[TraceSpan]:
    """The run's own span, and then one for each call in the order of their start."""
    on_wire: dict[int | None, list[ToolCall]] = defaultdict(list)
    for call in run.tool_calls:
        on_wire[call.mcp_seq].append(call)
    spans = [
        span
        for exchange in run.exchanges
        for span in _exchange_spans(run, exchange, on_wire[exchange.seq])
    ]
    spans += [_tool_span(run, call) for call in on_wire[None]]
    spans.sort(key=lambda span: span.start_ms)
    return [_run_span(run, max((span.end_ms for span in spans), default=0)), *spans]


def _run_span(run: AnalysedRun, last_ms: float) -> TraceSpan:
    run_header, footer = run.cassette.header, run.cassette.footer
    code = footer.exit_code if footer else None
    attributes: _Attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": run.name,
        "process.exit.code": code,
        "error.type": _OTHER_ERROR if code else None,
        "playhead.run_id": run.id,
        "playhead.mode": run_header.mode,
        "playhead.timed": run_header.timed,
        **{f"playhead.tag.{key}": value for key, value in run_header.tags.items()},
    }
    end_ms = max(last_ms, (footer and footer.duration_ms) or 0)
    error = f"the agent exited with {code}" if code else None
    return TraceSpan(f"invoke_agent {run.name}", 0, end_ms, attributes, error, is_remote=False)


def _exchange_spans(
    run: AnalysedRun, exchange: Exchange, tools: list[ToolCall]
) -> Iterator[TraceSpan]:
    request, status = exchange.request, exchange.status or 0
    failure = run.outcomes[exchange.seq].failure
    shared = _address(request.url) | {
        "error.type": str(status) if status >= 400 else _OTHER_ERROR if failure else None,
        "playhead.seq": exchange.seq,
        "playhead.source": run.source(exchange.seq),
    }

    def span(name: str, attributes: _Attributes, error: str | None = failure) -> TraceSpan:
        return TraceSpan(name, exchange.at_ms, _end_ms(exchange), shared | attributes, error)

    if call := run.model_calls.get(exchange.seq):
        operation = _OPERATIONS.get(call.dialect.name, "chat")
        attributes = {"gen_ai.operation.name": operation, **_model_attributes(run, call)}
        yield span(_named(operation, call.prompt.model or call.model), attributes)
    elif exchange.traits.is_mcp:
        for message, response in _mcp_calls(exchange):
            attributes = _mcp_attributes(run, exchange, message, response)
            tool = attributes.get("gen_ai.tool.name")
            if made := next((each for each in tools if each.tool == tool), None):
                tools.remove(made)
                attributes |= _tool_attributes(made)
            error = outcome.response_failure(response) if response else failure
            target = tool or attributes.get("gen_ai.prompt.name")
            yield span(_named(message["method"], target), attributes, error)
    else:
        http: _Attributes = {
            "http.request.method": request.method,
            "url.full": request.url,
            "http.response.status_code": exchange.status,
        }
        yield span(request.method, http)


def _model_attributes(run: AnalysedRun, call: DecodedCall) -> _Attributes:
    reply, usage, provider = call.reply, call.reply.usage, run.provider(call) or ""
    first_chunk_ms = run.first_byte_ms(run.exchanges[call.seq]) if reply.streamed else None
    parameters = {
        f"gen_ai.request.{attribute}": value
        for attribute, names in _PARAMETERS.items()
        for name in names
        if type(value := call.prompt.parameters.get(name)) in (int, float)
    }
    return parameters | {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider) or None,
        "gen_ai.request.model": call.prompt.model,
        "gen_ai.request.stream": reply.streamed or None,
        "gen_ai.response.id": reply.id,
        "gen_ai.response.model": reply.model,
        "gen_ai.response.finish_reasons": [reply.finish_reason] if reply.finish_reason else None,
        "gen_ai.response.time_to_first_chunk": first_chunk_ms and first_chunk_ms / 1000,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
        "playhead.cost_usd": run.cost_usd(call),
    }


def _mcp_calls(exchange: Exchange) -> list[tuple[JsonObject, JsonObject | None]]:
    """The client's requests with their responses, and its notifications."""
    try:
        responses = {id(request): response for request, response in mcp.calls(exchange)}
    except LimitError:
        responses = {}
    messages = mcp.messages_in(exchange.request.body)
    return [(each, responses.get(id(each))) for each in messages if string(each.get("method"))]


def _mcp_attributes(
    run: AnalysedRun, exchange: Exchange, message: JsonObject, response: JsonObject | None
) -> _Attributes:
    request, method = exchange.request, message["method"]
    headers = [*request.headers, *(exchange.head.headers if exchange.head else ())]
    name = string(dig(message, "params", "name"))
    attributes: _Attributes = {
        "mcp.method.name": method,
        "mcp.session.id": header(headers, "mcp-session-id"),
        "mcp.protocol.version": string(dig(response, "result", "protocolVersion"))
        or string(dig(message, "params", "_meta", _PROTOCOL_VERSION))
        or header(headers, "mcp-protocol-version"),
        "mcp.resource.uri": string(dig(message, "params", "uri")),
        "jsonrpc.request.id": None if message.get("id") is None else str(message["id"]),
        "network.transport": "pipe" if request.stdio_server else "tcp",
        "playhead.server": run.wire.servers.get(exchange.seq),
    }
    if method == mcp.TOOL_CALL:
        attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    elif method == "prompts/get":
        attributes["gen_ai.prompt.name"] = name
    if (code := dig(response, "error", "code")) is not None:
        attributes |= {"rpc.response.status_code": str(code), "error.type": str(code)}
    elif response:
        attributes["error.type"] = "tool_error" if outcome.response_failure(response) else None
    return attributes


def _tool_span(run: AnalysedRun, call: ToolCall) -> TraceSpan:
    """Of a tool that ran off the wire. Its time is unknown, so it is an instant."""
    at_ms, failed = _end_ms(run.exchanges[call.seq]), call.outcome == "error"
    attributes = _tool_attributes(call) | {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool,
        "gen_ai.tool.type": "extension" if call.kind == "hosted" else "function",
        "error.type": "tool_error" if failed else None,
    }
    error = (call.result or "the tool failed") if failed else None
    return TraceSpan(
        _named("execute_tool", call.tool), at_ms, at_ms, attributes, error, is_remote=False
    )


def _tool_attributes(call: ToolCall) -> _Attributes:
    return {
        "gen_ai.tool.call.arguments": jsonvalue.dump(call.arguments).decode(),
        "gen_ai.tool.call.result": call.result if call.outcome == "ok" else None,
        "playhead.outcome": call.outcome,
    }


def _address(url: str) -> _Attributes:
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        return {}
    return {"server.address": parts.hostname, "server.port": port}


def _named(operation: str, target: object) -> str:
    return f"{operation} {target}" if target else operation


def _end_ms(exchange: Exchange) -> float:
    return exchange.at_ms + last_heard_ms(exchange)
