import json
from pathlib import Path

import pytest

from playhead_analysis.diff.comparison import compare
from playhead_analysis.diff.gate import KINDS
from playhead_analysis.diff.rules import DiffRules
from playhead_analysis.run import AnalysedRun
from playhead_core.exchange import Request
from tests.analysis.traffic import Agent, exchange, refund, rpc, rpc_result, with_one_value_replaced

MODEL = "model gpt-4o-2024-08-06"


def changes(before, after):
    runs = (AnalysedRun("run", Path("run"), agent.cassette) for agent in (before, after))
    steps = compare(*runs, DiffRules())
    return [(step.step, c.kind, c.action, c.where) for step in steps for c in step.changes]


def calling(*tools, overlapping=False, **settings):
    agent = Agent(**settings)
    for tool in tools:
        agent.mcp("shop", tool, {})
    agent.exchanges[0].ending.overlaps = len(tools) - 1 if overlapping else 0
    return agent


def test_a_replay_with_other_ids_and_housekeeping_is_no_change():
    replay = Agent(mode="replay").stdio("shop", rpc("ping"), rpc_result({}))
    replay.stdio("shop", rpc("ping"), rpc_result({})).turn("lookup", {"order": 7}, '{"total":20.0}')
    replay.turn("refund", {"amount": 20, "order": 7}).model(text="Refunded.")
    assert changes(refund(), replay) == []


def test_changes_come_in_order_with_their_paths():
    assert changes(refund(), refund(amount=25, answer="Done.")) == [
        ("tool refund (shop)", "arguments", "changed", "amount"),
        (MODEL, "text", "changed", "answer"),
    ]


def test_true_is_not_one():
    found = changes(Agent().mcp("s", "f", {"n": [1]}), Agent().mcp("s", "f", {"n": [True]}))
    assert found == [("tool f (s)", "arguments", "changed", "n[0]")]


def test_an_inserted_turn_leaves_the_later_ones_alone():
    longer = Agent().lists("shop", "lookup", "refund").turn("lookup", {"order": 7}, '{"total": 20}')
    longer.turn("lookup", {"order": 8}, "none").turn("refund", {"order": 7, "amount": 20})
    longer.model(text="Refunded.")
    for pair, action in (((refund(), longer), "added"), ((longer, refund()), "removed")):
        assert changes(*pair) == [("tool lookup (shop)", "tools", action, "")]


def test_order_matters_unless_the_calls_were_parallel():
    assert changes(calling(*"abc"), calling(*"bca")) == [("tool a (shop)", "tools", "moved", "")]
    assert changes(calling(*"abc", overlapping=True), calling(*"cba")) == []
    # A replay is so quick that its calls always seem to overlap.
    replay = calling(*"ba", mode="replay")
    replay.exchanges[1].at_ms = 1
    assert changes(calling(*"ab"), replay)


def test_the_order_of_calls_within_a_reply_is_no_change():
    def asking(*calls):
        agent = Agent().model(*calls)
        for id, name, _ in calls:
            agent.report(id, f"result of {name}")
        return agent.model(text="Done.")

    first, second = ("a", "f", {}), ("b", "g", {})
    assert changes(asking(first, second), asking(second, first)) == []


def test_concurrent_conversations_pair_by_their_questions():
    def answering(questions):
        agent = Agent()
        for question in questions:
            agent.add(Agent(question).model(("a", "f", {"q": question})).exchanges[0])
        return agent

    assert changes(answering("abcd"), answering("dcba")) == []


def test_what_is_resent_every_turn_is_told_once():
    def tools(kind, required):
        schema = {"properties": {"order": {"type": kind}}, "required": required}
        return [{"function": {"name": "lookup", "parameters": schema}}]

    before = refund(tools=tools("integer", ["a", "b"]))
    after = refund(tools=tools("string", ["b", "a"]), system="Be kind.", temperature=1)
    assert changes(before, after) == [
        (MODEL, "prompts", "added", "temperature"),
        (MODEL, "schemas", "changed", "tools.lookup.schema.properties.order.type"),
        (MODEL, "prompts", "changed", "system"),
    ]


def test_a_history_that_is_cut_short_is_a_change():
    forgetful = Agent().turn("f", {})
    del forgetful.messages[2:]
    assert changes(Agent().turn("f", {}).model(), forgetful.model()) == [
        (MODEL, "prompts", "changed", "history")
    ]


def test_a_server_that_lists_other_tools():
    assert changes(Agent().lists("s", "f", "g"), Agent().lists("s", "h", "f")) == [
        ("server s", "schemas", "removed", "tools.g"),
        ("server s", "schemas", "added", "tools.h"),
    ]


@pytest.mark.parametrize(
    ("result", "is_error", "kind", "where"),
    [('{"n": 2}', False, "results", "result.n"), ("No.", True, "errors", "outcome")],
)
def test_a_changed_result_is_told_at_its_call_alone(result, is_error, kind, where):
    before = Agent().turn("f", {}, '{"n": 1}').model()
    after = Agent().turn("f", {}, result, isError=is_error).model()
    assert changes(before, after) == [("tool f (shop)", kind, "changed", where)]


def test_a_miss_is_an_error_even_where_the_recording_failed_too():
    refusal = {"error": {"message": "No."}}
    missed = Agent(mode="replay").ask(refusal, 400, "miss")
    assert changes(Agent().ask(refusal, 400), missed) == [(MODEL, "errors", "changed", "outcome")]
    assert (MODEL, "errors", "added", "outcome") in changes(Agent(), missed)


def test_other_requests_are_steps_whatever_the_local_port():
    def fetching(url):
        return Agent().add(exchange(Request("GET", url), b"", channel="http"))

    found = changes(fetching("http://localhost:1/a?q=x"), fetching("http://localhost:2/a?q=y"))
    assert found == [("GET http://localhost/a", "arguments", "changed", "query.q")]


def test_another_exit_code_is_an_error():
    crashed = refund()
    crashed.footer.exit_code = 1
    assert changes(refund(), crashed) == [("agent", "errors", "changed", "exit_code")]


def test_an_inserted_call_is_told_from_a_changed_one_of_the_same_tool():
    before = Agent().mcp("s", "find", {"q": "blue teapots", "n": 1})
    after = Agent().mcp("s", "find", {"id": 9}).mcp("s", "find", {"q": "blue teapots", "n": 2})
    assert changes(before, after) == [
        ("tool find (s)", "tools", "added", ""),
        ("tool find (s)", "arguments", "changed", "n"),
    ]


def test_turns_in_another_order_are_one_change():
    def agent(tools):
        agent = Agent()
        for tool in tools:
            agent.turn(tool, {}, f"did {tool}")
        return agent.model(text="Done.")

    assert changes(agent("abc"), agent("bca")) == [("tool a (shop)", "tools", "moved", "")]


def test_a_question_inserted_in_a_chat_leaves_the_others_alone():
    def chat(questions):
        agent = Agent().model(text="Hello.")
        for question in questions:
            agent.messages.append({"role": "user", "content": question})
            agent.model(text="Yes.")
        return agent

    assert changes(chat("ac"), chat("abc")) == [
        (MODEL, "prompts", "added", ""),
        (MODEL, "prompts", "added", "user"),
        (MODEL, "text", "added", "answer"),
    ]


def test_a_result_that_the_agent_passes_on_differently():
    def agent(reported):
        return Agent().model(("a", "f", {})).mcp("s", "f", {}, "all").report("a", reported).model()

    found = changes(agent("[all]"), agent("[some]"))
    assert found == [("tool f (s)", "prompts", "changed", "reported_result")]


def test_a_value_of_any_type_anywhere_in_the_traffic_is_compared():
    def small():
        agent = Agent(tools=[{"function": {"name": "f", "parameters": {"required": ["n"]}}}])
        return agent.lists("shop", "f").turn("f", {"n": 1}).model(text="Done.")

    kinds = set()
    for seq, sent in enumerate(small().exchanges):
        body, reply = sent.request.body, json.loads(sent.reply)
        variants = [(odd, reply) for odd in with_one_value_replaced(body) if isinstance(odd, dict)]
        for odd_body, odd_reply in variants + [(body, r) for r in with_one_value_replaced(reply)]:
            odd = small()
            odd.exchanges[seq].request.body = odd_body
            odd.exchanges[seq].frames[0].data = json.dumps(odd_reply).encode()
            kinds.update(kind for _, kind, _, _ in changes(small(), odd))
    assert kinds == set(KINDS)


def test_a_list_that_moves_along_is_two_changes():
    def listing(ids):
        return Agent().mcp("s", "f", {}, json.dumps([{"id": id} for id in ids]))

    assert changes(listing(range(1, 50)), listing(range(49))) == [
        ("tool f (s)", "results", "added", "result[0]"),
        ("tool f (s)", "results", "removed", "result[48]"),
    ]


def test_structured_content_is_compared_where_the_text_is_the_same():
    before, after = (Agent().mcp("s", "f", {}, structuredContent={"n": n}) for n in (1, 2))
    assert changes(before, after) == [("tool f (s)", "results", "changed", "structuredContent.n")]
