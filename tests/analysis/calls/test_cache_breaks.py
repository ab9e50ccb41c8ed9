"""Where a prompt stopped being the last one's prefix, and what that cost."""

import pytest

from playhead_core.exchange import Request
from tests.analysis.checks.deciding import FAIL, INCONCLUSIVE, PASS, as_run, decide, status
from tests.analysis.teams import Team, says
from tests.analysis.traffic import MESSAGES_URL, exchange

LOOKUP, REFUND = ({"name": name, "input_schema": {"a": 1, "b": 2}} for name in ("lookup", "refund"))
ASKED = {"role": "user", "content": "Refund order 7."}
SAID = {"role": "assistant", "content": "Which of the two orders do you mean?"}
MARKED = {"type": "text", "text": ASKED["content"], "cache_control": {"type": "ephemeral"}}


def two_calls(read=0, written=10_000, **changes):
    """The first call writes some tokens to the cache, and the second has 100 more."""
    team = Team()
    body = {"model": "claude-sonnet-4-5", "system": "It is 10:01.", "tools": [LOOKUP, REFUND]}
    first = body | {"messages": [ASKED | {"content": [MARKED]}]}
    second = body | {"messages": [ASKED, SAID, ASKED]} | changes
    for sent, counts in ((first, (0, written)), (second, (read, written and 10_100 - read))):
        usage = dict(zip(("cache_read_input_tokens", "cache_creation_input_tokens"), counts))  # noqa: B905
        usage |= {"input_tokens": 5 if written else 10_000, "output_tokens": 9}
        reply = {"type": "message", "content": [{"type": "text", "text": SAID["content"]}]}
        team.add(exchange(Request("POST", MESSAGES_URL, [], sent), reply | {"usage": usage}))
    return team


def breaks(team):
    return [(each.cause, each.place, each.lost_tokens) for each in as_run(team).cache_breaks]


@pytest.mark.parametrize(
    ("changes", "cause", "place"),
    [
        ({"model": "claude-haiku-4-5"}, "model", "model"),
        ({"tools": [REFUND, LOOKUP], "system": "Other."}, "tools", "order of tools, at 0"),
        ({"tools": [LOOKUP]}, "tools", "list of tools, at 1"),
        (
            {"tools": [LOOKUP, REFUND | {"input_schema": {"b": 2, "a": 1}}]},
            "tools",
            "tool refund, at character 10",
        ),
        ({"system": "It is 10:02."}, "system", "system prompt, at character 10"),
        ({"tool_choice": {"type": "any"}}, "settings", "tool_choice, at character 0"),
        (
            {"messages": [ASKED | {"content": "Refund…"}, SAID, ASKED]},
            "history",
            "message 1 (user), at character 6",
        ),
        ({}, "unexplained", None),
        ({"written": 0}, "not_cached", None),
    ],
)
def test_the_first_change_is_named(changes, cause, place):
    assert breaks(two_calls(**changes)) == [(cause, place, 10_000)]


def test_a_cache_that_was_read_is_no_break_though_its_marker_moved():
    assert breaks(two_calls(read=10_000)) == []
    assert status(two_calls(read=10_000), "no_cache_breaks") == PASS


def test_a_pause_lets_the_cache_expire_which_is_not_the_agents_doing():
    team = two_calls()
    team.exchanges[1].at_ms = 6 * 60_000
    assert breaks(team) == [("expired", None, 10_000)]
    assert status(team, "no_cache_breaks") == PASS
    assert status(team, "no_cache_breaks", causes="expired") == FAIL


def test_the_cost_is_that_of_writing_again_what_could_have_been_read():
    team = two_calls(read=4_000, system="It is 10:02.")
    [found] = as_run(team).cache_breaks
    assert (found.before, found.after, found.lost_tokens) == ("It is 10:01.", "It is 10:02.", 6000)
    assert found.cost_usd == pytest.approx(6000 * (3.75 - 0.30) / 1e6)
    assert decide(team, "no_cache_breaks").message == (
        "1 cache break in 1 call, costing $0.0207; exchange 1 changed the system prompt, "
        "at character 10: 'It is 10:01.' → 'It is 10:02.'"
    )
    limits = ({"max_count": 1}, {"max_cost_usd": 0.03}, {"max_cost_usd": 0.02})
    assert [status(team, "no_cache_breaks", **each) for each in limits] == [PASS, PASS, FAIL]


def test_without_cache_usage_a_change_is_seen_and_its_cost_is_unknown():
    chat = Team().agent().model(text="Hello")
    chat.request["model"] = "gpt-4o-mini"
    says(chat, "Hi").model(text="Yes?")
    assert breaks(chat) == [("model", "model", None)]
    assert status(chat, "no_cache_breaks") == FAIL
    assert status(chat, "no_cache_breaks", max_cost_usd=1) == INCONCLUSIVE
    assert status(chat, "no_cache_breaks", causes="expired") == INCONCLUSIVE


def test_another_conversation_in_between_is_no_break():
    team = Team()
    team.delegating(team.shop()).model(text="Done.")
    assert breaks(team) == []
