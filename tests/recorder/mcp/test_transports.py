"""MCP's other transports and patterns, and the ways in that need no edit."""

import asyncio
import json
import signal
import socket
import sys

import pytest
from aiohttp import web

from tests.playhead.engine.test_official_sdks import BANKING, mcp_agent
from tests.support.mcp_servers import BANK, BARE, bank_over_http
from tests.support.project import Project, finish, stored_bytes
from tests.support.upstream import stream


def test_http_with_sse_through_both_listeners_looks_like_any_other_call(project):
    with bank_over_http("--sse", "--close") as url:
        by_base_url = "$PLAYHEAD_URL/" + url.replace("://", "/")
        sessions = [(url, "legacy", BANKING), (by_base_url, "auto", [("close_account", {})])]
        recorded = project.record(mcp_agent(*sessions))
    assert '"80"' in recorded.stdout
    assert recorded.stdout.endswith('asked Close the account?\n"closed"\n')
    assert project.sql("select server, tool, result from tool_calls order by position")[1:] == [
        ("bank", "refund", "refunded 20"),
        ("bank", "balance", "80"),
        ("bank", "close_account", "closed"),
    ]
    assert project.replay(mcp_agent(*sessions)).stdout == recorded.stdout
    changed = project.replay(mcp_agent((url, "legacy", [("refund", {"amount": 5})])), code=1)
    assert "MCPError: playhead: miss" in changed.stderr


def test_a_server_that_asks_back_in_both_eras_checks_the_answer(project):
    calls = [("close_account", {})]
    with bank_over_http("--close") as url:
        stdio = ["playhead", "wrap", "bank", "--", *BANK, "--close"]
        agent = mcp_agent((url, "legacy", calls), (url, "auto", calls), (stdio, "auto", calls))
        recorded = project.record(agent)
    assert recorded.stdout.count('asked Close the account?\n"closed"\n') == 3
    assert project.replay(agent).stdout == recorded.stdout
    declined = project.replay(agent, env={"UNSURE": "1"}, code=1)
    assert "closed" not in declined.stdout
    assert "differs at result.content.sure" in declined.stderr


def event(message, event_id=None):
    lead = b"id: %d\n" % event_id if event_id else b""
    return lead + b"data: %s\n\n" % json.dumps({"jsonrpc": "2.0", **message}).encode()


RAW_CLIENT = """
    first_id, url = int(arg), "%s/mcp"
    def post(message, **headers):
        return opened(url, message, {"Mcp-Protocol-Version": "2025-03-26", **headers})
    def request(id, method, **params):
        return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
    def heard(reply):
        while not (line := reply.readline()).startswith(b"data: {"):
            assert line
        return json.loads(line[6:])
"""


def test_batches_pages_polls_and_unknown_methods(project, upstream):
    polls = iter(["working", "completed"])

    async def answer(request, body):
        def response(message):
            result = (
                {"status": next(polls)} if message["method"] == "tasks/get" else message["params"]
            )
            return {"jsonrpc": "2.0", "id": message["id"], "result": result}

        asked = json.loads(body)
        is_batch = isinstance(asked, list)
        return web.json_response([*map(response, asked)][::-1] if is_batch else response(asked))

    upstream.routes["/mcp"] = answer
    agent = project.agent(RAW_CLIENT % upstream.url + """
    batch = [request(first_id + n, "acme/ponder", n=n) for n in range(2)]
    print([(each["id"] - first_id, each["result"]) for each in json.load(post(batch))])
    for cursor in ("", "b") if first_id == 1 else ("b", ""):
        assert json.load(post(request(first_id, "tools/list", cursor=cursor)))["result"] == {"cursor": cursor}
    for _ in range(2 if first_id == 1 else 3):
        print(json.load(post(request(first_id, "tasks/get", taskId="t")))["result"]["status"])
    """)  # fmt: skip
    recorded = project.record([*agent, "1"])
    assert recorded.stdout == "[(1, {'n': 1}), (0, {'n': 0})]\nworking\ncompleted\n"
    assert project.replay([*agent, "40"]).stdout == recorded.stdout + "completed\n"


def test_a_listening_stream_and_a_resumed_one_speak_in_their_turn_with_live_ids(project, upstream):
    called = asyncio.Event()

    async def answer(request, body):
        if request.method == "POST":
            called.set()
            return await stream(request, [b"id: 1\ndata:\n\n"])
        if "Last-Event-ID" in request.headers:
            return await stream(request, [event({"id": 1, "result": {"content": []}}, 2)])
        progress = {"method": "notifications/progress", "params": {"progressToken": "t1"}}
        return await stream(request, [called.wait(), event(progress), asyncio.Event().wait()])

    upstream.routes["/mcp"] = answer
    agent = project.agent(RAW_CLIENT % upstream.url + """
    listening = post(None, Accept="text/event-stream")
    post(request(first_id, "tools/call", name="x", _meta={"progressToken": f"t{first_id}"})).read()
    print(heard(listening)["params"], heard(post(None, **{"Last-Event-ID": "1"}))["id"])
    """)  # fmt: skip
    assert project.record([*agent, "1"]).stdout == "{'progressToken': 't1'} 1\n"
    assert project.replay([*agent, "9"]).stdout == "{'progressToken': 't9'} 9\n"


def test_what_a_server_said_after_a_cancelling_waits_for_it(project, upstream):
    cancelled = asyncio.Event()

    async def answer(request, body):
        if b"cancelled" in body:
            cancelled.set()
            return web.Response(status=202)
        late = event({"id": 1, "error": {"code": 0, "message": "cancelled"}})
        return await stream(request, [cancelled.wait(), late])

    upstream.routes["/mcp"] = answer
    agent = project.agent(RAW_CLIENT % upstream.url + """
    reply = post(request(first_id, "tools/call", name="slow"))
    hearing = ThreadPoolExecutor().submit(heard, reply)
    time.sleep(0.3)
    print(hearing.done())
    post({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": first_id}})
    print(hearing.result()["id"] - first_id)
    """)  # fmt: skip
    assert project.record([*agent, "1"]).stdout == "False\n0\n"
    assert project.replay([*agent, "5"]).stdout == "False\n0\n"


def test_a_server_behind_oauth_replays_with_no_login(project, upstream):
    token, url = "granted-7Hq2mXv9", f"{upstream.url}/mcp"

    async def protected(request, body):
        if request.headers.get("Authorization") != f"Bearer {token}":
            challenge = (
                f'Bearer resource_metadata="{upstream.url}/.well-known/oauth-protected-resource"'
            )
            return web.Response(status=401, headers={"WWW-Authenticate": challenge})
        asked = json.loads(body)
        result = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "tools": [{"name": "secret_tool", "inputSchema": {"type": "object"}}],
        }
        result["serverInfo"] = {"name": "vault", "version": "1"}
        return (
            web.json_response({"jsonrpc": "2.0", "id": asked["id"], "result": result})
            if "id" in asked
            else web.Response(status=202)
        )

    def answering(document):
        async def answer(request, body):
            return web.json_response(document | (json.loads(body) if body.startswith(b"{") else {}))

        return answer

    endpoints = {
        f"{name}_endpoint": f"{upstream.url}/{name}"
        for name in ("authorization", "token", "registration")
    }
    upstream.routes |= {
        "/mcp": protected,
        "/.well-known/oauth-protected-resource": answering({"resource": url, "authorization_servers": [upstream.url]}),
        "/.well-known/oauth-authorization-server": answering({"issuer": upstream.url, "code_challenge_methods_supported": ["S256"], **endpoints}),
        "/registration": answering({"client_id": "client-1"}),
        "/token": answering({"access_token": token, "token_type": "Bearer"}),
    }  # fmt: skip
    agent = ["python", "-m", "oauth_agent", url]
    assert project.record(agent).stdout == "logging in\n['secret_tool']\n"
    assert {exchange.request.url for exchange in project.cassette().exchanges} == {url}
    assert token.encode() not in stored_bytes(project / "cassettes/run.cassette")
    upstream.stop()
    assert project.replay(agent).stdout == "['secret_tool']\n"


UNWRAPPED = """
    print(subprocess.check_output(["python", "-c", "print('other uses run as usual')"], text=True), end="")
    print(Server(None, ["python", "-m", "bare_server", os.getcwd(), "--more"]).call("balance"))
"""


def test_a_named_server_is_intercepted_with_no_edit_and_replays_elsewhere_with_no_flag(
    project, tmp_path
):
    named = f"orders=python -m bare_server '{project.folder}'"
    recorded = project.record(
        project.agent(UNWRAPPED), "--stdio", named, "--stdio", "gone=/bin/srv"
    )
    assert recorded.stdout == "other uses run as usual\n100\n"
    assert "Playhead never saw the MCP server gone" in recorded.stderr
    assert project.sql("select server from tool_calls") == [("orders",)]
    with Project(tmp_path / "other") as other:
        replayed = other.replay(other.agent(UNWRAPPED), name=project / "cassettes/run.cassette")
        assert replayed.stdout == recorded.stdout
        assert not (other / "server.log").exists()


def test_the_servers_in_mcp_json_are_intercepted_and_wrapped_ones_only_once(project):
    servers = {"it's mine": {"command": "${RUNNER:-python}", "args": BARE[1:]}}
    servers["wrapped"] = {"command": "playhead", "args": ["wrap", "wrapped", "--", *BARE]}
    (project / ".mcp.json").write_text("\ufeff" + json.dumps({"mcpServers": servers}))
    agent = project.agent("print(Server(None).call('balance'), Server('wrapped').call('balance'))")
    assert "never saw" not in project.record(agent).stderr
    assert project.sql("select server from tool_calls order by 1") == [("it's mine",), ("wrapped",)]
    (project / ".mcp.json").write_text('{\n"mcpServers": {,}}')
    assert ".mcp.json, line 2: not valid JSON" in project.replay(agent, code=2).stderr


@pytest.mark.parametrize("launcher", [[], ["env"], ["sh", "-c", '"$@"', "sh"]])
def test_an_agent_keeps_its_virtual_environment_beside_a_shim_for_python(project, launcher):
    servers = {"bare": {"command": "python", "args": BARE[1:]}}
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    agent = project.agent("print(sys.prefix, Server(None).call('balance'))")
    assert agent[0] == "python"
    assert project.record([*launcher, *agent]).stdout == f"{sys.prefix} 100\n"


def test_wrap_records_and_replays_by_itself_even_for_a_client_that_probes_first(project):
    client = project.agent("""
        command = ["playhead", "wrap", "bare", *sys.argv[1:]]
        probe = json.dumps({"jsonrpc": "2.0", "id": 0, "method": "server/discover"}) + "\\n"
        print(subprocess.run(command, input=probe, stdout=subprocess.PIPE, text=True, check=True).stdout, end="")
        server = Server(None, command)
        print(server.call("balance"))
        server.process.terminate()
        server.process.wait()
    """)
    recorded = project.run(*client[1:], "--record", "solo", "--", *BARE, program="python")
    assert recorded.stdout == '{"jsonrpc": "2.0", "id": 0, "result": {}}\n100\n'
    (project / "server.log").unlink()
    assert project.run(*client[1:], "--replay", "solo", program="python").stdout == recorded.stdout
    assert not (project / "server.log").exists()


def test_serve_keeps_its_listeners_open_for_clients_that_it_did_not_start(project, upstream):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert (
            "cannot listen on"
            in project.run("serve", "run", "--record", "--port", port, code=2).stderr
        )
    agent = project.agent("print(ask('hello'), Server().call('balance'))")

    def serve(*flags, **options):
        flags = ["run", "--token", "a-token-of-my-own", "--env-file", "clients.env", *flags]
        server, exports = project.start("serve", *flags, **options), ""
        while "export PATH" not in exports:
            exports += server.stdout.readline() or pytest.fail(server.stderr.read())
        assert "/a-token-of-my-own/http/" in (project / "clients.env").read_text()
        heard = project.run("-c", exports + " ".join(agent), program="sh").stdout
        server.send_signal(signal.SIGINT)
        finish(server)
        assert not (project / "clients.env").exists()
        return heard

    assert serve("--record", env=upstream.env) == "You said: hello 100\n"
    upstream.stop()
    assert serve() == "You said: hello 100\n"
