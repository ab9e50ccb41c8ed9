"""Sends HTTP requests to their real upstream, and relays the replies as they arrive."""

import asyncio
import errno
import os
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from playhead_core.diagnostics import ChangeSetting, Line
from playhead_core.exchange import SWITCHING_PROTOCOLS, Ending, Frame, Head, header
from playhead_core.hosts import Address, address
from playhead_core.limits import MAX_BODY_BYTES
from playhead_core.source import Call, Reply
from playhead_recorder.raw_headers import end_to_end, lower_case
from playhead_recorder.tls.client_settings import TlsSettings
from playhead_recorder.upstream import outer_proxy
from playhead_recorder.upstream.guard import LiveGuard

UNREACHABLE = "cannot reach"
LONGEST_HEADER_BYTES = 1 << 16
CLOSING_SECONDS = 1
_CONNECT_SECONDS = 60
_NO_SETTINGS = TlsSettings()


class NotUpgradedError(Exception):
    """Holds the ordinary reply, still unread, with which an upstream met a WebSocket handshake."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.response = response


class LiveHttp:
    def __init__(
        self,
        environ: Mapping[str, str],
        trusted: bytes,
        warn: Callable[[Line], None],
        guard: LiveGuard,
        settings: TlsSettings = _NO_SETTINGS,
    ) -> None:
        # `environ` is the user's own, without the run's variables.
        self._environ = environ
        self._trusted = trusted
        self._warn = warn
        self.guard = guard
        self._options_for = lru_cache(maxsize=256)(self._connection_options)
        self._settings = settings
        self._by_settings: dict[TlsSettings, LiveHttp] = {}

    def with_settings(self, settings: TlsSettings) -> "LiveHttp":
        """Return the source for clients with these settings, which has its own connections."""
        if settings == self._settings:
            return self
        if settings not in self._by_settings:
            own = LiveHttp(self._environ, self._trusted, self._warn, self.guard, settings)
            self._by_settings[settings] = own
        return self._by_settings[settings]

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return self._settings.context(self._trusted)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return self._open_session()

    @cached_property
    def _socket_session(self) -> aiohttp.ClientSession:
        return self._open_session(_stop_unless_upgraded)

    def _open_session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        # Nothing added, decoded, remembered or timed out: that is left to the agent's client.
        return aiohttp.ClientSession(
            connector=Connector(),
            middlewares=middlewares,
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent", "Content-Type"),
            auto_decompress=False,
            max_line_size=LONGEST_HEADER_BYTES,
            max_field_size=LONGEST_HEADER_BYTES,
        )

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._by_settings.values()))
        for name in vars(self).keys() & {"_session", "_socket_session"}:
            # A connection closes only once its upstream has read all, which it may never do.
            with suppress(TimeoutError):
                async with asyncio.timeout(CLOSING_SECONDS):
                    await getattr(self, name).close()

    async def open_tunnel(self, target: Address) -> outer_proxy.Streams:
        return await outer_proxy.open_tunnel(target, self._environ, lambda: self._tls)

    async def open_websocket(self, handshake: Call) -> aiohttp.ClientWebSocketResponse:
        self.guard.check(handshake)
        offered = header(handshake.request.headers, "sec-websocket-protocol") or ""
        socket: aiohttp.ClientWebSocketResponse = await self._socket_session.ws_connect(
            URL(handshake.request.url, encoded=True),
            # The key and the extensions are each hop's own.
            headers=[
                pair for pair in handshake.raw_headers if "sec-websocket" not in pair[0].lower()
            ],
            protocols=offered.replace(",", " ").split(),
            max_msg_size=MAX_BODY_BYTES,
            **self._options_for(handshake.request.url),
        )
        return socket

    async def fail_unreachable(self, call: Call, reply: Reply, error: Exception) -> None:
        """Warn, and cut the agent's connection: any status would suggest the upstream is up."""
        target = address(call.request.url)
        reason = f"{UNREACHABLE} {target.origin}: {describe(error)}"
        if target.scheme == "https" and _may_be_about_tls(error):
            why = ". If the client has TLS settings that Playhead cannot see, such as curl's -k or "
            bypass = ChangeSetting("pass_", [target.authority])
            self._warn((reason, why, "--cert, ", bypass, " lets it connect by itself, unrecorded"))
        else:
            self._warn(reason)
        await reply.start(Head(call.elapsed_ms()))
        await reply.finish(Ending(call.elapsed_ms(), "broken", reason))

    def _connection_options(self, url: str) -> dict[str, Any]:
        target = address(url)
        proxy = outer_proxy.proxy_for(target, self._environ)
        is_secure = target.scheme == "https"
        name = self._settings.server_name if is_secure else None
        tls = self._tls if is_secure or proxy else True
        return {"proxy": proxy, "ssl": tls, "server_hostname": name}

    async def answer(self, call: Call, reply: Reply) -> None:
        self.guard.check(call)
        try:
            response = await self._session.request(
                call.request.method,
                URL(call.request.url, encoded=True),
                headers=call.raw_headers,
                data=call.raw_body or None,
                allow_redirects=False,
                **self._options_for(call.request.url),
            )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            await self.fail_unreachable(call, reply, error)
            return
        await relay(response, call, reply)


async def relay(response: aiohttp.ClientResponse, call: Call, reply: Reply) -> None:
    async with response:
        headers = lower_case(end_to_end(response.raw_headers))
        await reply.start(Head(call.elapsed_ms(), response.status, headers))
        await _relay_body(response.content, call, reply)


async def _stop_unless_upgraded(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Keep a refusal from aiohttp, which would drop its body, or follow it with the agent's key."""
    response = await send(request)
    if response.status != SWITCHING_PROTOCOLS:
        raise NotUpgradedError(response)
    return response


async def _relay_body(body: aiohttp.StreamReader, call: Call, reply: Reply) -> None:
    while True:
        try:
            data = await body.readany()
        except (aiohttp.ClientError, OSError):
            await reply.finish(
                Ending(call.elapsed_ms(), "broken", "the upstream broke off its reply")
            )
            return
        now = call.elapsed_ms()
        frames = [Frame(now, data)] if data else []
        if body.at_eof():
            await reply.finish(Ending(now), frames)
            return
        await reply.send(frames)


def _may_be_about_tls(error: Exception) -> bool:
    # A server that wants a client certificate may hang up only once the handshake seems done.
    if isinstance(error, aiohttp.ClientConnectorError):
        return isinstance(error, aiohttp.ClientSSLError) or error.errno in (None, errno.ECONNRESET)
    return isinstance(error, aiohttp.ClientOSError | aiohttp.ServerDisconnectedError | ValueError)


def describe(error: Exception) -> str:
    """Say why a connection failed, without the addresses and object names that aiohttp adds."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
            return f"its certificate is not trusted ({cause}); SSL_CERT_FILE can name a private CA"
        case aiohttp.ClientHttpProxyError():
            return f"the outer proxy answered {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return f"the outer proxy is not reachable ({describe(error.os_error)})"
        case aiohttp.ClientConnectorError():
            return describe(error.os_error)
        case aiohttp.ClientResponseError():
            return "its reply is not HTTP"
        case TimeoutError():
            return "timed out"
        case ConnectionError(errno=int(number)):
            return os.strerror(number)
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


class Connector(aiohttp.TCPConnector):
    """Opens upstream connections on which a truncated reply raises an error."""

    def __init__(self) -> None:
        super().__init__(limit=0, keepalive_timeout=4)
        self._factory: Any = partial(_Handler, loop=self._loop)


class _Handler(ResponseHandler):
    _has_paused = False

    def pause_reading(self) -> None:
        self._has_paused = True
        super().pause_reading()

    def resume_reading(self, resume_parser: bool = True) -> None:
        # aiohttp asks after every chunk that is read, and would run its parser on nothing.
        # After a pause it must, since the parser may stop only once that pause is over.
        if self._has_paused:
            super().resume_reading(resume_parser)

    def connection_lost(self, exc: BaseException | None) -> None:
        # aiohttp takes a reset for the end of a body that has no length, and after a malformed
        # chunk it leaves the body's reader waiting for ever.
        if (exc or self.exception()) and self._payload and not self._payload.is_eof():
            self._payload.set_exception(aiohttp.ClientPayloadError("the connection was lost"))
        super().connection_lost(exc)
