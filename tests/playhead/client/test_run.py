import asyncio
import os
from contextlib import chdir
from dataclasses import fields, replace

import duckdb
import mcp
import pytest

import playhead
from playhead import PlayheadError, use_cassette
from playhead.client import records
from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.checks.verdicts import Status, Verdict
from playhead_replayer.scripted import Turn
from tests.support.agent_programs.kit import ask

CALLED = {"kind": "tool_called", "tool": "refund", "arguments": {"amount": 5}}
NOT_CALLED = {"kind": "tool_called", "tool": "refund", "arguments": {"amount": 6}}


@pytest.fixture
def run(here, upstream):
    os.environ.update(upstream.env)
    with use_cassette("run", mode="all") as run:
        ask('call refund {"amount": 5}')
        ask("thanks")
    return run


def test_inside_a_block_the_run_is_what_has_happened_so_far(run):
    with use_cassette("run") as again:
        assert (again.tool_calls, again.answer) == ([], None)
        ask('call refund {"amount": 5}')
        assert again.metrics()["model_calls"] == 1
        again.check([CALLED, {"kind": "budget", "max_tool_calls": 1}])
        ask("thanks")
        assert again.sql("select count(*) as n from model_calls") == [{"n": 2}]
    assert again.tool_calls == run.tool_calls == playhead.load("run").tool_calls
    assert again.model_calls == run.model_calls
    assert again.path == run.path


def test_calls_metrics_and_sql(run):
    assert [(call.tool, call.arguments) for call in run.tool_calls] == [("refund", {"amount": 5})]
    assert [call.text for call in run.model_calls] == [None, "You said: thanks"]
    assert run.metrics(expect="refund")["tool_hit_rate"] == 1
    query = "select arguments from tool_calls where tool = $tool"
    assert run.sql(query, tool="refund") == [{"arguments": {"amount": 5}}]
    assert run.sql(query, tool="' or true --") == []
    with pytest.raises(PlayheadError, match="nowhere"):
        run.sql("from nowhere")


def test_checks_come_as_values_or_from_a_file(run, here):
    (here / "rules.yml").write_text("assertions:\n  - {kind: tool_called, tool: refund}\n")
    for rules in (CALLED, (CALLED,), {"assertions": [CALLED]}, "rules.yml", here / "rules.yml"):
        assert [each.verdict for each in run.verdicts(rules)] == ["PASS"]
    run.check([CALLED, NOT_CALLED | {"required": False}])
    run.check({"kind": "file_exists", "path": "rules.yml"}, workspace=here.folder)
    with pytest.raises(AssertionError, match=r"(?s)FAIL +tool_called refund.*1 PASS, 1 FAIL"):
        run.check([CALLED, NOT_CALLED])
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        run.check({"kind": "file_exists", "path": "rules.yml"})


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"kind": "tool_caled"}, r"^assertions\[0\]: .* did you mean tool_called"),
        ([], "^assertions: must not be empty"),
        (CALLED | {"arguments": {"amount": {5}}}, "which is not a JSON value"),
        ("absent.yaml", "absent.yaml"),
    ],
)
def test_bad_checks_say_what_is_wrong(run, rules, message):
    with pytest.raises(PlayheadError, match=message):
        run.check(rules)


def test_a_judges_calls_are_recorded_apart_from_the_agents(here, upstream):
    os.environ |= upstream.env | {"OPENAI_API_KEY": "made-up"}
    upstream.script = lambda _: Turn('{"reasoning": "Polite.", "score": 0.9}')
    for mode in ("once", "none"):
        with use_cassette("run", mode=mode) as run:
            ask("hello")
            run.check({"kind": "judge", "rubric": "Is polite.", "model": "gpt-4o"})
        assert (len(run.model_calls), len(upstream.requests)) == (1, 2)


def test_the_mcp_sdk_reaches_a_mock_whose_state_can_be_checked_inside_the_block(here):
    (here / "desk").mkdir()
    (here / "desk/mock.yaml").write_text(
        "seed: {closed: []}\ntools: [{name: close}]\n"
        "responses: {close: [{mutate: [{append: {path: closed, value: 1}}]}]}\n"
    )

    async def agent(mode, **settings):
        async with use_cassette("run", mode=mode, **settings) as run:
            async with mcp.Client(os.environ["PLAYHEAD_MCP_DESK_URL"]) as client:
                await client.call_tool("close", {})
            if settings:
                run.check({"kind": "mock_state", "jsonpath": "$.closed"})
        return [(call.server, call.tool, call.outcome) for call in run.tool_calls]

    recorded = asyncio.run(agent("all", mock=[here / "desk"]))
    assert recorded == asyncio.run(agent("none")) == [("desk", "close", "ok")]


def test_the_clients_records_have_the_engines_fields():
    for own, engines in ((playhead.ToolCall, ToolCall), (playhead.Verdict, Verdict)):
        assert {each.name for each in fields(own)} == set(engines.__struct_fields__)
    assert [*map(str, records.Status)] == [*Status]


def test_a_tool_call_equals_one_written_with_the_first_releases_fields(run):
    written = playhead.ToolCall(
        model_seq=0,
        kind="function",
        server=None,
        tool="refund",
        requested_as="refund",
        arguments={"amount": 5},
        result=None,
        outcome="unanswered",
    )
    assert run.tool_calls == [written] == [replace(written, outcome_basis="flag", namespace="a")]


def test_sql_reads_files_from_the_working_folder_of_the_moment(run, here):
    (folder := here / "data").mkdir()
    (expected := folder / "expected.csv").write_text("tool\nrefund\n")
    with chdir(folder):
        assert run.sql("from 'expected.csv'") == run.sql("select tool from tool_calls")
        expected.unlink()
        folder.rmdir()
        assert run.sql("select tool from tool_calls") == [{"tool": "refund"}]
        run.check(CALLED)
        assert repr(run).endswith("run.cassette>")


def test_the_path_follows_a_cassette_that_changes_form(run, here):
    with use_cassette("run", mode="new_episodes", cassette_form="text") as updated:
        ask("more")
    assert updated.path == here / "cassettes/run.cassette-text"
    assert "You said: more" in updated.path.read_text()


def test_sql_values_are_duckdbs_own_both_ways(run):
    query = r"""select
        timestamptz '2020-01-02 03:04:05.678+02', timestamp '2020-01-02 03:04:05',
        date '2020-01-02', time '03:04:05', interval 90 minute, 1.50::decimal(4, 2),
        [1, null], [[1.5::double]], array_value(1, 2), {'type': 'date', 'value': 'x'},
        map([date '2020-01-02'], ['a']), '\xFF'::blob, 'inf'::double, 'é😀', true, null,
        (2 ** 100)::hugeint, '123e4567-e89b-12d3-a456-426614174000'::uuid
    """
    expected = duckdb.execute(query).fetchone()
    found = [*run.sql(query)[0].values()]
    assert [(type(each), each) for each in found] == [(type(each), each) for each in expected]
    for value in expected:
        assert run.sql("select $it as it", it=value) == [
            {"it": duckdb.execute("select $it", {"it": value}).fetchone()[0]}
        ]


def test_a_run_stays_as_it_was_when_its_cassette_is_recorded_again(run):
    loaded = playhead.load("run")
    with use_cassette("run", mode="all"):
        ask("other")
    assert run.answer == loaded.answer == "You said: thanks"
