"""Leads Python's HTTP libraries to the listeners, past their clients' proxies and pools.

Each request goes to the proxy listener on its own connection, which belongs to no client, event
loop or later test. What happens to it there is the same as for any other agent.
"""

import base64
import http.client
import re
import socket
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import aiohttp

from playhead.inprocess.patching import is_playheads_own, wrapping
from playhead_core.hosts import Address, address
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.routing import Router
from playhead_recorder.tls import trust

type _Original = Callable[..., Any]

_OWN_HEADERS = (b"connection", b"proxy-authorization")
# How the credentials of every run begin: the user name, in base64.
_OF_ANY_RUN = "Basic " + base64.b64encode(b"playhead:").decode()


class ClientRedirect:
    """Decides which requests of this process go to a run's listeners."""

    def __init__(self, endpoint: ProxyEndpoint, router: Router) -> None:
        self.endpoint = endpoint
        self.credentials = (
            "Basic " + base64.b64encode(f"playhead:{endpoint.token}".encode()).decode()
        )
        self._router = router
        lasting_part = re.escape(endpoint.base_url.rpartition(".")[0])
        self._any_base_url = re.compile(rf"\A{lasting_part}\.\w+")

    def takes(self, url: str, proxy_headers: Iterable[object] = ()) -> bool:
        """Tell whether a request must go to the listeners.

        A host that is passed whole is left to the client, with its own TLS settings, unless the
        values of `proxy_headers` show that its proxy is an earlier run's.
        """
        target = address(url)
        if is_playheads_own() or target.scheme not in ("http", "https", "ws", "wss"):
            return False
        if self.is_listener(target) or not self._router.passes_unopened(target):
            return True
        given = " ".join(map(str, proxy_headers))
        return _OF_ANY_RUN in given and self.credentials not in given

    def is_listener(self, target: Address) -> bool:
        return (target.host, target.port) == (self.endpoint.host, self.endpoint.port)

    def renewed(self, url: str) -> str:
        """Put this run's token in a base URL that a client got from an earlier run."""
        return self._any_base_url.sub(self.endpoint.base_url, url)


@contextmanager
def redirected(redirect: ClientRedirect) -> Iterator[None]:
    """Patch httpcore, aiohttp and `http.client` for the length of a block."""
    with ExitStack() as patches:
        # Under httpx and httpx2, and so under the model SDKs and the MCP client.
        for core in filter(None, map(_installed, ("httpcore", "httpcore2"))):
            for pool, method, connection in (
                (core.ConnectionPool, "handle_request", core.HTTPConnection),
                (core.AsyncConnectionPool, "handle_async_request", core.AsyncHTTPConnection),
            ):
                send = partial(_send_by_httpcore, redirect, core, connection, method)
                patches.enter_context(wrapping(pool, method, send))
        patches.enter_context(
            wrapping(aiohttp.ClientSession, "_request", partial(_send_by_aiohttp, redirect))
        )
        _HttpClient(redirect).patch(patches)
        # urllib keeps the proxies that its first request finds.
        patches.callback(urllib.request.install_opener, vars(urllib.request)["_opener"])
        yield


@cache
def _installed(name: str) -> ModuleType | None:
    try:
        return import_module(name)
    except ImportError:
        return None


def _send_by_httpcore(
    redirect: ClientRedirect,
    core: ModuleType,
    connection: type,
    method: str,
    original: _Original,
    pool: Any,
    request: Any,
) -> Any:
    """Send a request to the proxy listener. For an asynchronous pool, return an awaitable."""
    asked = request.url
    origin = Address(asked.scheme.decode(), asked.host.decode(), asked.origin.port).origin
    url = origin + asked.target.decode("latin-1")
    if pool._uds or not redirect.takes(url, getattr(pool, "_proxy_headers", ())):
        return original(pool, request)
    target = redirect.renewed(url.replace("ws", "http", 1) if url.startswith("ws") else url)
    is_upgrade = any(name.lower() == b"upgrade" for name, _ in request.headers)
    headers = [pair for pair in request.headers if pair[0].lower() not in _OWN_HEADERS]
    headers += [
        ("Connection", "upgrade" if is_upgrade else "close"),
        ("Proxy-Authorization", redirect.credentials),
    ]
    endpoint = redirect.endpoint
    listener = core.URL(
        scheme="http", host=endpoint.host, port=endpoint.port, target=target.encode("latin-1")
    )
    extensions = {name: value for name, value in request.extensions.items() if name != "target"}
    forwarded = core.Request(
        request.method, listener, headers=headers, content=request.stream, extensions=extensions
    )
    return getattr(connection(listener.origin), method)(forwarded)


def _send_by_aiohttp(
    redirect: ClientRedirect,
    original: _Original,
    session: Any,
    method: str,
    url: Any,
    **options: Any,
) -> Any:
    whole = session._build_url(url)
    if isinstance(session.connector, aiohttp.TCPConnector) and redirect.takes(str(whole)):
        if (renewed := redirect.renewed(str(whole))) != str(whole):
            url = type(whole)(renewed, encoded=True)
        for name in ("proxy_auth", "proxy_headers", "verify_ssl", "ssl_context", "fingerprint"):
            options.pop(name, None)
        # Its pool tells connections apart by their proxy, whose token is this run's alone.
        options["proxy"] = redirect.endpoint.proxy_url
        options["ssl"] = trust.verifying_context(redirect.endpoint.authority.certificate_pem)
    return original(session, method, url, **options)


class _ListenerSocket(socket.socket):
    pass


class _HttpClient:
    """Redirects `http.client`, which is under urllib, urllib3, requests and botocore."""

    def __init__(self, redirect: ClientRedirect) -> None:
        self._redirect = redirect
        self._classes: list[type] = [http.client.HTTPConnection, http.client.HTTPSConnection]
        if urllib3 := _installed("urllib3.connection"):
            self._classes += [urllib3.HTTPConnection, urllib3.HTTPSConnection]

    def patch(self, patches: ExitStack) -> None:
        for each in self._classes:
            patches.enter_context(wrapping(each, "connect", self._connect))
        for name, wrapper in (("putrequest", self._put_request), ("putheader", self._put_header)):
            patches.enter_context(wrapping(http.client.HTTPConnection, name, wrapper))

    def _connect(self, original: _Original, connection: Any) -> None:
        if not self._takes(connection):
            original(connection)
            return
        connection.sock = listener = _ListenerSocket()
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if isinstance(connection.timeout, int | float):
            listener.settimeout(connection.timeout)
        listener.connect((self._redirect.endpoint.host, self._redirect.endpoint.port))
        # The listener verifies the upstream, and urllib3 would warn that nobody had.
        connection.is_verified = True

    def _put_request(
        self,
        original: _Original,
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
        whole = _origin(connection) + (url or "/") if url[:1] in ("", "/") else url
        original(connection, method, self._redirect.renewed(whole), *rest, **options)
        connection._output(b"Connection: close")
        connection._output(b"Proxy-Authorization: " + self._redirect.credentials.encode())

    def _put_header(
        self, original: _Original, connection: Any, name: str | bytes, *values: Any
    ) -> None:
        encoded = name.encode("latin-1") if isinstance(name, str) else name
        if encoded.lower() not in _OWN_HEADERS or not self._takes(connection):
            original(connection, name, *values)

    def _takes(self, connection: Any) -> bool:
        """Tell whether to redirect a connection. One with its own way to connect is left alone."""
        own = [each for each in type(connection).__mro__ if each not in self._classes]
        if any({"connect", "_new_conn"} & vars(each).keys() for each in own):
            return False
        return self._redirect.takes(_origin(connection), connection._tunnel_headers.values())


def _origin(connection: Any) -> str:
    scheme = "https" if connection.default_port == http.client.HTTPS_PORT else "http"
    if connection._tunnel_host:
        return Address(scheme, connection._tunnel_host.strip("[]"), connection._tunnel_port).origin
    return Address(scheme, connection.host.strip("[]"), connection.port).origin
