import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from playhead.cli import application
from playhead.engine.setup import new_header
from playhead.mcp_testing.mock_drafting import draft, write_drafts
from playhead.project.loading import load_one
from playhead.scenarios.tasks import mock_in
from playhead_analysis.run import AnalysedRun
from playhead_core.cassette import Cassette
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Ending, Exchange, Frame, Head, Request
from playhead_core.protocols import mcp
from playhead_core.run_info import Setup
from playhead_replayer import mocks
from tests.replayer.mocks.driving import call, value
from tests.support.project import ROOT

REFUND = str(ROOT / "cassettes/refund.cassette")
TOOL = {"name": "t", "inputSchema": {"type": "object", "properties": {"a": {}, "b": {}}}}
LISTING = ("tools/list", {}, {"result": {"tools": [TOOL, TOOL | {"name": "unused"}]}})
PIECES = ["{{ x }}", "{%", "{#", "{", "}}", "{% endraw %}", "\r", "\n", " ", "\x85", "\x00", "é😀", "1e5", "tRue", "~", "'", '"', "\\", "#", ": "]  # fmt: skip
TEXTS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


def said(text):
    return {"result": {"content": [{"type": "text", "text": text}]}}


def called(arguments, answer, tool="t", source="live"):
    return "tools/call", {"name": tool, "arguments": arguments}, answer, source


def run_of(*steps, server="s"):
    cassette = Cassette(new_header("record", [], {}, Setup()))
    for seq, (method, params, answer, *source) in enumerate(steps):
        message = {"jsonrpc": "2.0", "id": seq}
        request = Request.over_stdio(server, message | {"method": method, "params": params})
        frames = [Frame(0, json.dumps(message | answer).encode() + b"\n")] if answer else []
        head = Head(0, source=source[0] if source else "live")
        cassette.exchanges.append(Exchange(seq, 0, "mcp", request, head, frames, Ending(0)))
    return AnalysedRun("run", Path("run.cassette"), cassette, {})


def drafted(folder, run, server="s"):
    (folder / "mock.yaml").write_text(draft(run, server))
    return mocks.load(folder)


def test_a_draft_answers_as_the_real_server_did(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app, path = application(["mock"]), tmp_path / "mocks/orders/mock.yaml"
    assert CliRunner().invoke(app, ["mock", "draft", REFUND]).exit_code == 0
    orders, text = mocks.load(path), path.read_text()
    calls = [each for each in load_one(REFUND).wire.operations if each.method == "tools/call"]
    assert len(calls) == 2
    for each in calls:
        response = call(orders, each.params["name"], **each.params["arguments"])
        assert response["result"] | {"isError": False} == mcp.answer_in(each.response)["result"] | {
            "isError": False
        }
    assert "readOnlyHint: true" in text
    assert "required property" in value(orders, "refund", order_id="A-1042")["error"]

    path.write_text("mine")
    assert "--force" in str(CliRunner().invoke(app, ["mock", "draft", REFUND]).exception)
    assert path.read_text() == "mine"
    CliRunner().invoke(app, ["mock", "draft", REFUND, "--force", "--server", "orders"])
    assert path.read_text() == text


def test_equal_calls_come_in_turn_and_others_get_no_answer(tmp_path):
    balances = [called({}, said(text)) for text in ("9", "9", "4")]
    others = [called({"a": 1}, said("1")), called({"a": 1, "c": [None]}, said("2"))]
    server = drafted(tmp_path, run_of(LISTING, *balances, *others))
    assert [value(server, "t") for _ in range(4)] == [9, 9, 4, 4]
    assert (value(server, "t", a=1), value(server, "t", a=1, c=[None])) == (1, 2)
    for arguments in ({"a": 2}, {"b": 1}, {"a": 1, "b": 1}):
        assert value(server, "t", **arguments)["error"] == "no_matching_rule"
    assert value(server, "unused")["error"] == "no call of this tool was recorded"


def test_only_the_servers_own_word_is_drafted(tmp_path):
    refusal = {"error": {"code": -32602, "message": "no"}}
    run = run_of(
        LISTING,
        called({"a": 1}, None),
        called({"a": 2}, said("injected"), source="fault"),
        called({"a": 3}, refusal),
        called({}, refusal, tool="invented"),
        called({}, said("5"), tool="hidden"),
    )
    server = drafted(tmp_path, run)
    assert "# Left out, with no answer from the server: 2 calls." in draft(run, "s")
    assert value(server, "t", a=2)["error"] == "no_matching_rule"
    assert call(server, "t", a=3)["result"] == said("no")["result"] | {"isError": True}
    assert "Unknown tool" in call(server, "invented")["error"]["message"]
    assert value(server, "hidden") == 5


@settings(max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))  # fmt: skip
@given(TEXTS)
@example("{{ x }}")
@example(" {{ x }}\r\n{% endraw %}")
def test_recorded_text_stays_text(tmp_path, text):
    as_json = json.dumps({text: [text, 1e22]}, indent=2, ensure_ascii=False)
    steps = [called({"a": text}, said(text)), called({"c": {text: text}}, said(as_json))]
    server = drafted(tmp_path, run_of(LISTING, *steps))
    assert call(server, "t", a=text)["result"] == said(text)["result"]
    assert call(server, "t", c={text: text})["result"] == said(as_json)["result"]


def test_a_servers_name_cannot_choose_the_folder(tmp_path):
    [path] = write_drafts(run_of(LISTING, server="../a b"), None, tmp_path, force=False)
    assert (path, mocks.load(path).name) == (tmp_path / "a-b-2c2c791a06/mock.yaml", "../a b")


def test_a_scenario_finds_a_draft_by_its_servers_name(tmp_path):
    [path] = write_drafts(run_of(LISTING, server="GitHub"), None, tmp_path, force=False)
    assert mock_in(tmp_path, "GitHub") == path


def test_a_server_that_is_not_there(tmp_path):
    with pytest.raises(PlayheadError, match="has no server named x; it has s"):
        write_drafts(run_of(LISTING), "x", tmp_path, force=False)
    with pytest.raises(PlayheadError, match="shows no MCP server with tools"):
        write_drafts(run_of(), None, tmp_path, force=False)
