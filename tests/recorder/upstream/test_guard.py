"""No placeholder, and no dummy credential, is sent to a live upstream."""

import base64
import gzip

import pytest
from aiohttp import web

from playhead_core.errors import PlaceholderError
from playhead_core.exchange import Request
from playhead_core.run_info import Setup
from playhead_core.secrets import DUMMY_KEY
from playhead_core.source import Call
from playhead_recorder.routing import Router
from playhead_recorder.upstream.guard import LiveGuard
from tests.core.test_secrets import BODY
from tests.support.project import stored_bytes
from tests.support.upstream import Upstream

TOKEN = "__scrubbed_1__"


def check(url="https://api.test/", headers=(), body=b"", raw=None, channel="model", replaying=True):
    call = Call(channel, Request("POST", url, [], body), None, raw or body, [*headers])
    LiveGuard(Router(Setup(), replaying=replaying)).check(call)
    return call


@pytest.mark.parametrize(
    "value", [TOKEN, "__scrubbed__", "__scrubbed_k0a1__", f"eyJ9.eyJ9.{TOKEN}AA", DUMMY_KEY]
)
def test_each_place_is_searched_and_named(value):
    basic = "Basic " + base64.b64encode(f"user:{value}".encode()).decode()
    encoded = {"headers": [("Content-Encoding", "gzip")], "raw": gzip.compress(value.encode() * 9)}
    for place, parts in [
        ("URL", {"url": f"https://api.test/{value}/x"}),
        ("URL", {"url": f"https://api.test/?key={value}"}),
        ("X-Key header", {"headers": [("X-Key", value)]}),
        ("Authorization header", {"headers": [("Authorization", basic)]}),
        ("Cookie header", {"headers": [("Cookie", f"session={value}")], "channel": "http"}),
        ("body", {"body": f"token={value}".encode()}),
        ("body", {"body": value.encode() * 9, **encoded}),
    ]:
        with pytest.raises(PlaceholderError, match=f"api.test: its {place} holds"):
            check(**parts)


def test_what_may_go_live():
    check(body=b"self.__scrubbed_text = scrubbed(1)")
    check("http://localhost:11434/v1", [("Authorization", f"Bearer {DUMMY_KEY}")])
    check(body=f"the docs say {TOKEN}".encode(), replaying=False)
    cookies = [("Cookie", "__cf_bm=__scrubbed__; lang=en"), ("cookie", "a=__scrubbed__")]
    assert check(headers=cookies).raw_headers == [("Cookie", "lang=en")]


def test_a_recording_lets_a_web_request_quote_a_placeholder_but_not_send_it_as_a_value():
    recording = {"channel": "http", "replaying": False}
    for text in ('{"comment": "is %s a key?"}', r'{"diff": "+ \"key\": \"%s\""}'):
        check(body=(text % TOKEN).encode(), **recording)
    for form in ("t=%s", "t=%s&a=1", '{"t": "e.e.%sAA"}', "<t>%s</t>", "\r\n\r\n%s\r\n--edge"):
        with pytest.raises(PlaceholderError, match="its body holds"):
            check(body=(form % TOKEN).encode(), **recording)


def test_a_replayed_logins_token_does_not_go_with_a_live_call(project, upstream):
    async def log_in(request, body):
        return web.json_response({"access_token": BODY, "token_type": "Bearer"})

    with Upstream() as login:
        login.routes["/token"] = log_in
        agent = project.agent(f"""
            reply = opened("{login.url}/token", b"grant_type=client_credentials")
            env["OPENAI_API_KEY"] = json.load(reply)["access_token"]
            print(ask(arg))
        """)
        project.record([*agent, "old"], "--capture", login.host, env=upstream.env)
    before = stored_bytes(project / "cassettes/run.cassette")
    refused = project.replay([*agent, "new"], "--record-misses", env=upstream.env, code=1)
    for told in (refused.stdout, refused.stderr):
        assert "its Authorization header holds a placeholder" in told
        assert "record again" in told
    assert "0 live" in refused.stderr
    assert len(upstream.requests) == 1
    assert stored_bytes(project / "cassettes/run.cassette") == before


def test_a_dummy_logins_token_does_not_go_to_a_passed_host(project, upstream):
    agent = project.agent(f"""
        ask("hi")
        if arg:
            form = b"grant_type=refresh_token&refresh_token=x"
            token = json.load(opened("https://oauth2.googleapis.com/token", form))["access_token"]
            print(fetch("{upstream.url}/files", headers={{"Authorization": "Bearer " + token}}))
    """)
    project.record(agent, env=upstream.env)
    refused = project.replay([*agent, "log in"], "--pass", f"{upstream.host}/files", code=1)
    assert "holds the dummy that a replay gives" in refused.stderr
    assert len(upstream.requests) == 1


def test_a_recording_refuses_a_token_that_was_kept_from_a_replay(project, upstream):
    env = upstream.env | {"OPENAI_API_KEY": TOKEN}
    refused = project.record(project.agent('ask("hi")'), env=env, code=2)
    assert "may have kept it from a replay" in refused.stderr
    assert not upstream.requests


def test_a_live_stdio_server_and_a_websocket_get_none(project, upstream):
    heard = []

    async def echo(request, body):
        await (socket := web.WebSocketResponse()).prepare(request)
        async for message in socket:
            heard.append(message.data)
            await socket.send_str(message.data)
        return socket

    upstream.routes["/socket"] = echo
    agent = project.agent(f"""
        from websockets.sync.client import connect
        print(Server().call("refund", amount=1, note=arg))
        with connect("ws://{upstream.host}/socket", proxy=env["HTTP_PROXY"]) as socket:
            socket.send(arg)
            print(socket.recv())
    """)
    project.record([*agent, "plain"], "--capture", upstream.host)
    refused = project.replay([*agent, TOKEN], "--record-misses", code=1)
    assert refused.stdout.count("its body holds a placeholder") == 2
    assert heard == ["plain"]
