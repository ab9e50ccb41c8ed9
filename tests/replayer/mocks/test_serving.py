import asyncio
import json
import signal

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters

from playhead_replayer import mocks
from tests.replayer.mocks.driving import desk_in, send
from tests.support.project import PROGRAMS, finish

ERAS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
PING = {"jsonrpc": "2.0", "id": "a", "method": "ping"}
NOTE = {"jsonrpc": "2.0", "method": "notifications/initialized"}
TOKEN = "a-token-for-this-test"


@pytest.fixture
def desk(project):
    folder = desk_in(project.folder)
    schema = "  - name: refund\n    outputSchema: {type: object, required: [refund_id]}\n"
    text = (folder / "mock.yaml").read_text().replace("  - name: refund\n", schema)
    (folder / "mock.yaml").write_text(text + "instructions: Be kind.\n")
    return folder


async def use(server, era):
    async with Client(server, mode=era) as client:
        assert client.protocol_version == ERAS[era]
        assert (client.server_info.name, client.instructions) == ("desk", "Be kind.")
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["get_ticket", "delete_ticket", "refund"]
        assert tools[1].annotations.destructive_hint is True
        refund = await client.call_tool("refund", {"id": "T-1", "amount": 5})
        assert refund.structured_content["refund_id"].startswith("re_")
        ticket = await client.call_tool("get_ticket", {"id": "T-1"})
        assert (ticket.is_error, json.loads(ticket.content[0].text)["status"]) == (
            False,
            "refunded",
        )
        assert (await client.call_tool("refund", {"id": "T-1"})).is_error
        with pytest.raises(MCPError, match="Unknown tool: gone"):
            await client.call_tool("gone", {})


@pytest.mark.parametrize("era", ERAS)
def test_the_sdk_over_stdio(desk, era):
    arguments = ["mock", "serve", str(desk)]
    asyncio.run(use(StdioServerParameters(command=str(PROGRAMS / "playhead"), args=arguments), era))


def test_the_sdk_over_http_and_who_is_refused(project, desk):
    server = project.start("mock", "serve", "mocks/desk", "--http", "--token", TOKEN)
    url = server.stdout.readline().strip()
    assert url.startswith("http://127.0.0.1:")
    for era in ERAS:
        asyncio.run(use(url, era))
    with httpx2.Client(trust_env=False, verify=False) as client:
        assert client.post(url.replace(TOKEN, "é" * 16), json=PING).status_code == 403
        for origin, status in [
            ("https://shop.test", 403),
            ("null", 403),
            ("http://localhost:6274", 200),
        ]:
            assert client.post(url, json=PING, headers={"origin": origin}).status_code == status
    server.send_signal(signal.SIGINT)
    assert finish(server).stdout == ""


def test_stdout_holds_only_replies_and_a_fault_fails_the_command(project, desk):
    (desk / "handler.py").write_text(
        "import os\nos.system('echo noise; cat')\ndef tool_get_ticket(args, ctx):\n    print('noise')\n    1 / 0\n"
    )
    asked = PING | {
        "method": "tools/call",
        "params": {"name": "get_ticket", "arguments": {"id": "a"}},
    }
    done = project.run("mock", "serve", "mocks/desk", stdin=f"\n{json.dumps(asked)}", code=2)
    assert json.loads(done.stdout)["error"]["code"] == -32603
    assert done.stderr == (
        "noise\nnoise\nplayhead: mock desk.get_ticket: mocks/desk/handler.py, line 5: "
        "ZeroDivisionError: division by zero\n"
    )


@pytest.mark.parametrize(
    ("method", "body", "status", "code"),
    [
        ("GET", b"", 405, None),
        ("DELETE", b"", 405, None),
        ("POST", NOTE, 202, None),
        ("POST", [NOTE], 202, None),
        ("POST", {"jsonrpc": "2.0", "id": 1, "result": {}}, 202, None),
        ("POST", b"{", 400, -32700),
        ("POST", [], 400, -32600),
        ("POST", PING | {"method": 1}, 400, -32600),
        ("POST", PING | {"method": "resources/list"}, 200, -32601),
        ("POST", PING | {"method": "tools/call", "params": []}, 200, -32602),
        (
            "POST",
            PING | {"method": "tools/call", "params": {"name": "refund", "arguments": []}},
            200,
            -32602,
        ),
    ],
)
def test_what_is_not_a_plain_request(desk, method, body, status, code):
    heard = asyncio.run(send(mocks.load(desk), body, method))
    assert (heard.head.source, heard.head.status) == ("mock", status)
    assert (heard.json and heard.json["error"]["code"]) == code


def test_an_old_client_keeps_its_version_and_may_batch(desk):
    opening = PING | {"id": 0, "method": "initialize", "params": {"protocolVersion": "2025-03-26"}}
    first, second = asyncio.run(send(mocks.load(desk), [opening, NOTE, PING])).json
    assert (first["id"], first["result"]["protocolVersion"]) == (0, "2025-03-26")
    assert second == {"jsonrpc": "2.0", "id": "a", "result": {}}
