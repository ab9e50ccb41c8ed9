import base64
import gzip
import io
import json
import zlib
from datetime import UTC, datetime

import brotli
import pytest
import yaml

from playhead_core.exchange import header
from playhead_core.protocols import dialects
from playhead_core.streams.compression import zstd
from tests.analysis.formats.recordings import (
    ANSWER,
    ANSWER_BYTES,
    ANSWER_TEXT,
    ASKED,
    imported,
    interaction,
    vcr,
)
from tests.analysis.traffic import CHAT_URL, rpc, sse

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)
IN_BASE64 = base64.b64encode(ANSWER_BYTES).decode()
PLAIN = vcr(interaction())


def ruby(body):
    return f"""---
http_interactions:
- request:
    method: post
    uri: {CHAT_URL}
    body:
      encoding: UTF-8
      string: '{json.dumps(ASKED)}'
  response:
    status:
      code: 200
    body:
      encoding: ASCII-8BIT
      {body}
  recorded_at: Mon, 05 Jan 2026 12:00:00 GMT
recorded_with: VCR 6.4.0
"""


def har_entry(content, started="2026-01-05T12:00:00.000Z", status=200):
    return {
        "startedDateTime": started,
        "time": 900,
        "timings": {"blocked": -1, "connect": 50, "ssl": 30, "wait": 250, "receive": 600},
        "request": {"method": "POST", "url": CHAT_URL, "postData": {"text": json.dumps(ASKED)}},
        "response": {"status": status, "headers": [], "content": content},
    }


def har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}})


def laid_out(request, response):
    return vcr({"request": {"method": "POST", "uri": CHAT_URL} | request, "response": response})


FILES = {
    "vcrpy": PLAIN,
    "binary": vcr(interaction(ANSWER_BYTES)),
    "gzip": vcr(interaction(gzip.compress(ANSWER_BYTES), {"Content-Encoding": ["gzip"]})),
    "unstated gzip": vcr(interaction(gzip.compress(ANSWER_BYTES))),
    "brotli": vcr(interaction(brotli.compress(ANSWER_BYTES), {"content-encoding": "br"})),
    "misstated brotli": vcr(
        interaction(brotli.compress(ANSWER_BYTES), {"content-encoding": "gzip"})
    ),
    "deflate": vcr(interaction(zlib.compress(ANSWER_BYTES))),
    "zstd": vcr(interaction(zstd.compress(ANSWER_BYTES))),
    "stale headers": vcr(interaction(headers={"content-encoding": ["br"], "content-length": [3]})),
    "parsed_body": laid_out(
        {"parsed_body": ASKED}, {"status": {"code": 200}, "parsed_body": ANSWER}
    ),
    "httpx": laid_out({"body": ASKED}, {"status_code": 200, "content": ANSWER_TEXT}),
    "json": json.dumps({"version": 1, "interactions": [interaction()]}),
    "yaml.gz": gzip.compress(PLAIN),
    "utf-16": PLAIN.decode().replace("\n", "\r\n").encode("utf-16"),
    "python strings": PLAIN.replace(b"method: POST", b"method: !!python/unicode POST"),
    "ruby binary": ruby(f"string: !binary |-\n        {IN_BASE64}"),
    "ruby base64": ruby(f"base64_string: {IN_BASE64}"),
    "ruby json, compressed": zlib.compress(
        json.dumps(yaml.safe_load(ruby(f"string: '{ANSWER_TEXT}'"))).encode()
    ),
    "har": "\ufeff" + har(har_entry({"text": ANSWER_TEXT})),
    "har base64": har(har_entry({"text": IN_BASE64, "encoding": "base64"})),
    "polly chunks": har(
        har_entry({"text": json.dumps([gzip.compress(ANSWER_BYTES).hex()]), "_isBinary": True})
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_each_form_gives_the_bytes_that_the_server_sent(kind):
    cassette = imported(FILES[kind], "no-telling.txt")
    [exchange] = cassette.exchanges
    request, headers = exchange.request, exchange.head.headers
    assert (request.method, request.url, request.body) == ("POST", CHAT_URL, ASKED)
    assert (exchange.channel, exchange.status, exchange.reply) == ("model", 200, ANSWER_BYTES)
    assert header(headers, "content-type") == "application/json"
    assert header(headers, "content-encoding") is None
    assert header(headers, "content-length") in (None, str(len(ANSWER_BYTES)))
    assert (cassette.header.mode, cassette.footer is not None) == ("import", True)


def test_mitmproxy_flows_keep_their_timings_and_failures():
    from mitmproxy import flow, http
    from mitmproxy.io import FlowWriter
    from mitmproxy.test import tflow

    answered, failed, file = tflow.tflow(), tflow.tflow(), io.BytesIO()
    for each, start in ((answered, NOON.timestamp()), (failed, NOON.timestamp() + 2)):
        each.request = http.Request.make("POST", CHAT_URL, json.dumps(ASKED))
        each.request.timestamp_start = start
    answered.response = response = http.Response.make(200, ANSWER_BYTES)
    response.encode("br")
    response.timestamp_start, response.timestamp_end = NOON.timestamp() + 0.25, NOON.timestamp() + 1
    failed.error = flow.Error("Connection reset", NOON.timestamp() + 3)
    for each in (answered, tflow.ttcpflow(), failed):
        FlowWriter(file).add(each)
    cassette = imported(file.getvalue(), "traffic")
    first, second = cassette.exchanges
    assert (first.reply, first.frames[0].at_ms, first.ending.at_ms) == (ANSWER_BYTES, 250, 1000)
    assert (second.at_ms, second.status, second.ending.error) == (2000, None, "Connection reset")
    assert (cassette.header.started_at, cassette.footer.duration_ms) == (NOON, 3000)


@pytest.mark.parametrize(
    ("size", "status", "how"), [(512, 200, "broken"), (0, 204, "finished"), (512, 304, "finished")]
)
def test_a_body_that_a_har_left_out_is_not_an_empty_one(size, status, how):
    [exchange] = imported(har(har_entry({"size": size}, status=status))).exchanges
    assert exchange.ending.how == how


def test_har_keeps_its_timings_and_overlaps():
    failed = har_entry({}, "2026-01-05T13:00:00.500+01:00", status=0)
    cassette = imported(har(har_entry({"text": ANSWER_TEXT}), failed))
    first, second = cassette.exchanges
    assert (cassette.header.started_at, cassette.header.timed) == (NOON, True)
    assert (first.frames[0].at_ms, first.ending.at_ms, first.ending.overlaps) == (300, 900, 1)
    assert (second.at_ms, second.head, second.ending.how) == (500, None, "broken")


@pytest.mark.parametrize(
    ("data", "date"),
    [
        (FILES["ruby base64"], NOON),
        (vcr(interaction(headers={"Date": ["Mon, 05 Jan 2026 12:00:00 GMT"]})), NOON),
        (vcr(interaction(json.dumps({"created": int(NOON.timestamp())}))), NOON),
        (vcr(interaction(headers={"Date": ["REDACTED"]})), None),
    ],
    ids=["recorded_at", "header", "body", "none"],
)
def test_a_file_without_timings_is_dated_by_what_it_has(data, date):
    run_header = imported(data).header
    assert (run_header.started_at, run_header.timed) == (date, False)


def test_a_stream_gets_the_type_that_its_body_shows():
    lying = interaction(sse(ANSWER, "[DONE]"), {"content-type": ["application/json"]})
    assert imported(vcr(lying)).exchanges[0].head.headers == [("content-type", "text/event-stream")]


def test_a_downloaded_archive_stays_compressed():
    archive = gzip.compress(b"a,b\n")
    download = interaction(archive, {"content-type": "application/gzip"}, "https://a.example/x.gz")
    assert imported(vcr(download)).exchanges[0].reply == archive


def test_yaml_that_other_libraries_write_by_accident_is_read_as_data():
    [exchange, again] = imported("""
interactions:
- &first
  request:
    method: POST
    uri: https://a.example/
    parsed_body: {day: 2026-01-05, 7: "\\uD83D"}
    headers:
      ? !!python/object/new:multidict._multidict.istr [X-Kind]
      : [!!binary YQ==]
  response:
    status: {code: !!python/object/apply:http.HTTPStatus [201]}
    body: {string: "\\uD83D\\uDE00"}
- *first
""").exchanges
    assert exchange.request.body == {"day": "2026-01-05", "7": "\ud83d"}
    assert exchange.request.headers == [("x-kind", "a")]
    assert (exchange.status, exchange.reply.decode(), again.reply.decode()) == (201, "😀", "😀")


def test_no_exchange_is_lost_to_its_route():
    cassette = imported(
        vcr(
            interaction(uri="http://localhost:8000/mcp", asked=rpc("tools/list")),
            interaction("ok", uri="http://localhost:8000/health", asked={}),
            interaction("ok", uri="https://eu.i.posthog.com/batch/", asked={}),
            interaction(uri="http://localhost:4000/chat/completions"),
            interaction(uri="**REDACTED**"),
        )
    )
    channels = [exchange.channel for exchange in cassette.exchanges]
    assert channels == ["mcp", "http", "http", "model", "model"]
    assert [call.seq for call in dialects.model_calls(cassette.exchanges)] == [3, 4]
    assert cassette.header.setup.capture == ["localhost:8000"]
