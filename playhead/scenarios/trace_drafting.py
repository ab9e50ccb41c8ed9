"""Drafts mocks of a trace's tools, which it shows only as a model saw them."""

from collections import defaultdict

from playhead.mcp_testing import mock_drafting
from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.run import AnalysedRun
from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.exchange import OWN_TOOLS, Ending, Exchange, Frame, Head, Request
from playhead_core.jsonvalue import JsonObject, mapping
from playhead_core.protocols import mcp
from playhead_core.run_info import RunHeader

# A method, its parameters and its result.
type _Call = tuple[str, JsonObject, JsonObject]


def mock_of(run: AnalysedRun, call: ToolCall) -> str | None:
    """Return the name of the mock that can answer a call, or None if the trace lacks too much."""
    if call.result is None or not isinstance(call.arguments, dict):
        return None
    return call.server if call.kind == "mcp" else _own(run) if call.kind == "function" else None


def _own(run: AnalysedRun) -> str | None:
    # A coding agent's own tools are left to run, since they work on the scenario's files.
    return None if run.cassette.header.setup.agent else OWN_TOOLS


def draft_mocks(run: AnalysedRun) -> dict[str, str]:
    """Return a mock's text for each MCP server, and one for the agent's own tools."""
    calls: dict[str, list[_Call]] = defaultdict(list)
    listed: dict[str, dict[str, JsonObject]] = defaultdict(dict)
    for call in run.tool_calls:
        if server := mock_of(run, call):
            result = {"content": [{"type": "text", "text": call.result}]}
            params = {"name": call.tool, "arguments": call.arguments}
            calls[server].append(
                (mcp.TOOL_CALL, params, result | {"isError": call.outcome == "error"})
            )
            listed[server][call.tool] = {"name": call.tool, "inputSchema": {"type": "object"}}
    for tool in run.parts.tools:
        server = tool.server if tool.server not in (None, OWN_TOOLS) else _own(run)
        # A provider's own tool has no schema of arguments.
        if server in calls and mapping(tool.schema).get("type") == "object":
            described = {"description": tool.description} if tool.description else {}
            listed[server][tool.tool] = {"name": tool.tool, **described, "inputSchema": tool.schema}
    return {
        server: _draft(
            run, server, [("tools/list", {}, {"tools": [*listed[server].values()]}), *made]
        )
        for server, made in calls.items()
    }


def _draft(run: AnalysedRun, server: str, calls: list[_Call]) -> str:
    """Draft a mock as of a server that was recorded in these calls."""
    exchanges = []
    for seq, (method, params, result) in enumerate(calls):
        envelope = {"jsonrpc": "2.0", "id": seq}
        request = Request.over_stdio(server, envelope | {"method": method, "params": params})
        reply = Frame(0, jsonvalue.dump(envelope | {"result": result}) + b"\n")
        exchanges.append(Exchange(seq, 0, "mcp", request, Head(0), [reply], Ending(0)))
    served = AnalysedRun(run.name, run.path, Cassette(RunHeader("import"), exchanges))
    return mock_drafting.draft(served, server)
