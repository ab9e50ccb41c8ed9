import base64
import json
import re
from datetime import datetime
from pathlib import Path

import pytest
from typer.testing import CliRunner

from playhead_core.cassette import load
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Ending, Exchange, Request
from tests.analysis.traffic import Agent, exchange, refund, rpc
from tests.support.cli import app

BINARY = b"\x89\xff\x00"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refund(temperature=0.5).save(Path("cassettes/refund.cassette"))
    odd = Agent("\ud83d", seed=2**70).turn("f", {"cut": "\ud83d"}, "No.", isError=True)
    odd.model(("id", "own", {})).ask({"error": {"message": "Slow down."}}, 429)
    odd.stdio("shop", rpc("nope"), {"jsonrpc": "2.0", "id": 1, "error": {"code": -32601}})
    upload = Request("PUT", "https://files.example:8443/up?a=1&b=", [("x-a", "1")], BINARY)
    odd.add(exchange(upload, BINARY, channel="http"))
    odd.add(Exchange(0, 0, "http", Request("GET", "https://down.example/")))
    odd.exchanges[-1].ending = Ending(5, "broken", "connection refused")
    odd.save(Path("cassettes/more/odd.cassette"))


def export(*paths, to, out):
    arguments = ["export", *paths, "--to", to, "--out", out]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0


def spans(*paths):
    export(*paths, to="otlp", out="spans.json")
    [line] = Path("spans.json").read_text().splitlines()
    return [each["scopeSpans"][0]["spans"] for each in json.loads(line)["resourceSpans"]]


def attributes(span):
    return {each["key"]: next(iter(each["value"].values())) for each in span["attributes"]}


def test_jsonl_is_lossless_both_ways():
    export(to="jsonl", out="text")
    export("text", to="cassette", out="binary")
    for name in ("refund", "more/odd"):
        original = Path(f"cassettes/{name}.cassette")
        assert load(Path(f"text/{name}.jsonl")) == load(original)
        assert load(Path(f"binary/{name}.cassette")) == load(original)
    assert Path("binary/refund.cassette").read_bytes().startswith(b"\x89PLAYHEAD")


def test_har_has_every_field_that_the_format_requires():
    export(to="har", out="all.har")
    log = json.loads(Path("all.har").read_text())["log"]
    assert (log["version"], [page["title"] for page in log["pages"]]) == (
        "1.2",
        ["refund", "more/odd"],
    )
    both = {"httpVersion", "cookies", "headers", "headersSize", "bodySize"}
    for entry in log["entries"]:
        assert entry["pageref"] in {page["id"] for page in log["pages"]}
        assert datetime.fromisoformat(entry["startedDateTime"]).tzinfo
        assert (entry["time"], entry["cache"]) == (sum(entry["timings"].values()), {})
        assert entry["request"].keys() >= both | {"method", "url", "queryString"}
        assert entry["response"].keys() >= both | {"status", "statusText", "redirectURL"}
        assert entry["response"]["content"].keys() >= {"size", "mimeType"}
    *_, upload, down = log["entries"]
    assert [each["name"] for each in upload["request"]["queryString"]] == ["a", "b"]
    assert base64.b64decode(upload["response"]["content"]["text"]) == BINARY
    assert (down["response"]["status"], down["response"]["_error"]) == (0, "connection refused")


def test_import_reads_har_back():
    def traffic(path):
        return [
            (each.channel, each.request.method, each.request.url, each.request.body, each.reply)
            for each in load(Path(path)).exchanges
        ]

    export(to="har", out="har")
    assert CliRunner().invoke(app, ["import", "har", "--out", "back"]).exit_code == 0
    for name in ("refund", "more/odd"):
        assert traffic(f"back/{name}.cassette") == traffic(f"cassettes/{name}.cassette")


def test_a_run_is_a_trace_under_the_genai_and_mcp_names():
    [[root, listing, chat, lookup, *rest]] = spans("refund")
    assert [span["name"] for span in (root, listing, chat, lookup)] == [
        "invoke_agent refund",
        "tools/list",
        "chat gpt-4o-2024-08-06",
        "tools/call lookup",
    ]
    assert re.fullmatch("[0-9a-f]{32} [0-9a-f]{16}", f"{root['traceId']} {root['spanId']}")
    assert {span["parentSpanId"] for span in (listing, chat, lookup, *rest)} == {root["spanId"]}
    assert len({span["spanId"] for span in (root, listing, chat, lookup, *rest)}) == 7
    assert (chat["startTimeUnixNano"], chat["endTimeUnixNano"]) == (
        "1767614400100000000",
        "1767614400150000000",
    )
    expected = {
        "gen_ai.provider.name": "openai",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.usage.input_tokens": "1000",
        "gen_ai.response.finish_reasons": {"values": [{"stringValue": "tool_calls"}]},
        "server.address": "api.openai.com",
        "playhead.cost_usd": 0.0035,
    }
    assert attributes(chat).items() >= expected.items()
    expected = {
        "mcp.method.name": "tools/call",
        "jsonrpc.request.id": "1",
        "network.transport": "pipe",
        "gen_ai.tool.name": "lookup",
        "gen_ai.tool.call.arguments": '{"order":7}',
    }
    assert attributes(lookup).items() >= expected.items()


def test_an_absurd_time_still_fits_its_field():
    agent = Agent().model().model()
    agent.exchanges[0].at_ms, agent.exchanges[1].at_ms = -4e13, 4e13
    agent.save(Path("absurd.cassette"))
    assert [0 <= int(span["endTimeUnixNano"]) < 2**64 for span in spans("absurd")[0]] == [True] * 3


def test_failures_are_spans_with_an_error_type():
    _, odd = spans()
    failed = [(span["name"], attributes(span)["error.type"]) for span in odd if "status" in span]
    assert failed == [
        ("tools/call f", "tool_error"),
        ("chat gpt-4o-2024-08-06", "429"),
        ("nope", "-32601"),
        ("GET", "_OTHER"),
    ]
    assert [span["name"] for span in odd if span["kind"] == 1][1:] == ["execute_tool own"]


@pytest.mark.parametrize(
    ("paths", "to", "out", "cause"),
    [
        (["refund"], "har", "cassettes/refund.cassette", "is one of the inputs"),
        ([], "cassette", "link", "is one of the inputs"),
        (["refund"], "otlp", "cassettes/more/odd.cassette", "would not be a cassette"),
        ([], "jsonl", "all.jsonl", "cannot hold 2 runs"),
        (["refund"], "jsonl", "refund.txt", "must end in .jsonl"),
        (["refund", "refund.jsonl"], "har", "out", "would both become out/refund.har"),
        ([], "parquet", "refund.jsonl", "needs a folder"),
        (["refund", "broken.cassette"], "har", "all.har", "broken.cassette is empty"),
    ],
)
def test_a_refusal_changes_no_file(paths, to, out, cause):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    Path("link").symlink_to("cassettes")
    Path("broken.cassette").touch()
    refund().save(Path("refund.jsonl"))
    before = files()
    with pytest.raises(PlayheadError, match=cause):
        export(*paths, to=to, out=out)
    assert files() == before
