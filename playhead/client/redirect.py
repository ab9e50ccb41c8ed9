"""Leads Python's HTTP libraries to the listeners, past their clients' proxies and pools.

Each request goes to the proxy listener on its own connection, which belongs to no client, event
loop or later test. What happens to it there is the same as for any other agent.
"""

import base64
import http.client
import inspect
import re
import socket
import ssl
import sys
import urllib.request
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache, partial
from types import ModuleType
from typing import Any, NamedTuple

from playhead.client import tls_settings
from playhead.client.patching import Original, patching_on_import, wrapping

_DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_OWN_HEADERS = (b"connection", b"proxy-authorization")
# How the credentials of every run begin: the user name, in base64.
_OF_ANY_RUN = "Basic " + base64.b64encode(b"playhead:").decode()


class Listener(NamedTuple):
    """Holds a run's `listener` of the control API."""

    host: str
    port: int
    token: str
    proxy_url: str
    base_url: str
    ca: str
    bundle: str


class ClientRedirect:
    """Sends the requests of this process to a run's listeners, unless their origin `is_passed`."""

    def __init__(self, listener: Listener, is_passed: Callable[[str], bool]) -> None:
        self.listener = listener
        self.credentials = (
            "Basic " + base64.b64encode(f"playhead:{listener.token}".encode()).decode()
        )
        self._is_passed = cache(is_passed)
        self._own_origin = _origin("http", listener.host, listener.port)
        lasting_part = re.escape(listener.base_url.rpartition(".")[0])
        self._any_base_url = re.compile(rf"\A{lasting_part}\.\w+")

    def takes(self, origin: str, proxy_headers: Iterable[object] = ()) -> bool:
        """Tell whether a request to an origin must go to the listeners.

        A host that is passed whole is left to the client, with its own TLS settings, unless the
        values of `proxy_headers` show that its proxy is an earlier run's.
        """
        if origin.partition(":")[0] not in _DEFAULT_PORTS:
            return False
        if origin == self._own_origin or not self._is_passed(origin):
            return True
        given = " ".join(map(str, proxy_headers))
        return _OF_ANY_RUN in given and self.credentials not in given

    def renewed(self, url: str) -> str:
        """Put this run's token in a base URL that a client got from an earlier run."""
        return self._any_base_url.sub(self.listener.base_url, url)


@contextmanager
def redirected(redirect: ClientRedirect) -> Iterator[None]:
    """Patch httpcore, aiohttp and `http.client` for the length of a block."""

    def patch_httpcore(core: ModuleType, patches: ExitStack) -> None:
        for pool, method, connection in (
            (core.ConnectionPool, "handle_request", core.HTTPConnection),
            (core.AsyncConnectionPool, "handle_async_request", core.AsyncHTTPConnection),
        ):
            send = partial(_send_by_httpcore, redirect, core, connection, method)
            patches.enter_context(wrapping(pool, method, send))

    def patch_aiohttp(aiohttp: ModuleType, patches: ExitStack) -> None:
        send = partial(_send_by_aiohttp, redirect)
        patches.enter_context(wrapping(aiohttp.ClientSession, "_request", send))
        patches.enter_context(
            wrapping(aiohttp.TCPConnector, "_create_direct_connection", _connect_by_aiohttp)
        )

    def patch_requests(sessions: ModuleType, patches: ExitStack) -> None:
        merge = partial(_keep_sessions_verify, redirect.listener.bundle)
        patches.enter_context(wrapping(sessions.Session, "merge_environment_settings", merge))

    http_client = _HttpClient(redirect)
    by_module = {
        # Under httpx and httpx2, and so under the model SDKs and the MCP client.
        "httpcore": patch_httpcore,
        "httpcore2": patch_httpcore,
        "aiohttp": patch_aiohttp,
        "requests.sessions": patch_requests,
        "http.client": http_client.patch,
        "urllib3.connection": http_client.patch_connect,
    }
    with patching_on_import(by_module), ExitStack() as patches:
        patches.enter_context(tls_settings.noting_identities())
        # urllib keeps the proxies that its first request finds.
        patches.callback(urllib.request.install_opener, vars(urllib.request)["_opener"])
        yield


def _send_by_httpcore(
    redirect: ClientRedirect,
    core: ModuleType,
    connection: Any,
    method: str,
    original: Original,
    pool: Any,
    request: Any,
) -> Any:
    """Send a request to the proxy listener. For an asynchronous pool, return an awaitable."""
    asked = request.url
    origin = _origin(asked.scheme.decode(), asked.host.decode(), asked.origin.port)
    url = origin + asked.target.decode("latin-1")
    if pool._uds or not redirect.takes(origin, getattr(pool, "_proxy_headers", ())):
        return original(pool, request)
    target = redirect.renewed(url.replace("ws", "http", 1) if url.startswith("ws") else url)
    is_upgrade = any(name.lower() == b"upgrade" for name, _ in request.headers)
    headers = [pair for pair in request.headers if pair[0].lower() not in _OWN_HEADERS]
    headers += [
        ("Connection", "upgrade" if is_upgrade else "close"),
        ("Proxy-Authorization", redirect.credentials),
    ]
    endpoint = redirect.listener
    listener = core.URL(
        scheme="http", host=endpoint.host, port=endpoint.port, target=target.encode("latin-1")
    )
    extensions = {name: value for name, value in request.extensions.items() if name != "target"}
    forwarded = core.Request(
        request.method, listener, headers=headers, content=request.stream, extensions=extensions
    )
    opened = connection(listener.origin)
    settings = tls_settings.of_context(pool._ssl_context, endpoint.bundle)
    if greeting := tls_settings.greeting(settings):
        opened._network_backend = _GreetingBackend(opened._network_backend, greeting)
    return getattr(opened, method)(forwarded)


class _GreetingBackend(NamedTuple):
    """Acts as a httpcore network backend, blocking or not, whose streams begin with a greeting."""

    backend: Any
    greeting: bytes

    def connect_tcp(self, **options: Any) -> Any:
        if inspect.isawaitable(stream := self.backend.connect_tcp(**options)):
            return self._greet_when_open(stream)
        stream.write(self.greeting)
        return stream

    async def _greet_when_open(self, opening: Awaitable[Any]) -> Any:
        stream = await opening
        await stream.write(self.greeting)
        return stream


def _send_by_aiohttp(
    redirect: ClientRedirect,
    original: Original,
    session: Any,
    method: str,
    url: Any,
    **options: Any,
) -> Any:
    whole = session._build_url(url)
    is_tcp = isinstance(session.connector, sys.modules["aiohttp"].TCPConnector)
    if is_tcp and whole.host and redirect.takes(_origin(whole.scheme, whole.raw_host, whole.port)):
        if (renewed := redirect.renewed(str(whole))) != str(whole):
            url = type(whole)(renewed, encoded=True)
        given = (*map(options.get, ("ssl", "ssl_context", "verify_ssl")), session.connector._ssl)
        own = next((each for each in given if each not in (None, True)), None)
        settings = tls_settings.of_context(own, redirect.listener.bundle)
        settings |= {"verifies": False} if own is False else {}
        for name in ("proxy_auth", "proxy_headers", "verify_ssl", "ssl_context", "fingerprint"):
            options.pop(name, None)
        # Its pool tells connections apart by their context, and their proxy's token.
        options["proxy"] = redirect.listener.proxy_url
        options["ssl"] = _trusting(redirect.listener.ca, tls_settings.greeting(settings))
    return original(session, method, url, **options)


async def _connect_by_aiohttp(
    original: Original, connector: Any, req: Any, *rest: Any, **options: Any
) -> Any:
    transport, protocol = await original(connector, req, *rest, **options)
    if isinstance(req.ssl, _ListenerContext):
        transport.write(req.ssl.greeting)
    return transport, protocol


def _keep_sessions_verify(
    bundle: str, original: Original, session: Any, *given: Any, **named: Any
) -> Any:
    """Keep a requests session's own `verify`, which the run's REQUESTS_CA_BUNDLE would override."""
    merged = original(session, *given, **named)
    asked = given[3] if len(given) > 3 else named.get("verify")
    if asked is None and merged["verify"] == bundle and session.verify not in (True, None):
        merged["verify"] = session.verify
    return merged


class _ListenerContext(ssl.SSLContext):
    greeting: bytes


@lru_cache(maxsize=16)
def _trusting(authority: str, greeting: bytes) -> ssl.SSLContext:
    context = _ListenerContext(ssl.PROTOCOL_TLS_CLIENT)
    context.greeting = greeting
    context.set_alpn_protocols(["http/1.1"])
    context.load_verify_locations(cadata=authority)
    return context


class _ListenerSocket(socket.socket):
    pass


class _HttpClient:
    """Redirects `http.client`, which is under urllib, urllib3, requests and botocore."""

    def __init__(self, redirect: ClientRedirect) -> None:
        self._redirect = redirect
        self._classes: list[type] = []

    def patch_connect(self, module: ModuleType, patches: ExitStack) -> None:
        for each in (module.HTTPConnection, module.HTTPSConnection):
            self._classes.append(each)
            patches.enter_context(wrapping(each, "connect", self._connect))

    def patch(self, module: ModuleType, patches: ExitStack) -> None:
        self.patch_connect(module, patches)
        for name, wrapper in (("putrequest", self._put_request), ("putheader", self._put_header)):
            patches.enter_context(wrapping(module.HTTPConnection, name, wrapper))

    def _connect(self, original: Original, connection: Any) -> None:
        if not self._takes(connection):
            original(connection)
            return
        connection.sock = listener = _ListenerSocket()
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if isinstance(connection.timeout, int | float):
            listener.settimeout(connection.timeout)
        listener.connect((self._redirect.listener.host, self._redirect.listener.port))
        settings = tls_settings.of_connection(connection, self._redirect.listener.bundle)
        listener.sendall(tls_settings.greeting(settings))
        # The listener verifies the upstream, and urllib3 would warn that nobody had.
        connection.is_verified = settings.get("verifies", True)

    def _put_request(
        self,
        original: Original,
        connection: Any,
        method: str,
        url: str,
        *rest: Any,
        **options: Any,
    ) -> None:
        if not self._takes(connection):
            original(connection, method, url, *rest, **options)
            return
        if connection.sock and not isinstance(connection.sock, _ListenerSocket):
            # Not `close`, which would make urllib3 forget its tunnel's far end.
            connection.sock.close()
            connection.sock = None
        whole = _far_end(connection) + (url or "/") if url[:1] in ("", "/") else url
        original(connection, method, self._redirect.renewed(whole), *rest, **options)
        connection._output(b"Connection: close")
        connection._output(b"Proxy-Authorization: " + self._redirect.credentials.encode())

    def _put_header(
        self, original: Original, connection: Any, name: str | bytes, *values: Any
    ) -> None:
        encoded = name.encode("latin-1") if isinstance(name, str) else name
        if encoded.lower() not in _OWN_HEADERS or not self._takes(connection):
            original(connection, name, *values)

    def _takes(self, connection: Any) -> bool:
        """Tell whether to redirect a connection. One with its own way to connect is left alone."""
        own = [each for each in type(connection).__mro__ if each not in self._classes]
        if any({"connect", "_new_conn"} & vars(each).keys() for each in own):
            return False
        return self._redirect.takes(_far_end(connection), connection._tunnel_headers.values())


def _far_end(connection: Any) -> str:
    scheme = "https" if connection.default_port == http.client.HTTPS_PORT else "http"
    if connection._tunnel_host:
        return _origin(scheme, connection._tunnel_host.strip("[]"), connection._tunnel_port)
    return _origin(scheme, connection.host.strip("[]"), connection.port)


def _origin(scheme: str, host: str, port: int) -> str:
    origin = f"{scheme}://[{host}]" if ":" in host else f"{scheme}://{host}"
    return origin if port == _DEFAULT_PORTS.get(scheme) else f"{origin}:{port}"
