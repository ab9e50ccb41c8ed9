"""Lists a run's tool calls, each once, whether seen in a model's reply, on MCP, or both."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from playhead_analysis.calls.mcp_wire import Wire, WireCall, read_wire
from playhead_analysis.calls.tool_names import AgentsNames, Fit, ToolNames
from playhead_analysis.calls.tool_requests import ToolRequest, tool_requests
from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.equivalence.results.calls import Invocation
from playhead_core.equivalence.results.failures import Basis, FailureReader
from playhead_core.exchange import OWN_TOOLS
from playhead_core.jsonvalue import Json, JsonObject, mapping
from playhead_core.protocols.dialects import DecodedCall, model_calls
from playhead_core.protocols.dialects.neutral import ToolResult, ToolUse
from playhead_core.run_info import RunHeader

type ToolKind = Literal["function", "mcp", "hosted", "skill", "subagent"]
type ToolOutcome = Literal["ok", "error", "unanswered"]


class ToolCall(Struct, kw_only=True):
    """A row of the `tool_calls` table, where each field is described."""

    position: int = 0
    model_seq: int | None = None
    mcp_seq: int | None = None
    kind: ToolKind
    server: str | None
    tool: str
    requested_as: str | None = None
    arguments: Json
    result: str | None
    outcome: ToolOutcome
    duration_ms: float | None = None
    outcome_basis: Basis | None = None
    namespace: str | None = None

    @property
    def seq(self) -> int:
        """Return the `seq` of the exchange in which the call was first seen."""
        return (self.mcp_seq or 0) if self.model_seq is None else self.model_seq


def tool_calls(cassette: Cassette) -> list[ToolCall]:
    exchanges = cassette.exchanges
    return merge(model_calls(exchanges), read_wire(cassette), cassette.header)


def merge(
    calls: Sequence[DecodedCall],
    wire: Wire,
    header: RunHeader,
    noise: Mapping[str, JsonObject] | None = None,
) -> list[ToolCall]:
    """Combine the models' tool requests and the MCP calls into one list, in the order asked."""
    listed = [(server, tool) for server, tools in wire.listed.items() for tool in tools]
    names = ToolNames([*listed, *((call.server, call.tool) for call in wire.calls)])
    own_names = AgentsNames(header.setup.agent)
    requests = tool_requests(calls)
    carried_out = _pair(requests, wire.calls, names)
    rows = [
        _from_wire(wire.calls[carried_out[request]], request, own_names, header)
        if request in carried_out
        else _from_model(request, names, own_names)
        for request in requests
    ]
    paired = set(carried_out.values())
    rows += [
        _from_wire(call, None, own_names, header)
        for at, call in enumerate(wire.calls)
        if at not in paired
    ]
    rows.sort(key=lambda row: row.seq)
    failures = FailureReader({**header.setup.noise, **(noise or {})})
    for position, row in enumerate(rows):
        row.position = position
        _read_outcome(row, failures)
    return rows


def _pair(
    requests: Sequence[ToolRequest], calls: Sequence[WireCall], names: ToolNames
) -> dict[ToolRequest, int]:
    """Map each request that was carried out over MCP to its call's index, best matches first."""
    scored = [
        (score, request, at)
        for request, at in _overlapping(requests, calls)
        if (score := _score(request, calls[at], names))
    ]
    # The sort is stable, so identical calls pair up in their order.
    scored.sort(key=lambda each: each[0], reverse=True)
    pairs: dict[ToolRequest, int] = {}
    taken: set[int] = set()
    for _, request, at in scored:
        if request not in pairs and at not in taken:
            pairs[request] = at
            taken.add(at)
    return pairs


def _overlapping(
    requests: Sequence[ToolRequest], calls: Sequence[WireCall]
) -> Iterator[tuple[ToolRequest, int]]:
    """Yield each request with the MCP calls made after it and before its result was reported."""
    upcoming = [request for request in reversed(requests) if not request.use.hosted]
    waiting: list[ToolRequest] = []
    for at, call in enumerate(calls):
        while upcoming and upcoming[-1].seq < call.seq:
            waiting.append(upcoming.pop())
        waiting = [each for each in waiting if _may_begin_at(each, call.seq)]
        yield from ((request, at) for request in waiting)


def _may_begin_at(request: ToolRequest, seq: int) -> bool:
    if (request.reported_seq or seq) >= seq:
        return True
    # A command in the background is reported as it is started, which races with its own call.
    arguments = mapping(request.use.arguments)
    return any(key.endswith("background") and arguments[key] is True for key in arguments)


def _score(request: ToolRequest, call: WireCall, names: ToolNames) -> tuple[float, ...] | None:
    use = request.use
    same_id = call.use_id is not None and call.use_id == use.id
    fit = names.candidates(use.name).get((call.server, call.tool), Fit.NONE)
    if not same_id and fit is Fit.NONE:
        return None
    likeness = _likeness(use.arguments, call.arguments)
    if not same_id and fit is Fit.LOOSE and not likeness:
        return None
    # A request whose result never came back may be of a reply that the agent threw away.
    return same_id, likeness, fit, request.result is not None


def _likeness(asked: Json, sent: Json) -> float:
    """Score from 0 to 1 how alike two sets of arguments are, since agents alter them in transit."""
    if asked == sent:
        return 1
    asked, sent = mapping(asked), mapping(sent)
    shared = [key for key in asked if key in sent]
    agreeing = sum(asked[key] == sent[key] or str(asked[key]) == str(sent[key]) for key in shared)
    if shared and not agreeing:
        return 0
    if not shared and asked and sent:
        return 0
    return (agreeing + 1) / (len(asked.keys() | sent.keys()) + 2)


def _from_wire(
    call: WireCall, request: ToolRequest | None, own_names: AgentsNames, header: RunHeader
) -> ToolCall:
    use = ToolUse(None, call.tool, call.arguments)
    kind, server, tool = _own(use, own_names) if call.is_own else ("mcp", call.server, call.tool)
    # In a trace, a time of 0 is unknown.
    is_timed = header.timed and (call.duration_ms or not header.trace)
    return ToolCall(
        model_seq=request.seq if request else None,
        mcp_seq=call.seq,
        kind=kind,
        server=server,
        tool=tool,
        requested_as=request.use.name if request else None,
        namespace=request.use.namespace if request else None,
        arguments=call.arguments,
        result=call.result.text if call.result and not call.lacks_text else None,
        outcome=_outcome(call.result),
        outcome_basis=_basis(call.result),
        duration_ms=call.duration_ms if is_timed else None,
    )


def _from_model(request: ToolRequest, names: ToolNames, own_names: AgentsNames) -> ToolCall:
    kind, server, tool = _identify(request.use, names, own_names)
    return ToolCall(
        model_seq=request.seq,
        kind=kind,
        server=server,
        tool=tool,
        requested_as=request.use.name,
        namespace=request.use.namespace,
        arguments=request.use.arguments,
        result=request.result.text if request.result else None,
        outcome=_outcome(request.result),
        outcome_basis=_basis(request.result),
    )


def _identify(
    use: ToolUse, names: ToolNames, own_names: AgentsNames
) -> tuple[ToolKind, str | None, str]:
    if use.hosted:
        return "hosted", use.server, use.name
    # A server's tool, though this call to it was refused or never made.
    known = [key for key, fit in names.candidates(use.name).items() if fit > Fit.LOOSE]
    if known:
        server, tool = known[0]
        if server == OWN_TOOLS:
            return _own(replace(use, name=tool), own_names)
        return "mcp", server if len(known) == 1 else None, tool
    return _own(use, own_names)


def _own(use: ToolUse, own_names: AgentsNames) -> tuple[ToolKind, str | None, str]:
    """Identify a tool by its agent's name for it."""
    if named := own_names.mcp_tool(use.name):
        return "mcp", *named
    return own_names.kind_of(use) or "function", None, use.name


def _outcome(result: ToolResult | None) -> ToolOutcome:
    if result is None:
        return "unanswered"
    return "error" if result.is_error else "ok"


def _basis(result: ToolResult | None) -> Basis | None:
    if result is None:
        return None
    return "reported" if result.is_error or result.has_status else "assumed"


def _read_outcome(row: ToolCall, failures: FailureReader) -> None:
    """Look in the result for a failure that no flag has marked."""
    if row.outcome == "ok":
        result = ToolResult(None, row.result or "", has_status=row.outcome_basis == "reported")
        # A provider flags its own tools' failures, and a sub-agent's report is prose.
        by_shape = row.kind not in ("hosted", "subagent") or not result.has_status
        call = Invocation.of(row.tool, row.arguments)
        failed, row.outcome_basis = failures.read(call, result, by_shape=by_shape)
        row.outcome = "error" if failed else "ok"


def repeated_positions(calls: Iterable[ToolCall]) -> set[int]:
    first: dict[bytes, int] = {}
    return {
        call.position
        for call in calls
        # A trace may leave the arguments out.
        if call.arguments is not None
        and first.setdefault(_identity(call), call.position) != call.position
    }


def _identity(call: ToolCall) -> bytes:
    return jsonvalue.dump(
        [call.server, call.namespace, call.tool, _normal(call.arguments)], sort_keys=True
    )


def _normal(value: Json) -> Json:
    """Normalise arguments for comparison: drop null fields, and turn 1.0 into 1."""
    match value:
        case dict():
            return {key: _normal(item) for key, item in value.items() if item is not None}
        case list():
            return [_normal(item) for item in value]
        case float() if value.is_integer():
            return int(value)
    return value
