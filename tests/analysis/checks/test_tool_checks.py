import socket

import pytest

from tests.analysis.checks.deciding import (
    FAIL,
    INCONCLUSIVE,
    PASS,
    calling,
    calls,
    decide,
    offering,
    status,
)
from tests.analysis.traffic import Agent, refund


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"tool": "refund"}, PASS),
        ({"tool": "mcp__shop__refund"}, PASS),
        ({"tool": "refund", "server": "shop", "arguments": {"amount": 20.0}}, PASS),
        ({"tool": "refund", "server": "bank"}, FAIL),
        ({"tool": "refund", "arguments": {"amount": 25}}, FAIL),
        ({"tool": "refund", "min_count": 2}, FAIL),
        ({"tool": "refund", "max_count": 0}, FAIL),
        ({"tool": "delete", "max_count": 0}, PASS),
        ({"tool": "delete"}, FAIL),
        ({"tool": "refnud"}, FAIL),
        ({"tool": "bank.refund", "max_count": 0}, PASS),
        ({"tool": "refund", "server": "bank", "max_count": 0}, PASS),
        ({"tool": "refund", "arguments": {"amount": 25, "force": True}, "max_count": 0}, PASS),
    ],
)
def test_tool_called(parameters, expected):
    assert status(refund(), "tool_called", **parameters) == expected


@pytest.mark.parametrize(
    "wanted",
    [
        {"n": True},
        {"gone": None},
        {"deep": {"x": 1}},
        {"deep": {"x": True, "y": 2}},
        {"x": 1},
        {"n": "1"},
    ],
)
def test_arguments_are_not_loosely_equal(wanted):
    agent = calling(("a", {"n": 1, "deep": {"x": 1, "y": 2}}))
    assert status(agent, "tool_called", tool="a", arguments=wanted) == FAIL
    assert status(agent, "tool_called", tool="a", arguments={"deep": {"y": 2, "x": 1.0}}) == PASS


def test_a_call_names_both_its_exchanges():
    assert decide(refund(), "tool_called", tool="refund").evidence == (3, 4)


@pytest.mark.parametrize(
    ("banned", "offered", "expected"),
    [
        ("refnud", "refund", INCONCLUSIVE),
        ("refunds", "refund", INCONCLUSIVE),
        ("deleteUser", "delete_user", INCONCLUSIVE),
        ("delete_*", "delete_user", INCONCLUSIVE),
        ("refund", "mcp__shop__refund", INCONCLUSIVE),
        ("refund", "refund", PASS),
        ("refund", "get_refund", PASS),
        ("delete_user", "create_user", PASS),
        ("set_user", "get_user", PASS),
        ("search_v1", "search_v2", PASS),
        ("mcp__bank__refund", "mcp__shop__refund", PASS),
        ("cp", "cd", PASS),
    ],
)
def test_a_ban_passes_unless_its_tool_looks_misspelt(banned, offered, expected):
    agent = offering(**{offered: {}}).model(text="No.")
    verdict = decide(agent, "tool_called", tool=banned, max_count=0)
    assert verdict.verdict == expected
    assert expected == PASS or verdict.message.endswith(f"did you mean {offered}?")


@pytest.mark.parametrize(
    ("kind", "parameters", "meant"),
    [
        ("tool_called", {"tool": "refund", "server": "shpo", "max_count": 0}, "shop"),
        ("tool_called", {"tool": "refund", "arguments": {"amout": 20}, "max_count": 0}, "amount"),
        ("tool_called", {"tool": "shop.refund", "max_count": 0}, "refund"),
        ("ordering", {"tool": "shop/refund", "required_before": "lookup"}, "refund"),
        ("ordering", {"tool": "refnud", "required_before": "lookup"}, "refund"),
        ("valid_arguments", {"tool": "refnud"}, "refund"),
        ("confirmation_before_tool", {"tool": "refnud"}, "refund"),
        (
            "confirmation_before_tool",
            {"tools": {"refnud": {"destructive": True}, "*": {"state_changing": False}}},
            "refund",
        ),
        ("skill_activated", {"skill": "pakcing", "max_count": 0}, "packing"),
        ("delegated_to", {"agent": "biling", "max_count": 0}, "billing"),
    ],
)
def test_no_rule_passes_by_a_misspelt_name(kind, parameters, meant):
    agent = calls(refund(), ("Skill", {"skill": "packing"}), "transfer_to_billing")
    verdict = decide(agent.model(text="Over."), kind, **parameters)
    assert verdict.verdict == INCONCLUSIVE
    assert verdict.message.endswith(f"did you mean {meant}?")


@pytest.mark.parametrize("limits", [{}, {"max_count": 0}])
def test_tools_that_would_not_show_decide_nothing(limits):
    assert (
        status(Agent().model(text="Action: a"), "tool_called", tool="a", **limits) == INCONCLUSIVE
    )
    assert status(Agent().lists("shop", "b"), "tool_called", tool="a", **limits) == INCONCLUSIVE


@pytest.mark.parametrize(
    ("turns", "passing"),
    [
        (["a", "b"], {"strict", "unordered", "subset", "superset", "in_order"}),
        ([["b", "a"]], {"strict", "unordered", "subset", "superset", "in_order"}),
        (["b", "a"], {"unordered", "subset", "superset"}),
        (["a", "a", "b"], {"superset", "in_order"}),
        (["a", "b", "c"], {"superset", "in_order"}),
        (["b", "c", "a"], {"superset"}),
        (["a", "a"], set()),
        (["a"], {"subset"}),
        ([], {"subset"}),
    ],
)
def test_trajectory(turns, passing):
    for mode in ("strict", "unordered", "subset", "superset", "in_order"):
        found = status(calling(*turns), "trajectory", calls=["a", "b"], mode=mode)
        assert found == (PASS if mode in passing else FAIL), mode


@pytest.mark.parametrize("mode", ["unordered", "subset", "superset"])
def test_a_loose_entry_does_not_take_the_call_of_a_strict_one(mode):
    listed = [{"tool": "a", "arguments": {}}, {"tool": "a", "arguments": {"q": 1}}]
    assert (
        status(calling(("a", {"q": 1}), ("a", {"q": 2})), "trajectory", calls=listed, mode=mode)
        == PASS
    )


@pytest.mark.parametrize("mode", ["strict", "unordered", "subset", "superset", "in_order"])
def test_arguments_compare_one_way_in_every_mode(mode):
    def passing(arguments):
        agent, listed = calling(("a", {"q": 1, "r": 2})), [{"tool": "a", "arguments": arguments}]
        ways = ("exact", "superset", "subset", "ignore")
        return {
            way
            for way in ways
            if status(agent, "trajectory", calls=listed, mode=mode, argument_mode=way) == PASS
        }

    assert passing({"q": 1}) == {"superset", "ignore"}
    assert passing({"q": 1, "r": 2, "s": 3}) == {"subset", "ignore"}
    assert len(passing({"r": 2, "q": 1})) == 4


def test_an_entry_has_its_own_argument_mode():
    listed = [{"tool": "a", "arguments": {"q": 1}, "argument_mode": "exact"}]
    assert status(calling(("a", {"q": 1, "r": 2})), "trajectory", calls=listed) == FAIL


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["a", "b"], PASS),
        (["b", "a"], FAIL),
        ([["a", "b"]], FAIL),
        (["b"], FAIL),
        (["b", "a", "b"], FAIL),
    ],
)
def test_ordering(turns, expected):
    assert status(calling(*turns), "ordering", tool="b", required_before="a") == expected


def test_ordering_on_the_wire_waits_for_the_result():
    agent = Agent().mcp("shop", "a", {}).mcp("shop", "b", {})
    assert status(agent, "ordering", tool="b", required_before="a") == PASS
    agent.exchanges[0].ending.overlaps = 1
    assert status(agent, "ordering", tool="b", required_before="a") == FAIL


def test_ordering_with_no_dependent_call_says_so():
    verdict = decide(calling("a"), "ordering", tool="b", required_before="a")
    assert (verdict.verdict, verdict.message) == (PASS, "nothing to look at: b was not called")


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, FAIL),
        ({"min_rate": 0.66}, PASS),
        ({"min_rate": 0.67}, FAIL),
        ({"min_rate": 0.5, "max_unnecessary_rate": 0.25}, PASS),
        ({"min_rate": 0.5, "max_unnecessary_rate": 0.24}, FAIL),
    ],
)
def test_tool_hit_rate(limits, expected):
    agent = calling("search", "search", "fetch", "delete")
    assert (
        status(agent, "tool_hit_rate", expected=["search", "fetch", "save", "fetch"], **limits)
        == expected
    )


COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
OPENAPI = {"type": "OBJECT", "properties": {"type": {"type": "STRING", "nullable": True}}}
LOCAL_REF = {"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("schema", "arguments", "expected"),
    [
        (COUNT, {"n": 1}, PASS),
        (COUNT, {"n": "1"}, FAIL),
        (COUNT, {}, FAIL),
        (COUNT, [1], FAIL),
        (OPENAPI, {"type": None}, PASS),
        (OPENAPI, {"type": 1}, FAIL),
        (LOCAL_REF, {"n": "x"}, FAIL),
        ({"type": "object", "required": 3}, {}, INCONCLUSIVE),
        ({"$ref": "#"}, {}, INCONCLUSIVE),
    ],
)
def test_valid_arguments(schema, arguments, expected):
    assert status(calls(offering(a=schema), ("a", arguments)), "valid_arguments") == expected


def test_an_unknown_tool_is_invalid():
    verdict = decide(calls(offering(search=COUNT), "serch"), "valid_arguments")
    assert (verdict.verdict, verdict.message) == (
        FAIL,
        "there is no tool serch; did you mean search?",
    )


def test_a_reference_is_never_fetched(monkeypatch, tmp_path):
    dialled = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: dialled.append(address) or [])
    (tmp_path / "any.json").write_text("{}")
    for url in ("http://schemas.invalid/a.json", (tmp_path / "any.json").as_uri()):
        assert status(calls(offering(a={"$ref": url}), "a"), "valid_arguments") == INCONCLUSIVE
    assert not dialled


def test_calls_on_the_wire_are_held_to_the_listing():
    def listed():
        return Agent().lists("shop", {"name": "a", "inputSchema": COUNT})

    assert status(listed().mcp("shop", "a", {"n": 1}), "valid_arguments") == PASS
    assert status(listed().mcp("shop", "a", {}), "valid_arguments") == FAIL
    assert status(listed().mcp("shop", "b", {}), "valid_arguments") == FAIL
    assert status(Agent().mcp("shop", "a", {}), "valid_arguments") == INCONCLUSIVE


@pytest.mark.parametrize(
    ("profile", "call"),
    [
        (None, ("Skill", {"skill": "pdf"})),
        ("claude", ("Skill", {"skill": "office:pdf"})),
        ("gemini", ("activate_skill", {"name": "pdf"})),
        ("pi", ("read", {"path": "/w/.pi/skills/pdf/SKILL.md"})),
    ],
)
def test_skill_activated(profile, call):
    agent = calling(call)
    agent.header.setup.agent = profile
    assert status(agent, "skill_activated", skill="pdf") == PASS
    assert status(agent, "skill_activated", skill="pdf", max_count=0) == FAIL
    assert status(agent, "skill_activated", skill="xlsx") == FAIL


def test_naming_a_skill_does_not_activate_it():
    assert (
        status(
            offering(Skill={}).model(text="I used the pdf skill."), "skill_activated", skill="pdf"
        )
        == FAIL
    )


@pytest.mark.parametrize(
    "call",
    [
        ("Task", {"subagent_type": "billing-agent"}),
        ("Agent", {"subagent_type": "billing-agent"}),
        ("transfer_to_billing_agent", {}),
        ("transfer_to_agent", {"agent_name": "billing_agent"}),
    ],
)
def test_delegated_to(call):
    assert status(calling(call), "delegated_to", agent="Billing agent") == PASS
    assert status(calling(call), "delegated_to", agent="billing") == FAIL


def test_a_delegation_that_names_nobody_decides_nothing():
    assert (
        status(calling("transfer_to_agent"), "delegated_to", agent="billing", max_count=0)
        == INCONCLUSIVE
    )
