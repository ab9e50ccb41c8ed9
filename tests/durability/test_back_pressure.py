"""A side that does not read holds back the side that writes, and then gets all that was sent."""

import json
import socket
import ssl
from contextlib import ExitStack, closing, suppress

import h2.connection
import h2.events
import pytest
from aiohttp import web
from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, BytesMessage, Request

from playhead_core.limits import MIB
from tests.durability.runs import BODY_BYTES
from tests.support.project import DEADLINE_SECONDS
from tests.support.upstream import Upstream, private_ca

# More than the kernel's buffers on the way can hold.
ENDLESS_BYTES = 48 * MIB
PIECE = b" . " * 50_000


def pushed_until_blocked(connection, piece):
    """A busy machine can only stop this sooner. Without back-pressure it goes on to the end."""
    pushed = 0
    connection.settimeout(0.3)
    with suppress(TimeoutError):
        while pushed < ENDLESS_BYTES:
            connection.sendall(piece)
            pushed += len(piece)
    connection.settimeout(DEADLINE_SECONDS)
    return pushed


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(DEADLINE_SECONDS)
        yield listener


def host_of(listener):
    return f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("way", ["to the client", "to the server"])
def test_stdio(runs, way):
    client, server = runs.record().wrapper_sides()
    note = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": " " * 100_000}}
    with client, server:
        writer = server if way == "to the client" else client
        assert pushed_until_blocked(writer, json.dumps(note).encode() + b"\n") < ENDLESS_BYTES


def test_http_1(runs, listener):
    run = runs.record()
    with closing(run.send(f"http://{host_of(listener)}/")), listener.accept()[0] as upstream:
        upstream.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        assert pushed_until_blocked(upstream, PIECE) < ENDLESS_BYTES


@pytest.mark.parametrize("then", ["it is read", "the run ends"])
@pytest.mark.parametrize("way", ["to the agent", "to the upstream"])
def test_websocket(runs, listener, way, then):
    run = runs.record()
    client, server = WSConnection(ConnectionType.CLIENT), WSConnection(ConnectionType.SERVER)
    with ExitStack() as stack:
        agent = stack.enter_context(socket.create_connection(run.address, DEADLINE_SECONDS))
        agent.sendall(client.send(Request("localhost", f"/{run.token}/http/{host_of(listener)}/")))
        upstream = stack.enter_context(listener.accept()[0])
        server.receive_data(upstream.recv(MIB))
        upstream.sendall(server.send(AcceptConnection()))
        client.receive_data(agent.recv(MIB))
        assert [type(each) for each in client.events()] == [AcceptConnection]
        ends = [(agent, client), (upstream, server)]
        (writer, encoder), (reader, decoder) = ends if way == "to the upstream" else ends[::-1]
        frame = encoder.send(BytesMessage(PIECE))
        pushed = pushed_until_blocked(writer, frame)
        assert pushed < ENDLESS_BYTES
        if then == "the run ends":
            assert "recorded" in run.finish()
            return
        wanted, received = PIECE * (pushed // len(frame)), bytearray()
        reader.settimeout(DEADLINE_SECONDS)
        while len(received) < len(wanted):
            data = reader.recv(MIB)
            assert data
            decoder.receive_data(data)
            received += b"".join(e.data for e in decoder.events() if isinstance(e, BytesMessage))
        assert received.startswith(wanted)


class Http2Client:
    """Speaks only HTTP/2, through the proxy, and opens a stream's window only as it reads that."""

    def __init__(self, run, host):
        tunnel = socket.create_connection(run.address, DEADLINE_SECONDS)
        login = run.proxy_login["Proxy-Authorization"]
        tunnel.sendall(f"CONNECT {host} HTTP/1.1\r\nProxy-Authorization: {login}\r\n\r\n".encode())
        assert b" 200 " in tunnel.recv(4096)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_alpn_protocols(["h2"])
        self.wire, self.h2 = context.wrap_socket(tunnel), h2.connection.H2Connection()
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self._host, self.bodies, self.statuses, self.ended = host, {}, {}, set()

    def close(self):
        self.wire.close()

    def ask(self, path, method="GET"):
        stream = self.h2.get_next_available_stream_id()
        target = {":method": method, ":scheme": "https", ":authority": self._host, ":path": path}
        self.h2.send_headers(stream, list(target.items()), end_stream=method == "GET")
        self.wire.sendall(self.h2.data_to_send())
        self.bodies[stream] = bytearray()
        return stream

    def upload(self, stream, size):
        """Send a body of no stated length, and leave it unfinished."""
        for _ in range(size // 10_000):
            while self.h2.local_flow_control_window(stream) < 10_000:
                self.receive()
            self.h2.send_data(stream, PIECE[:10_000])
            self.wire.sendall(self.h2.data_to_send())

    def read(self, stream, size=float("inf")):
        self.h2.increment_flow_control_window(1 << 30, stream)
        while stream not in self.ended and len(self.bodies[stream]) < size:
            self.receive()
        return self.bodies[stream]

    def receive(self):
        self.wire.sendall(self.h2.data_to_send())
        data = self.wire.recv(MIB)
        assert data
        for event in self.h2.receive_data(data):
            if isinstance(event, h2.events.DataReceived):
                self.bodies[event.stream_id] += event.data
            elif isinstance(event, h2.events.ResponseReceived):
                self.statuses[event.stream_id] = int(dict(event.headers)[b":status"])
            elif isinstance(event, h2.events.StreamEnded | h2.events.StreamReset):
                self.ended.add(event.stream_id)


@pytest.fixture
def tls(tmp_path):
    context, ca_file = private_ca(tmp_path / "ca", "127.0.0.1")
    return context, {"SSL_CERT_FILE": str(ca_file)}


@pytest.mark.parametrize("then", ["it is read", "it is reset", "the run ends"])
def test_an_http_2_stream_holds_back_its_own_upstream_only(runs, listener, tls, then):
    context, env = tls
    run = runs.record(env=env)

    def answer(head):
        upstream = context.wrap_socket(listener.accept()[0], server_side=True)
        upstream.recv(MIB)
        upstream.sendall(b"HTTP/1.1 200 OK\r\n" + head)
        return upstream

    with closing(Http2Client(run, host_of(listener))) as client:
        unread = client.ask("/endless")
        with answer(b"\r\n") as upstream:
            pushed = pushed_until_blocked(upstream, PIECE)
            assert pushed < BODY_BYTES
            other = client.ask("/short")
            with answer(b"Content-Length: 2\r\n\r\nok"):
                assert client.read(other) == b"ok"
            if then == "it is read":
                assert client.read(unread, pushed).startswith(PIECE * (pushed // len(PIECE)))
            elif then == "it is reset":
                client.h2.reset_stream(unread)
                client.wire.sendall(client.h2.data_to_send())
                with suppress(ConnectionResetError):
                    assert upstream.recv(1) == b""
            assert "recorded 2 exchanges" in run.finish()


def test_an_http_2_upload_arrives_whole_and_is_refused_once_past_the_limit(runs, tls):
    async def measure(request, body):
        return web.Response(text=str(len(body)))

    context, env = tls
    with Upstream(context) as upstream:
        upstream.routes["/measure"] = measure
        with closing(Http2Client(run := runs.record(env=env), upstream.host)) as client:
            client.upload(stream := client.ask("/measure", "POST"), 1_000_000)
            client.h2.end_stream(stream)
            assert client.read(stream) == b"1000000"
            client.upload(stream := client.ask("/measure", "POST"), BODY_BYTES + MIB)
            while stream not in client.statuses:
                client.receive()
            assert client.statuses[stream] == 413
    assert "over the limit" in run.finish(2)
