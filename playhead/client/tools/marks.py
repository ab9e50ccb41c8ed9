"""Adds headers to HTTP requests that tell the run which hooks and which tool's call they come from.

Only the run can remove these. So each library is patched where it has its connection, which is also
after any signing, and a request is marked only if it goes to the run and the run will open it.
"""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import inner_calls
from .connection import ToolRefusedError, address, post
from .imports import when_imported

# Gives the run's URL, or nothing outside a run, and the hooks that are in place.
_sender: Callable[[], tuple[str, str]]


def install(sender: Callable[[], tuple[str, str]]) -> None:
    global _sender
    _sender = sender
    while _unpatched:
        when_imported(*_unpatched.popitem())


def _marks(peer: Callable[[], Any], host: str, port: int) -> dict[str, str]:
    """Return the headers for a request to a host, on a connection whose far end is `peer()`."""
    url, hooks = _sender()
    # The run may be over, and a socket may be closed or have no port.
    with suppress(ToolRefusedError, OSError, TypeError, IndexError, AttributeError):
        runs_port = address(url)[1]
        if peer()[1] == runs_port and (port == runs_port or not _is_passed_whole(url, host, port)):
            found = {"playhead-hooks": hooks, "playhead-within": inner_calls.mark()}
            return {name: value for name, value in found.items() if value}
    return {}


@functools.lru_cache(256)
def _is_passed_whole(url: str, host: str, port: int) -> bool:
    return bool(post(url, "passes", {"host": host, "port": port})["passed"])


def _patch_http_client(module: Any) -> None:
    end_headers = module.HTTPConnection.endheaders

    @functools.wraps(end_headers)
    def marking(connection: Any, *args: Any, **kwargs: Any) -> Any:
        if _sender()[0]:
            if connection.sock is None and connection.auto_open:
                # As it is about to anyway.
                connection.connect()
            far_end = connection._tunnel_host, connection._tunnel_port
            host, port = far_end if far_end[0] else (connection.host, connection.port)
            for pair in _marks(lambda: connection.sock.getpeername(), host, port).items():
                connection.putheader(*pair)
        return end_headers(connection, *args, **kwargs)

    module.HTTPConnection.endheaders = marking


def _patch_httpcore(module: Any) -> None:
    def patch(kind: Any, name: str) -> None:
        if (handle := getattr(kind, name, None)) is None:
            return

        @functools.wraps(handle)
        def marking(connection: Any, request: Any) -> Any:
            origin = request.url.origin
            peer = functools.partial(connection._network_stream.get_extra_info, "server_addr")
            if request.method != b"CONNECT":
                found = _marks(peer, origin.host.decode(), origin.port)
                added = {name.encode(): value.encode() for name, value in found.items()}
                kept = [pair for pair in request.headers if pair[0] not in added]
                request.headers = [*kept, *added.items()]
            return handle(connection, request)

        setattr(kind, name, marking)

    for version in ("11", "2"):
        patch(getattr(module, f"HTTP{version}Connection", None), "handle_request")
        patch(getattr(module, f"AsyncHTTP{version}Connection", None), "handle_async_request")


def _patch_aiohttp(module: Any) -> None:
    connect = module.TCPConnector.connect

    @functools.wraps(connect)
    async def marking(connector: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        connection = await connect(connector, request, *args, **kwargs)

        def peer() -> Any:
            return connection.transport.get_extra_info("peername")

        request.headers.update(_marks(peer, request.url.raw_host, request.url.port))
        return connection

    module.TCPConnector.connect = marking


_unpatched: dict[str, Callable[[Any], None]] = {
    "http.client": _patch_http_client,
    # Under httpx and httpx2.
    "httpcore": _patch_httpcore,
    "httpcore2": _patch_httpcore,
    "aiohttp": _patch_aiohttp,
}
