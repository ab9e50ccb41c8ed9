"""What crossed the MCP wire in a run: which servers, what they offered, and the calls to them."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from playhead_analysis.calls.mcp_operations import Operation, host_of, operations
from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import JsonObject, dig
from playhead_core.protocols import mcp, outcome
from playhead_core.protocols.dialects.base import bare_url
from playhead_core.protocols.dialects.neutral import OfferedTool, ToolResult
from playhead_core.protocols.dialects.shapes import content_text, mapping, objects, string

# Where agents put the id that the model gave a call.
_USE_ID_KEYS = ("claudecode/toolUseId", "callId")


class WireCall(Struct):
    """One `tools/call`, with any rounds that supplied the input it asked for."""

    seq: int
    server: str
    tool: str
    arguments: jsonvalue.Json
    use_id: str | None
    result: ToolResult | None = None
    duration_ms: float | None = None


class Wire(Struct):
    # The server of each MCP exchange, by `seq`.
    servers: dict[int, str] = field(default_factory=dict)
    # The tools of each server that was asked for them, by name.
    listed: dict[str, dict[str, OfferedTool]] = field(default_factory=dict)
    calls: list[WireCall] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)


def read_wire(cassette: Cassette) -> Wire:
    exchanges = [exchange for exchange in cassette.exchanges if exchange.traits.is_mcp]
    found = operations(exchanges)
    servers = _server_names(exchanges, found, cassette.header.setup.mcp_urls)
    wire = Wire(servers, operations=found)
    for operation in found:
        server, response = servers[operation.first.seq], operation.response
        if operation.method == "tools/list" and dig(response, "result"):
            listed = map(_offered, objects(dig(response, "result", "tools")))
            wire.listed.setdefault(server, {}).update((tool.name, tool) for tool in listed)
        elif operation.method == mcp.TOOL_CALL:
            wire.calls.append(_call(operation, server))
    return wire


def _server_names(
    exchanges: Sequence[Exchange], found: Sequence[Operation], declared: Mapping[str, str]
) -> dict[int, str]:
    names = {bare_url(url): name for name, url in declared.items()}
    for operation in found:
        if announced := mcp.announced_name(operation.response):
            names.setdefault(bare_url(operation.first.request.url), announced)
    return {
        each.seq: each.request.stdio_server
        or names.get(bare_url(each.request.url))
        or host_of(each)
        for each in exchanges
    }


def _offered(tool: JsonObject) -> OfferedTool:
    name = string(tool.get("name")) or ""
    return OfferedTool(name, string(tool.get("description")), tool.get("inputSchema"))


def _call(operation: Operation, server: str) -> WireCall:
    params, first, last = operation.params, operation.first, operation.last
    use_ids = (string(dig(params, "_meta", key)) for key in _USE_ID_KEYS)
    arguments = {} if params.get("arguments") is None else params["arguments"]
    tool = string(params.get("name")) or ""
    call = WireCall(first.seq, server, tool, arguments, next(filter(None, use_ids), None))
    call.result = _result(last, operation.response)
    # A request that was merely accepted says nothing of how long its answer took.
    was_answered_here = last.status != 202 or b'"jsonrpc"' in last.reply
    if call.result and last.ending and last.frames and was_answered_here:
        call.duration_ms = last.at_ms - first.at_ms + last.ending.at_ms
    return call


def _result(exchange: Exchange, response: JsonObject | None) -> ToolResult | None:
    failure = outcome.response_failure(response) if response else outcome.failure(exchange)
    if failure:
        return ToolResult(None, failure, is_error=True)
    if response is None:
        return None
    result = mapping(response.get("result"))
    text = content_text(result.get("content"))
    if not text and (structured := result.get("structuredContent")) is not None:
        text = jsonvalue.dump(structured).decode()
    return ToolResult(None, text)
