"""A reply's headers keep their bytes, and in a replay agree with the request and the body."""

import gzip
import hashlib
import socket
import threading
import zlib
from base64 import b64encode

import pytest
from aiohttp import http_writer, web

from playhead_core.exchange import Request
from playhead_recorder import raw_headers
from tests.replayer.offline import CI, LAPTOP, Replayer, chat, recording
from tests.support.project import stored_bytes

URL = "https://shop.example/object"
OLD, NEW = "0b0e7f6a-52c1-4a57-9d0a-7d2f6f1f3a11", "c4f1d9b2-0e3a-4b8c-8f55-1a2b3c4d5e6f"


def test_latin_1_keeps_its_bytes_and_what_connection_names_is_removed(project):
    def serve():
        with listener.accept()[0] as connection:
            heard.append(connection.recv(65536))
            connection.sendall(
                b"HTTP/1.1 200 OK\r\nX-Old: caf\xe9\r\nX-New: caf\xc3\xa9\r\nSet-Cookie: a=\xe9\r\n"
                b"Connection: close, X-Hop\r\nx-hop: 1\r\nContent-Length: 0\r\n\r\n"
            )

    heard = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        agent = project.agent(f"""
            import http.client
            listener, _, token = env["PLAYHEAD_URL"].removeprefix("http://").partition("/")
            client = http.client.HTTPConnection(listener)
            sent = {{"X-Name": b"Zo\\xeb", "Connection": "x-mine", "X-Mine": "1"}}
            client.request("GET", f"/{{token}}/http/127.0.0.1:{listener.getsockname()[1]}/", headers=sent)
            print(ascii([*map(client.getresponse().getheader, ["x-old", "x-new", "x-hop"])]))
        """)
        recorded = project.record(agent, "--capture", "localhost")
    assert recorded.stdout == "['caf\\xe9', 'caf\\xc3\\xa9', None]\n"
    assert b"X-Name: Zo\xeb\r\n" in heard[0]
    assert b"x-mine" not in heard[0].lower()
    assert project.replay(agent).stdout == recorded.stdout
    project.run("export", "run", "--to", "har", "--out", "run.har")


def test_an_agent_in_the_same_process_keeps_aiohttps_own_way_with_headers():
    def outcome(serialize):
        try:
            return serialize("GET / HTTP/1.1", web.Response(headers={"x": "caf\udce9"}).headers)
        except ValueError as error:
            return repr(error)

    assert outcome(http_writer._serialize_headers) == outcome(raw_headers._serialize_as_utf8)


def replayed(headers, body=b"{}", *, sent=(), now_sent=(), method="GET", status=200):
    cassette = recording((Request(method, URL, [*sent], {"in": LAPTOP.working}), body))
    cassette.exchanges[0].head.status = status
    cassette.exchanges[0].head.headers = [*headers.items()]
    heard = Replayer(cassette).hear(Request(method, URL, [*now_sent], {"in": CI.working}))
    return dict(heard.head.headers), heard.body


@pytest.mark.parametrize(
    ("name", "old", "new", "answered", "expected"),
    [
        ("x-request-id", OLD, NEW, {"x-request-id": OLD}, {"x-request-id": NEW}),
        ("x-ms-client-request-id", "r_4kq91x", "r_\\1", {"a": "id=r_4kq91x"}, {"a": "id=r_\\1"}),
        ("x-request-id", "1", "2", {"x-request-id": "1", "age": "1"}, {"x-request-id": "2", "age": "1"}),
        ("idempotency-key", "__scrubbed__", NEW, {"idempotency-key": "__scrubbed__"}, {"idempotency-key": NEW}),
        ("x-request-id", "req-1000", "req-2000", {"x-request-id": "req-10001"}, None),
        ("user-agent", "shop/1.0.0", "shop/2.0.0", {"server": "shop/1.0.0"}, None),
    ],
)  # fmt: skip
def test_an_echoed_id_is_the_live_requests(name, old, new, answered, expected):
    headers, _ = replayed(answered, sent=[(name, old)], now_sent=[(name, new)])
    assert headers == (expected or answered)


def test_an_agent_may_quote_its_echoed_id():
    cassette = recording(Request("GET", URL, [("x-request-id", OLD)]), chat(f"request_id: {OLD}"))
    cassette.exchanges[0].head.headers = [("x-request-id", OLD)]
    live = Request("GET", URL, [("x-request-id", NEW)]), chat(f"request_id: {NEW}")
    assert Replayer(cassette).played(*live) == [0, 1]


def checksums(body):
    md5, sha256 = (
        b64encode(hashlib.new(each, body).digest()).decode() for each in ("md5", "sha256")
    )
    return {
        "content-length": str(len(body)),
        "x-amz-crc32": str(zlib.crc32(body)),
        "x-amz-checksum-crc32": b64encode(zlib.crc32(body).to_bytes(4)).decode(),
        "x-amz-checksum-sha256": sha256,
        "x-amz-checksum-sha1": "cGFydHM=-3",
        "x-amz-checksum-type": "FULL_OBJECT",
        "content-md5": md5,
        "content-digest": f"sha-256=:{sha256}:",
        "x-goog-hash": f"md5={md5}",
    }


def test_checksums_follow_a_body_that_changed():
    body, moved = (b'{"path":"%s/a"}' % place.working.encode() for place in (LAPTOP, CI))
    recorded = checksums(body) | {"x-amz-checksum-crc64nvme": "AAAAAAAAAAA="}
    recorded["x-goog-hash"] = "crc32c=AAAAAA==," + recorded["x-goog-hash"]
    assert replayed(recorded, body) == (checksums(moved), moved)
    scrubbed = b"__scrubbed_1__".ljust(len(body))
    assert replayed(recorded, scrubbed) == (checksums(scrubbed), scrubbed)
    assert replayed(recorded, b"", method="HEAD") == (recorded, b"")


def test_checksums_of_an_intact_body_stay():
    recorded = checksums(b"{}") | {"x-amz-checksum-crc64nvme": "AAAAAAAAAAA="}
    assert replayed(recorded)[0] == recorded
    part = checksums(b"{}{}") | {"content-range": "bytes 2-3/4", "content-length": "2"}
    assert replayed(part, status=206)[0] == part


@pytest.fixture
def packed(upstream):
    """The bytes of an object that `/object` serves in their encoding."""
    packed = gzip.compress(b"code ACME-12345678")

    async def stored(request, body):
        headers = checksums(packed) | {"content-encoding": "gzip"}
        if "range" not in request.headers:
            return web.Response(body=packed, headers=headers)
        part = packed[request.http_range]
        start = request.http_range.start
        span = f"bytes {start}-{start + len(part) - 1}/{len(packed)}"
        headers |= {"content-range": span, "content-length": str(len(part))}
        return web.Response(status=206, body=part, headers=headers)

    upstream.routes["/object"] = stored
    return packed


def test_a_part_of_a_compressed_object_stays_out_of_the_cassette(project, upstream, packed):
    agent = project.agent(f"""
        import gzip
        spans = [{{"Range": f"bytes={{span}}"}} for span in ("0-19", "20-999")]
        parts = [opened("{upstream.url}/object", None, span).read() for span in spans]
        print(gzip.decompress(b"".join(parts)).decode())
    """)
    recorded = project.record(agent, "--capture", "localhost")
    assert recorded.stdout == "code ACME-12345678\n"
    assert "/object: a part of a compressed body cannot be scrubbed" in recorded.stderr
    assert [each.reply for each in project.cassette().exchanges] == [b"", b""]
    assert "cannot be scrubbed" in project.replay(agent, code=1).stderr


def test_an_object_stored_with_an_encoding_is_scrubbed_and_replays_in_it(project, upstream, packed):
    agent = project.agent(f"""
        import gzip, zlib
        url = "{upstream.url}/object"
        for reply in opened(url), opened(url, None, {{"Range": "bytes=0-999"}}):
            body = reply.read()
            assert reply.headers["x-amz-crc32"] == str(zlib.crc32(body))
            assert reply.headers.get("content-range", f"/{{len(body)}}").endswith(f"/{{len(body)}}")
            print(reply.headers["content-encoding"], gzip.decompress(body).decode())
        print(*map(opened(url, method="HEAD").getheader, ["content-encoding", "content-length"]))
    """)
    said = "gzip code ACME-12345678\n" * 2 + f"gzip {len(packed)}\n"
    assert project.record(agent, "--capture", "localhost", "--secret", r"ACME-\d+").stdout == said
    assert b"12345678" not in stored_bytes(project / "cassettes/run.cassette")
    assert project.replay(agent).stdout == said.replace("ACME-12345678", "__scrubbed_1__")


FORM = ("content-type", "application/x-www-form-urlencoded; charset=utf-8")


@pytest.mark.parametrize(
    ("service", "sent", "start"),
    [
        ("dynamodb", [], b'{"__type":"replay_miss","message":"playhead: miss'),
        ("s3", [FORM], b"<Error><Code>replay_miss</Code><Message>playhead: miss"),
        ("sts", [FORM], b"<ErrorResponse><Error><Code>replay_miss</Code><Message>playhead: miss"),
        ("route53", [], b"<ErrorResponse><Error>"),
        ("ec2", [FORM], b"<Response><Errors><Error>"),
        ("monitoring", [("smithy-protocol", "rpc-v2-cbor")], b"\xa2z\0\0\0\6__type"),
    ],
)
def test_a_miss_is_in_the_protocol_of_the_aws_service(service, sent, start):
    signature = f"AWS4-HMAC-SHA256 Credential=k/20260101/us-east-1/{service}/aws4_request"
    headers = [("authorization", signature), ("x-amz-date", "20260101T000000Z"), *sent]
    heard = Replayer(recording(chat("a"))).hear(Request("POST", URL, headers))
    assert (heard.head.status, heard.body[: len(start)]) == (400, start)
