"""An upstream resets, stalls or has a bad certificate. The agent never takes that for an answer."""

import asyncio
import http.client
import socket
import struct
import threading
from contextlib import closing
from datetime import timedelta

import pytest

from tests.support.project import DEADLINE_SECONDS
from tests.support.upstream import Upstream, private_ca, stream

OK = b"HTTP/1.1 200 OK\r\n"


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


@pytest.fixture
def listener():
    """An upstream whose every byte the test sends itself."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(DEADLINE_SECONDS)
        yield listener


def url_of(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}/"


def take_request(listener):
    connection, _ = listener.accept()
    heard = b""
    while not heard.endswith(b"asked"):
        heard += connection.recv(4096)
    return connection


@pytest.mark.parametrize(
    "sent", [b"", OK + b"Content-Le", b"SSH-2.0-server\r\n\r\n"], ids=["nothing", "half", "no HTTP"]
)
def test_a_reset_before_the_reply_cuts_the_agents_connection(runs, project, listener, sent):
    run = runs.record()
    with closing(run.send(url_of(listener), b"asked")) as call:
        (connection := take_request(listener)).sendall(sent)
        reset(connection)
        with pytest.raises(ConnectionError):
            call.getresponse()
    assert f"cannot reach {url_of(listener)[:-1]}: " in run.finish()
    assert "cannot reach" in project.cassette().exchanges[0].ending.error


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (b"Content-Length: 99\r\n\r\nso far", reset),
        (b"Content-Length: 99\r\n\r\nso far", socket.socket.close),
        (b"Transfer-Encoding: chunked\r\n\r\n6\r\nso far\r\n", reset),
        (b"Transfer-Encoding: chunked\r\n\r\n6\r\nso far\r\n", lambda it: it.sendall(b"junk\r\n")),
        (b"Connection: close\r\n\r\nso far", reset),
    ],
    ids=["sized, reset", "sized, closed", "chunked, reset", "chunked, junk", "unsized, reset"],
)
def test_a_reply_that_is_cut_never_looks_whole(runs, project, listener, start, end):
    run = runs.record()
    with closing(run.send(url_of(listener), b"asked")) as call, take_request(listener) as upstream:
        upstream.sendall(OK + start)
        response = call.getresponse()
        assert response.read(6) == b"so far"
        end(upstream)
        with pytest.raises(http.client.IncompleteRead):
            response.read()
    run.finish()
    (exchange,) = project.cassette().exchanges
    assert (exchange.reply, exchange.ending.how) == (b"so far", "broken")
    with pytest.raises(http.client.IncompleteRead):
        runs.replay().fetch(url_of(listener), b"asked")


def test_a_reply_that_ends_with_its_connection_is_whole(runs, project, listener):
    run = runs.record()
    with closing(run.send(url_of(listener), b"asked")) as call:
        with take_request(listener) as upstream:
            upstream.sendall(OK + b"\r\nall of it")
        assert call.getresponse().read() == b"all of it"
    run.finish()
    assert project.cassette().exchanges[0].ending.how == "finished"


def test_stalls_hold_up_neither_other_calls_nor_the_end_of_the_run(
    runs, project, upstream, listener
):
    arrived = threading.Event()

    async def silent(request, body):
        arrived.set()
        await asyncio.Event().wait()

    upstream.routes["/silent"] = silent
    upstream.routes["/stops"] = lambda request, body: stream(request, [b"so far", silent(0, 0)])
    run = runs.record()
    with closing(run.send(f"{upstream.url}/silent")):
        assert arrived.wait(DEADLINE_SECONDS)
        with closing(run.send(f"{upstream.url}/stops")) as stopping:
            assert stopping.getresponse().read(6) == b"so far"
            no_handshake = url_of(listener).replace("http", "https")
            with closing(run.send(no_handshake)), listener.accept()[0]:
                assert run.fetch(f"{upstream.url}/fine")[0] == 200
                run.finish()
    endings = [(each.status, each.ending.how) for each in project.cassette().exchanges]
    assert endings == [
        (None, "abandoned"),
        (200, "abandoned"),
        (None, "abandoned"),
        (200, "finished"),
    ]


@pytest.mark.parametrize("cause", ["mismatch", "expired", "unable to get local issuer"])
def test_a_bad_certificate_gets_no_request(runs, tmp_path, monkeypatch, cause):
    if cause == "expired":
        monkeypatch.setattr("mitmproxy.certs.CERT_EXPIRY", timedelta(days=1))
    context, trusted = private_ca(
        tmp_path / "ca", "other.test" if cause == "mismatch" else "127.0.0.1"
    )
    if "issuer" in cause:
        _, trusted = private_ca(tmp_path / "another", "127.0.0.1")
    with Upstream(context) as upstream:
        run = runs.record(env={"SSL_CERT_FILE": trusted})
        with pytest.raises(ConnectionError):
            run.fetch(upstream.url, b"asked", {"Authorization": "Bearer mine"})
        assert upstream.requests == []
    assert cause in run.finish()
