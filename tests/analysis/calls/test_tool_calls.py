import subprocess
import sys

import pytest

from playhead_analysis.calls.tool_calls import tool_calls
from playhead_core.exchange import Request
from tests.analysis.traffic import MESSAGES_URL, Agent, exchange, rpc, rpc_result, sse, text_result


def rows(agent, *columns):
    return [tuple(getattr(call, name) for name in columns) for call in tool_calls(agent.cassette)]


@pytest.mark.parametrize(
    "name",
    [
        "get.weather",
        "get_weather",
        "mcp__web-svc__get_weather",
        "mcp_web-svc_get.weather",
        "web-svc-get-weather",
        "webSvcGetWeather",
        "another_alias_get_weather",
        "mcp__a_very_long_alias_that_leaves_no_room_for_the_tool_a1b2c3d4",
    ],
)
def test_a_call_on_both_wires_is_one_row_under_any_name(name):
    agent = Agent().model(("a", name, {"city": "Oslo"}))
    agent.mcp("web-svc", "get.weather", {"city": "Oslo"}, "Cold").report("a", "<b>Cold</b>").model()
    assert rows(
        agent, "model_seq", "mcp_seq", "kind", "server", "tool", "requested_as", "result"
    ) == [(0, 1, "mcp", "web-svc", "get.weather", name, "Cold")]


def test_parallel_calls_pair_by_arguments_in_whatever_order_they_run():
    agent = Agent().model(("a", "f", {"n": 1}), ("b", "f", {"n": 2}), ("c", "f", {"n": 1}))
    agent.mcp("s", "f", {"n": 2}).mcp("s", "f", {"n": 1}).mcp("s", "f", {"n": 1})
    assert rows(agent, "position", "mcp_seq") == [(0, 2), (1, 1), (2, 3)]


def test_altered_arguments_pair_with_the_nearest():
    agent = Agent().model(("a", "f", {"n": "1", "wait": True}), ("b", "f", {"n": "2", "x": None}))
    agent.mcp("s", "f", {"n": 2}).mcp("s", "f", {"n": 1, "limit": 10})
    assert rows(agent, "mcp_seq", "arguments") == [(2, {"n": 1, "limit": 10}), (1, {"n": 2})]


def test_two_servers_with_one_tool_name():
    agent = Agent().model(("a", "docs_search", {"q": "x"}), ("b", "web_search", {"q": "x"}))
    agent.mcp("web", "search", {"q": "x"}).mcp("docs", "search", {"q": "x"})
    assert rows(agent, "requested_as", "server") == [("docs_search", "docs"), ("web_search", "web")]


def test_the_id_that_an_agent_passes_on_decides():
    agent = Agent().model(("a", "f", {}), ("b", "f", {}))
    params = {"name": "f", "_meta": {"claudecode/toolUseId": "b"}}
    agent.stdio("s", rpc("tools/call", params), rpc_result({}))
    assert rows(agent, "mcp_seq") == [(None,), (1,)]


def test_a_function_is_not_mistaken_for_a_tool_with_a_like_name():
    agent = Agent().model(("a", "web_search", {"q": "cats"})).mcp("db", "search", {"q": "dogs"})
    assert rows(agent, "kind", "tool") == [("function", "web_search"), ("mcp", "search")]


def test_a_call_the_agent_refused_does_not_claim_a_later_one():
    agent = Agent().lists("shop", "refund").model(("a", "mcp__shop__refund", {}))
    agent.report("a", "Denied").turn("refund", {})
    assert rows(agent, "kind", "tool", "mcp_seq", "result") == [
        ("mcp", "refund", None, "Denied"),
        ("mcp", "refund", 3, "done"),
    ]


def test_a_reply_the_agent_threw_away_is_unanswered():
    agent = Agent().model(("lost", "mcp__shop__refund", {}))
    agent.messages.pop()
    agent.turn("refund", {}).model()
    assert rows(agent, "model_seq", "outcome") == [(0, "unanswered"), (1, "ok")]


@pytest.mark.parametrize("ids", ["abc", "aaa", ["", "", ""]])
def test_results_of_functions_come_from_the_next_request(ids):
    agent = Agent()
    for id, result in zip(ids, ("one", "two"), strict=False):
        agent.model((id, "count", {})).report(id, result)
    agent.model((ids[2], "count", {}))
    assert rows(agent, "kind", "result", "outcome", "duration_ms") == [
        ("function", "one", "ok", None),
        ("function", "two", "ok", None),
        ("function", None, "unanswered", None),
    ]


def test_a_result_is_found_behind_a_call_that_the_agent_invented():
    agent = Agent().model(("a", "load", {})).report("a", "loaded")
    invented = {"id": "auto", "function": {"name": "search", "arguments": "{}"}}
    agent.messages.append({"role": "assistant", "tool_calls": [invented]})
    assert rows(agent.report("auto", "found").model(), "tool", "result") == [("load", "loaded")]


def test_kinds_and_errors_in_the_messages_api():
    content = [
        {"type": "server_tool_use", "id": "a", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "a", "content": []},
        {"type": "tool_use", "id": "b", "name": "Skill", "input": {"skill": "pdf"}},
        {"type": "tool_use", "id": "c", "name": "Agent", "input": {"subagent_type": "x"}},
    ]
    failed = {"type": "tool_result", "tool_use_id": "b", "is_error": True, "content": "No."}
    history = [{"role": "assistant", "content": content}, {"role": "user", "content": [failed]}]
    agent = Agent()
    for messages, reply in (([], content), (history, [])):
        request = Request("POST", MESSAGES_URL, [], {"model": "m", "messages": messages})
        agent.add(exchange(request, {"content": reply}))
    assert rows(agent, "kind", "outcome") == [
        ("hosted", "ok"),
        ("skill", "error"),
        ("subagent", "unanswered"),
    ]


def test_rounds_of_input_are_one_call():
    call = {"name": "refund", "arguments": {}}
    agent = Agent().stdio(
        "s", rpc("tools/call", call), rpc_result({"resultType": "input_required"})
    )
    agent.stdio(
        "s", rpc("tools/call", call | {"inputResponses": {}}), rpc_result(text_result("ok"))
    )
    assert rows(agent, "mcp_seq", "result", "duration_ms") == [(0, "ok", 150)]


@pytest.mark.parametrize(
    "greeting",
    [
        {"serverInfo": {"name": "Shop"}},
        {"_meta": {"io.modelcontextprotocol/serverInfo": {"name": "Shop"}}},
    ],
)
def test_an_http_server_goes_by_the_name_it_announces(greeting):
    def post(message, reply, status=200):
        request = Request("POST", "https://shop.example/mcp", [], message)
        return exchange(request, reply, status, "mcp")

    agent = Agent().add(post(rpc("initialize"), rpc_result(greeting)))
    stream = sse(rpc_result(text_result("late"), id=3))
    agent.add(exchange(Request("GET", "https://shop.example/sse"), stream, channel="mcp"))
    agent.add(post(rpc("tools/call", {"name": "f"}, id=2), b"Down", 503))
    agent.add(post(rpc("tools/call", {"name": "f"}, id=3), b"", 202))
    assert rows(agent, "server", "outcome", "result") == [
        ("Shop", "error", "HTTP 503: Down"),
        ("Shop", "ok", "late"),
    ]


@pytest.mark.parametrize("module", ["playhead_analysis.calls.tool_calls", "playhead.cli"])
def test_slow_libraries_are_left_unloaded(module):
    code = f"import sys, {module}; print({{'duckdb', 'genai_prices'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
