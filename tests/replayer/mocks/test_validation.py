"""A mock rejects what MCP 2026-07-28 says a server must, and agrees with the SDK's server."""

import asyncio
import json
import signal
import socket
from contextlib import asynccontextmanager
from typing import Annotated

import aiohttp
import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer
from pydantic import Field

from playhead_core.exchange import Request
from playhead_core.protocols.mcp_validation import RpcError, validate
from tests.replayer.mocks.driving import mock_from, send

VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
META = {VERSION: "2026-07-28", CAPABILITIES: {}}
PROPERTIES = {
    "region": {"type": "string", "x-mcp-header": "Region"},
    "limit": {"type": "integer", "x-mcp-header": "Limit"},
    "dry": {"type": "boolean", "x-mcp-header": "Dry"},
}
MOCK = json.dumps(
    {"tools": [{"name": "query", "inputSchema": {"type": "object", "properties": PROPERTIES}}]}
)


def message(method, meta=META, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}


def posted(body, *extra, **changed):
    """A body with the headers that a client must send, less those changed to None."""
    first = body[0] if isinstance(body, list) else body
    headers = {
        "mcp_protocol_version": "2026-07-28",
        "mcp_method": first.get("method"),
        "mcp_name": first.get("params", {}).get("name"),
    } | changed
    return body, [*((k.replace("_", "-"), v) for k, v in headers.items() if v), *extra]


def query(**arguments):
    return message("tools/call", name="query", arguments=arguments)


LIST = message("tools/list")
FINE, MISMATCH, MALFORMED, INVALID = (200, None), (400, -32020), (400, -32602), (400, -32600)
UNKNOWN = (404, -32601)
CASES = {
    "a listing": (posted(LIST), FINE),
    "a probe": (posted(message("server/discover")), FINE),
    "a wrong method": (posted(LIST, mcp_method="tools/call"), MISMATCH),
    "a method in capitals": (posted(LIST, mcp_method="TOOLS/LIST"), MISMATCH),
    "no method": (posted(LIST, mcp_method=None), MISMATCH),
    "a method twice": (posted(LIST, ("mcp-method", "tools/list")), MISMATCH),
    "two versions": (posted(LIST, mcp_protocol_version="2099-01-01"), MISMATCH),
    "a wrong name": (posted(query(), mcp_name="other"), MISMATCH),
    "no name": (posted(query(), mcp_name=None), MISMATCH),
    "a name in base64": (posted(query(), mcp_name="=?base64?cXVlcnk=?="), FINE),
    "bad base64": (posted(query(), mcp_name="=?base64?cXVlcnk?="), MISMATCH),
    "base64 with stray bits": (posted(query(), mcp_name="=?base64?cXVlcnl=?="), MISMATCH),
    "a number with a leading zero": (posted(query(limit=40), mcp_param_limit="040"), FINE),
    "a number with an exponent": (posted(query(limit=40), mcp_param_limit="4e1"), MISMATCH),
    "a number with two points": (posted(query(limit=1.5), mcp_param_limit="1.5.0"), MISMATCH),
    "an argument": (posted(query(region="eu"), mcp_param_region="eu"), FINE),
    "in base64": (posted(query(region="é"), mcp_param_region="=?base64?w6k=?="), FINE),
    "a number": (posted(query(limit=40), mcp_param_limit="40.0"), FINE),
    "another number": (posted(query(limit=4), mcp_param_limit="40"), MISMATCH),
    "a flag": (posted(query(dry=False), mcp_param_dry="false"), FINE),
    "a wrong argument": (posted(query(region="eu"), mcp_param_region="us"), MISMATCH),
    "no header for an argument": (posted(query(region="eu")), MISMATCH),
    "no argument for a header": (posted(query(), mcp_param_region="eu"), MISMATCH),
    "an unknown header": (posted(query(), mcp_param_other="eu"), FINE),
    "no capabilities": (posted(message("tools/list", {VERSION: "2026-07-28"})), MALFORMED),
    "no version": (posted(message("tools/list", {CAPABILITIES: {}})), MALFORMED),
    "no _meta": (posted(LIST | {"params": {}}), MALFORMED),
    "a future version": (
        posted(message("tools/list", META | {VERSION: "2099"}), mcp_protocol_version="2099"),
        (400, -32022),
    ),
    "ping": (posted(message("ping")), UNKNOWN),
    "initialize": (posted(message("initialize")), UNKNOWN),
    "setLevel": (posted(message("logging/setLevel", level="info")), UNKNOWN),
    "subscribe": (posted(message("resources/subscribe", uri="a:b")), UNKNOWN),
    "an unknown method": (posted(message("no/such")), UNKNOWN),
    "a batch": (posted([LIST]), INVALID),
    "a response": (posted({"jsonrpc": "2.0", "id": 1, "result": {}}), INVALID),
    "a null id": (posted(LIST | {"id": None}), INVALID),
    "a notification": (posted({"jsonrpc": "2.0", "method": "notifications/x"}), (202, None)),
}
# The SDK tells revisions apart by the header alone, and takes these for an older client's.
BY_THE_SPECIFICATION = {
    "no version header": (posted(LIST, mcp_protocol_version=None), MISMATCH),
    "an old version header": (posted(LIST, mcp_protocol_version="2025-11-25"), MISMATCH),
    "an older client": (
        posted(message("ping", {}), mcp_protocol_version="2025-06-18", mcp_method=None),
        FINE,
    ),
}


async def assert_outcomes(url, cases):
    found = {}
    async with aiohttp.ClientSession() as session:
        for name, ((body, headers), _) in cases.items():
            accept = ("accept", "application/json, text/event-stream")
            async with session.post(url, json=body, headers=[accept, *headers]) as reply:
                answer = json.loads(await reply.read() or "{}")
                found[name] = reply.status, answer.get("error", {}).get("code")
    assert found == {name: wanted for name, (_, wanted) in cases.items()}


@asynccontextmanager
async def sdk_server():
    server = MCPServer("sdk")

    @server.tool()
    def query(
        region: Annotated[str, Field(json_schema_extra=PROPERTIES["region"])] = "",
        limit: Annotated[int, Field(json_schema_extra=PROPERTIES["limit"])] = 0,
        dry: Annotated[bool, Field(json_schema_extra=PROPERTIES["dry"])] = True,
    ):
        return "ok"

    application = server.streamable_http_app(json_response=True)
    http = uvicorn.Server(uvicorn.Config(application, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(http.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            http.should_exit = True
            await serving


def test_the_sdks_server_answers_the_cases_alike():
    async def ask():
        async with sdk_server() as url:
            await assert_outcomes(url, CASES)

    asyncio.run(ask())


def test_over_http(project):
    (project / "mock.yaml").write_text(MOCK)
    server = project.start("mock", "serve", "mock.yaml", "--http")
    try:
        asyncio.run(assert_outcomes(server.stdout.readline().strip(), CASES | BY_THE_SPECIFICATION))
    finally:
        server.send_signal(signal.SIGINT)
        server.communicate()


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (query(region="eu"), None),
        (message("ping"), -32601),
        (message("ping", {}), None),
        (message("tools/call", {VERSION: "2026-07-28"}, name="query"), -32602),
        (message("tools/call", META | {CAPABILITIES: []}, name="query"), -32602),
        (message("tools/call", META | {VERSION: 5}, name="query"), -32602),
        (message("tools/call", META | {VERSION: "2099"}, name="query"), -32022),
    ],
)
def test_over_stdio_only_the_body_counts_and_a_rejected_call_reaches_no_tool(tmp_path, body, code):
    server = mock_from(tmp_path, MOCK)
    assert asyncio.run(send(server, body)).json.get("error", {}).get("code") == code
    assert len(server.snapshot().calls) == (body == query(region="eu"))


@pytest.mark.parametrize(
    ("given", "echoed"), [({"a": 1}, None), ([1], None), (True, None), (1.5, 1.5)]
)
def test_an_id_is_echoed_only_if_json_rpc_allows_it(tmp_path, given, echoed):
    answer = asyncio.run(send(mock_from(tmp_path, MOCK), LIST | {"id": given})).json
    assert (answer["id"], answer["error"]["code"]) == (echoed, -32600)


def test_only_a_property_can_ask_for_a_header():
    schema = {"x-mcp-header": "All", "properties": {"where": {"properties": PROPERTIES}}}
    body, headers = posted(query(where={"region": "eu"}), mcp_param_all="x")
    with pytest.raises(RpcError, match="Mcp-Param-Region header is missing"):
        validate(Request("POST", "http://shop.example/mcp", headers, body), schema)
    headers.append(("mcp-param-region", "eu"))
    validate(Request("POST", "http://shop.example/mcp", headers, body), schema)
