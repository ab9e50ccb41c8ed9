"""Unchanged agents on the official SDKs, recorded and then replayed with their upstreams gone."""

import json

import pytest

from tests.support.mcp_servers import BANK, bank_over_http, time_server
from tests.support.project import stored_bytes
from tests.support.upstream import OuterProxy, Upstream, private_ca

KEYS = {"OPENAI_API_KEY": "first-Secret-8d1f0c", "ANTHROPIC_API_KEY": "second-Secret-77ab3e"}
SDK_AGENT = ["python", "-m", "sdk_agent"]


def check_recording_and_replay(project, recorded, *flags):
    assert len(recorded.stdout.splitlines()) == 16
    assert "You said: héllo async" in recorded.stdout
    assert "really runs them: lookup" in recorded.stderr
    stored = stored_bytes(project / "cassettes/run.cassette")
    assert not [key for key in KEYS.values() if key.encode() in stored]

    replayed = project.replay(SDK_AGENT, "--out", "today.cassette", *flags)
    assert replayed.stdout == recorded.stdout
    assert "16 hits, 0 misses" in replayed.stderr
    project.run("diff", "run", "today.cassette", "--fail-on", "all")
    assert project.sql(
        "select dialect, streamed, count(input_tokens) from model_calls group by all order by all"
    ) == [(name, way, 4) for name in ("anthropic-messages", "openai-chat") for way in (False, True)]


def test_through_the_base_url_listener(project, upstream):
    recorded = project.record(SDK_AGENT, env=upstream.env | KEYS)
    upstream.stop()
    assert upstream.requests[0][0].headers["Authorization"] == f"Bearer {KEYS['OPENAI_API_KEY']}"
    assert project.cassette().exchanges[0].request.url == f"{upstream.url}/v1/chat/completions"
    check_recording_and_replay(project, recorded)


def test_through_the_https_listener(project, tmp_path):
    context, ca_file = private_ca(tmp_path / "ca", "127.0.0.1")
    with Upstream(context) as upstream:
        env = upstream.env | KEYS | {"SSL_CERT_FILE": ca_file}
        recorded = project.record(SDK_AGENT, "--via", "proxy", env=env)
    assert project.cassette().exchanges[0].request.url.startswith("https://127.0.0.1:")
    check_recording_and_replay(project, recorded)


@pytest.mark.parametrize("via", ["auto", "base-url"])
def test_with_the_providers_own_host_behind_an_outer_proxy(project, tmp_path, via):
    agent = project.agent("""
        import openai
        reply = openai.OpenAI(max_retries=0).chat.completions.create(
            model="scripted", messages=[{"role": "user", "content": "hello"}])
        print(reply.choices[0].message.content, "OPENAI_BASE_URL" in env)
    """)
    context, ca_file = private_ca(tmp_path / "ca", "api.openai.com")
    with Upstream(context) as upstream, OuterProxy(upstream.port) as proxy:
        env = KEYS | {"HTTPS_PROXY": proxy.url.replace("//", "//me:pw@"), "SSL_CERT_FILE": ca_file}
        recorded = project.record(agent, "--via", via, env=env)
        assert recorded.stdout == f"You said: hello {via == 'base-url'}\n"
        assert proxy.heads[0].startswith("CONNECT api.openai.com:443")
        assert "Basic bWU6cHc=" in proxy.heads[0]
        assert upstream.requests[0][0].host == "api.openai.com"
        assert project.replay(agent, env=proxy.env).stdout == recorded.stdout
        assert len(proxy.heads) == 1


def test_a_miss_is_printed_by_each_sdk_without_a_retry(project, upstream):
    project.record(project.agent("ask('Say A')"), env=upstream.env | KEYS)
    changed = project.agent("""
        import anthropic, openai
        request = {"model": "scripted", "messages": [{"role": "user", "content": "Say B"}]}
        try:
            openai.OpenAI().chat.completions.create(**request)
        except openai.BadRequestError as error:
            print(error)
        try:
            anthropic.Anthropic().messages.create(**request, max_tokens=9)
        except anthropic.BadRequestError as error:
            print(error)
    """)
    replayed = project.replay(changed, code=1)
    from_openai, from_anthropic = replayed.stdout.splitlines()
    assert "playhead: miss" in from_anthropic
    assert "messages[0].content" in from_openai
    assert "0 hits, 2 misses" in replayed.stderr


def mcp_agent(*sessions):
    return ["python", "-m", "mcp_agent", json.dumps(sessions)]


BANKING = [("balance", {}), ("refund", {"amount": 20}), ("balance", {})]


def test_mcp_over_http_and_stdio_in_both_eras(project):
    wrapped = ["playhead", "wrap", "bank", "--", *BANK]
    gone = ["playhead", "wrap", "bank", "--", "no-such-server"]

    def sessions(url, command):
        return mcp_agent(
            *[(at, era, BANKING) for at in (url, command) for era in ("auto", "legacy")]
        )

    with bank_over_http() as url:
        recorded = project.record(sessions(url, wrapped))
    lines = recorded.stdout.splitlines()
    assert [line.split()[0] for line in lines[::5]] == ["2026-07-28", "2025-11-25"] * 2
    assert lines[6:10] == ['"80"', "progress 1.0 2.0", '"refunded 20"', '"60"']

    # Another port too, as a server that a test suite starts would have.
    replayed = project.replay(sessions("http://localhost:1/mcp", gone), "--out", "today.cassette")
    assert replayed.stdout == recorded.stdout
    project.run("diff", "run", "today.cassette", "--fail-on", "all")
    assert project.sql(
        "select server, tool, outcome, count(*) from tool_calls group by all order by all"
    ) == [
        ("bank", "balance", "ok", 8),
        ("bank", "refund", "ok", 4),
    ]


def test_the_reference_time_server_from_pypi(project):
    calls = [
        ("get_current_time", {"timezone": "Asia/Tokyo"}),
        ("get_current_time", {"timezone": "?"}),
    ]
    wrap = ["playhead", "wrap", "time", "--"]
    recorded = project.record(mcp_agent(([*wrap, *time_server()], "auto", calls)))
    assert "+09:00" in recorded.stdout
    assert project.replay(mcp_agent(([*wrap, "false"], "auto", calls))).stdout == recorded.stdout
    assert project.sql("select server, outcome from tool_calls") == [
        ("time", "ok"),
        ("time", "error"),
    ]
