from pathlib import Path

import pytest

from playhead_analysis.diff.comparison import compare
from playhead_analysis.diff.excerpts import excerpts
from playhead_analysis.run import Run
from playhead_core.exchange import Request
from tests.analysis.traffic import Agent, exchange, refund, rpc, rpc_result

MODEL = "model gpt-4o-2024-08-06"


def changes(before, after):
    steps = compare(*(Run("run", Path("run"), agent.cassette) for agent in (before, after)))
    return [(step.step, c.kind, c.action, c.where) for step in steps for c in step.changes]


def calling(*tools, overlapping=False, **settings):
    agent = Agent(**settings)
    for tool in tools:
        agent.mcp("shop", tool, {}, overlapping=overlapping)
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
        assert changes(*pair) == [
            ("tool lookup (shop)", "tools", action, ""),
            (MODEL, "prompts", action, ""),
        ]


def test_order_matters_unless_the_calls_were_parallel():
    assert changes(calling(*"abc"), calling(*"bca")) == [("tool a (shop)", "tools", "moved", "")]
    assert changes(calling(*"abc", overlapping=True), calling(*"cba")) == []
    # A replay is so quick that its calls always seem to overlap.
    assert changes(calling(*"ab"), calling(*"ba", overlapping=True, mode="replay"))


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
        (MODEL, "prompts", "changed", "system message"),
    ]


def test_a_history_that_is_cut_short_is_a_change():
    forgetful = Agent().turn("f", {})
    del forgetful.messages[2:]
    assert changes(Agent().turn("f", {}).model(), forgetful.model()) == [
        (MODEL, "prompts", "changed", "earlier tool results resent")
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
    crashed.closing.exit_code = 1
    assert changes(refund(), crashed) == [("agent", "errors", "changed", "exit_code")]


def test_changed_words_are_found_in_a_long_text():
    text = " ".join(f"w{number}" for number in range(8000))
    found = list(excerpts(text, text.replace("w10 ", "ten ").replace(" w7000", "")))
    assert found[0] == (
        "…w5 w6 w7 w8 w9 w10 w11 w12 w13 w14 w15…",
        "…w5 w6 w7 w8 w9 ten w11 w12 w13 w14 w15…",
    )
    assert [("w7000" in old, "w7000" in new) for old, new in found[1:]] == [(True, False)]
