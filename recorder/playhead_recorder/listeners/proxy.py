"""Accepts CONNECT tunnels, and intercepts the TLS or plain HTTP inside them."""

import asyncio
import re
import socket
from contextlib import suppress

from playhead_core.diagnostics import ChangeSetting
from playhead_core.hosts import Address, address
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.listeners import greeting, sockets
from playhead_recorder.listeners.greeting import Greeting
from playhead_recorder.listeners.http import PROXY_CHALLENGE, HttpListener, has_token
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.routing import Bypass
from playhead_recorder.upstream.http import LiveHttp, describe
from playhead_recorder.upstream.outer_proxy import Streams

CONNECT = b"CONNECT "

_TLS_HANDSHAKE = b"\x16"
# Not HTTP/2's "PRI *", nor another protocol's banner.
_HTTP_1 = re.compile(rb"[A-Z]+(?: [/h]| ?\Z)")
_HTTP_2 = b"PRI *"
_CREDENTIALS = re.compile(r"^proxy-authorization:\s*(.*?)\s*$", re.IGNORECASE | re.MULTILINE)
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


class ProxyListener:
    def __init__(
        self, endpoint: ProxyEndpoint, pipeline: Pipeline, live: LiveHttp, http: HttpListener
    ) -> None:
        self._endpoint = endpoint
        self._pipeline = pipeline
        self._live = live
        self._http = http

    async def serve(self, connection: socket.socket, client: Greeting | None) -> None:
        loop = asyncio.get_running_loop()
        head = (await sockets.read_until(connection, b"\r\n\r\n")).decode("latin-1")
        credentials = _CREDENTIALS.search(head)
        target = address(f"https://{head.split()[1]}" if len(head.split()) > 1 else "")
        if not has_token(credentials and credentials[1], self._endpoint):
            challenge = (
                f"407 Proxy Authentication Required\r\nProxy-Authenticate: {PROXY_CHALLENGE}"
            )
            await _reject(connection, challenge)
        elif not target.host:
            await _reject(connection, "400 Bad Request")
        elif target.port != self._endpoint.port and self._pipeline.router.passes_unopened(target):
            await self._pass_on(connection, target, confirmation=_ESTABLISHED)
        else:
            await loop.sock_sendall(connection, _ESTABLISHED)
            in_tunnel, first_bytes = await greeting.read(connection)
            client = (client or in_tunnel or Greeting()).for_host(target.host)
            if first_bytes.startswith(_TLS_HANDSHAKE):
                await self._open_tls(connection, target, client)
            elif _HTTP_1.match(first_bytes):
                server = self._http.server(target._replace(scheme="http").origin, client)
                await loop.connect_accepted_socket(server, connection)
            else:
                await self._carry_other_protocol(connection, target, first_bytes)

    async def _open_tls(self, connection: socket.socket, target: Address, client: Greeting) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: _AlpnSwitch(self._http, self._endpoint, target, client),
                connection,
                ssl=self._endpoint.authority.context_for(client.tls.server_name or target.host),
            )
        except OSError:
            why = (
                f"the agent broke off TLS for {target.authority}: its client may ignore the CA "
                "variables or pin certificates"
            )
            via, bypass = ChangeSetting("via", "base-url"), ChangeSetting("pass_", None)
            self._pipeline.warn((f"{why} (try ", via, ", or ", bypass, " for that host)"))
            raise

    async def _carry_other_protocol(
        self, connection: socket.socket, target: Address, first_bytes: bytes
    ) -> None:
        router = self._pipeline.router
        may_call_model = router.is_local_model(target) and first_bytes.startswith(_HTTP_2)
        if (target.is_loopback and not may_call_model) or not router.replaying:
            await self._pass_on(connection, target)
            return
        why = f"refused a tunnel to {target.authority}, which is not HTTP and cannot be replayed; "
        self._pipeline.refuse((why, ChangeSetting("pass_", [target.host]), " lets it through"))
        connection.close()

    async def _pass_on(
        self, connection: socket.socket, target: Address, confirmation: bytes = b""
    ) -> None:
        self._pipeline.router.bypassed[Bypass.PASSED, target.authority] += 1
        try:
            upstream = await self._live.open_tunnel(target)
        except OSError as error:
            self._pipeline.warn(f"cannot reach {target.authority}: {describe(error)}")
            # Inside a tunnel that is open already, a status would pass for the upstream's bytes.
            if confirmation:
                await _reject(connection, "502 Bad Gateway")
            connection.close()
            return
        try:
            agent = await asyncio.open_connection(sock=connection)
            agent[1].write(confirmation)
            await _splice(agent, upstream)
        finally:
            upstream[1].close()


class _AlpnSwitch(asyncio.Protocol):
    """Replaces itself with HTTP/1.1 or HTTP/2, whichever the TLS handshake agreed on."""

    def __init__(
        self, http: HttpListener, endpoint: ProxyEndpoint, target: Address, client: Greeting
    ) -> None:
        self._http = http
        self._endpoint = endpoint
        self._target = target
        self._client = client

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        protocol: asyncio.Protocol
        if transport.get_extra_info("ssl_object").selected_alpn_protocol() == "h2":
            from playhead_recorder.listeners import http2

            relayed = self._http.relayed_header(self._client.tls)
            protocol = http2.bridge(self._endpoint, self._target, relayed)
        else:
            protocol = self._http.server(self._target.origin, self._client)()
        transport.set_protocol(protocol)
        protocol.connection_made(transport)


async def _reject(connection: socket.socket, status: str) -> None:
    answer = f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    await asyncio.get_running_loop().sock_sendall(connection, answer.encode())
    connection.close()


async def _after_greeting(reader: asyncio.StreamReader) -> bytes:
    """Read the first bytes of a passed tunnel, less any greeting, which may hold a private key."""
    if not (data := await reader.read(1 << 16)).startswith(greeting.PREFIX):
        return data
    while data and b"\n" not in data:
        data = await reader.read(1 << 16)
    return data.partition(b"\n")[2] or await reader.read(1 << 16)


async def _splice(agent: Streams, upstream: Streams) -> None:
    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            data = await (_after_greeting(reader) if reader is agent[0] else reader.read(1 << 16))
            while data:
                writer.write(data)
                await writer.drain()
                data = await reader.read(1 << 16)
            if writer.can_write_eof():
                writer.write_eof()
                return
        writer.close()

    try:
        await asyncio.gather(copy(agent[0], upstream[1]), copy(upstream[0], agent[1]))
    finally:
        agent[1].close()
