"""What crossed the MCP wire in a run: which servers, what they offered, and the calls to them."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from playhead_core import jsonvalue, mcp, outcome
from playhead_core.dialects.neutral import OfferedTool, ToolResult
from playhead_core.dialects.shapes import content_text, mapping, objects, string
from playhead_core.errors import LimitError
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import JsonObject, dig

_SERVER_INFO = "io.modelcontextprotocol/serverInfo"
# Where agents put the id that the model gave a call.
_USE_ID_KEYS = ("claudecode/toolUseId", "callId")

type _Call = tuple[Exchange, JsonObject, JsonObject | None]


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


def read_wire(exchanges: Sequence[Exchange]) -> Wire:
    exchanges = [exchange for exchange in exchanges if exchange.channel == "mcp"]
    calls = list(_calls(exchanges))
    wire = Wire(_server_names(exchanges, calls))
    awaiting_input: dict[bytes, tuple[WireCall, Exchange]] = {}
    for exchange, request, response in calls:
        server, params = wire.servers[exchange.seq], mapping(request.get("params"))
        if request["method"] == "tools/list" and dig(response, "result"):
            listed = map(_offered, objects(dig(response, "result", "tools")))
            wire.listed.setdefault(server, {}).update((tool.name, tool) for tool in listed)
        if request["method"] != mcp.TOOL_CALL:
            continue
        call, first = _new_call(exchange.seq, server, params), exchange
        key = jsonvalue.dump([server, call.tool, call.arguments], sort_keys=True)
        if key in awaiting_input and params.keys() & {"inputResponses", "requestState"}:
            call, first = awaiting_input.pop(key)
        else:
            wire.calls.append(call)
        if dig(response, "result", "resultType") == "input_required":
            awaiting_input[key] = call, first
            continue
        call.result = _result(exchange, response)
        # A request that was merely accepted says nothing of how long its answer took.
        if call.result and exchange.ending and exchange.frames and exchange.status != 202:
            call.duration_ms = exchange.at_ms - first.at_ms + exchange.ending.at_ms
    return wire


def _calls(exchanges: Sequence[Exchange]) -> Iterator[_Call]:
    # HTTP+SSE, and a resumed stream, deliver responses on a GET.
    elsewhere: dict[tuple[str, str], deque[JsonObject]] = defaultdict(deque)
    for exchange in exchanges:
        if exchange.request.method == "GET":
            for response in filter(mcp.is_response, _messages(exchange)):
                elsewhere[_host(exchange), repr(response.get("id"))].append(response)
    for exchange in exchanges:
        try:
            pairs = mcp.calls(exchange)
        except LimitError:
            pairs = [(request, None) for request in mcp.requests_in(exchange.request.body)]
        for request, own in pairs:
            late = None if own else elsewhere.get((_host(exchange), repr(request["id"])))
            yield exchange, request, late.popleft() if late else own


def _messages(exchange: Exchange) -> list[JsonObject]:
    try:
        return mcp.server_messages(exchange)
    except LimitError:
        return []


def _server_names(exchanges: Sequence[Exchange], calls: Sequence[_Call]) -> dict[int, str]:
    announced: dict[str, str] = {}
    for exchange, _, response in calls:
        info = dig(response, "result", "serverInfo") or dig(
            response, "result", "_meta", _SERVER_INFO
        )
        if name := string(dig(info, "name")):
            announced.setdefault(_endpoint(exchange), name)
    return {
        each.seq: each.request.stdio_server or announced.get(_endpoint(each)) or _host(each)
        for each in exchanges
    }


def _endpoint(exchange: Exchange) -> str:
    return exchange.request.url.partition("?")[0].rstrip("/")


def _host(exchange: Exchange) -> str:
    return _endpoint(exchange).split("://", 1)[-1].partition("/")[0]


def _offered(tool: JsonObject) -> OfferedTool:
    name = string(tool.get("name")) or ""
    return OfferedTool(name, string(tool.get("description")), tool.get("inputSchema"))


def _new_call(seq: int, server: str, params: JsonObject) -> WireCall:
    use_ids = (string(dig(params, "_meta", key)) for key in _USE_ID_KEYS)
    arguments = {} if params.get("arguments") is None else params["arguments"]
    tool = string(params.get("name")) or ""
    return WireCall(seq, server, tool, arguments, next(filter(None, use_ids), None))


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
