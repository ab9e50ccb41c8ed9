import pytest

from tests.analysis.checks.deciding import (
    FAIL,
    INCONCLUSIVE,
    INFRA_ERROR,
    PASS,
    as_run,
    decide,
    status,
)
from tests.analysis.traffic import Agent, refund


@pytest.fixture(scope="module")
def run():
    """One for all the queries, so that its tables are built once."""
    return as_run(refund())


@pytest.mark.parametrize(
    ("limit", "spent", "step"),
    [
        ("max_tokens", 3300, 1),
        ("max_cost_usd", 0.0105, 0.0001),
        ("max_seconds", 0.9, 0.001),
        ("max_turns", 3, 1),
        ("max_tool_calls", 2, 1),
    ],
)
def test_budget(limit, spent, step):
    assert status(refund(), "budget", **{limit: spent}) == PASS
    assert status(refund(), "budget", **{limit: spent - step}) == FAIL


def test_an_unknown_amount_is_not_within_budget():
    unmetered = refund().model(text="Bye.", usage=None)
    assert status(unmetered, "budget", max_tokens=10_000) == INCONCLUSIVE
    assert status(unmetered, "budget", max_tokens=10) == FAIL
    assert status(refund(model="our-own"), "budget", max_cost_usd=1) == INCONCLUSIVE
    assert status(Agent().mcp("shop", "a", {}), "budget", max_tokens=1) == INCONCLUSIVE
    untimed = refund()
    untimed.header.timed = False
    assert status(untimed, "budget", max_seconds=10) == INCONCLUSIVE


def test_a_replay_is_timed_by_its_recording():
    agent = refund(mode="replay")
    agent.footer.duration_ms = 1
    assert decide(agent, "budget", max_seconds=1).message == "seconds 0.3 of 1"
    agent.exchanges[0].ending.overlaps = 1
    assert decide(agent, "budget", max_seconds=1).message == "seconds 0.25 of 1"


@pytest.mark.parametrize(
    ("kind", "parameters", "expected"),
    [
        ("output_contains", {"values": ["Refunded", "$20"]}, PASS),
        ("output_contains", {"values": ["Refunded", "$25"]}, FAIL),
        ("output_contains", {"values": ["Refunded", "$25"], "mode": "any"}, PASS),
        ("output_contains", {"values": "refunded"}, FAIL),
        ("output_contains", {"values": "refunded", "ignore_case": True}, PASS),
        ("output_not_contains", {"values": ["sorry"]}, PASS),
        ("output_not_contains", {"values": ["sorry", "$20"]}, FAIL),
        ("output_matches", {"pattern": r"\$\d+"}, PASS),
        ("output_matches", {"pattern": "^refunded"}, FAIL),
        ("output_matches", {"pattern": "^refunded", "ignore_case": True}, PASS),
    ],
)
def test_output(kind, parameters, expected):
    verdict = decide(refund(answer="Refunded $20."), kind, **parameters)
    assert (verdict.verdict, verdict.evidence) == (expected, (5,))


def test_no_answer_is_not_a_clean_answer():
    verdict = decide(Agent().turn("lookup", {}), "output_not_contains", values="sorry")
    assert (verdict.verdict, verdict.vacuous) == (INCONCLUSIVE, True)


@pytest.mark.parametrize(
    ("query", "expect", "expected", "evidence"),
    [
        ("from tool_calls where outcome = 'error'", "no_rows", PASS, ()),
        ("from tool_calls where tool = 'refund'", "no_rows", FAIL, (3, 4)),
        # The budget's figures are those of the metrics.
        (
            "select (input_tokens + output_tokens, turns, cost_usd) = (3300, 3, 0.0105) from run_metrics",
            True,
            PASS,
            (),
        ),
        ("select seq < 5, seq from model_calls", True, FAIL, (5,)),
        ("select cache_write_tokens < 5 from model_calls", True, INCONCLUSIVE, ()),
        ("select 1", True, INFRA_ERROR, ()),
        ("from tool_cals", "no_rows", INFRA_ERROR, ()),
    ],
)
def test_sql(run, query, expect, expected, evidence):
    verdict = decide(run, "sql", query=query, expect=expect)
    assert (verdict.verdict, verdict.evidence) == (expected, evidence), verdict.message


def test_sql_reaches_no_file(run, tmp_path):
    (tmp_path / "private.csv").write_text("word\nswordfish\n")
    verdict = decide(run, "sql", query=f"from read_csv('{tmp_path}/private.csv')")
    assert verdict.verdict == INFRA_ERROR
    assert "disabled" in verdict.message


def cut_off():
    agent = refund()
    agent.footer = None
    return agent


@pytest.mark.parametrize(
    ("agent", "doubt"),
    [
        (cut_off(), INCONCLUSIVE),
        (refund().ask({"error": {"message": "no recording"}}, 400, source="miss"), INCONCLUSIVE),
        (refund().ask({"strange": 1}).model(text="Refunded."), INCONCLUSIVE),
        (refund().ask({"error": {"message": "overloaded"}}, 529), INFRA_ERROR),
    ],
)
def test_missing_traffic_leaves_only_what_was_seen(agent, doubt):
    assert status(agent, "tool_called", tool="refund") == PASS
    assert status(agent, "tool_called", tool="refund", max_count=0) == FAIL
    assert status(agent, "tool_called", tool="refund", max_count=1) == doubt
    assert status(agent, "tool_called", tool="notify") == doubt
    assert status(agent, "output_contains", values="Refunded") == doubt
    assert status(agent, "sql", query="from tool_calls where tool = 'refund'") == FAIL
    lacks = "select 1 where not exists (from tool_calls where tool = 'notify')"
    assert status(agent, "sql", query=lacks) == doubt


def test_an_error_that_was_survived_or_injected_is_not_infrastructure():
    error = {"error": {"message": "slow down"}}
    assert status(refund().ask(error, 429).model(text="Bye."), "budget", max_turns=4) == PASS
    assert status(refund().ask(error, 429, source="fault"), "tool_called", tool="notify") == FAIL


def test_an_empty_run_passes_nothing():
    assert status(Agent(), "budget", max_tool_calls=5) == INCONCLUSIVE
