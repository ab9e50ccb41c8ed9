"""Posts JSON to the run.

It writes HTTP on plain sockets, since tests and tracers patch `http.client`, and since an async
call must be able to wait without a thread, and to hang up when it is cancelled.
"""

import json
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_URL = re.compile(r"http://([^/:]+):(\d+)(/.*)")
_HEAD = re.compile(rb"HTTP/1.1 (\d+) .*?\r\ncontent-length: (\d+)\b.*?\r\n\r\n", re.I | re.S)
_READ_BYTES = 1 << 20

# The connections that no call is using, each with its run's URL.
_idle: list[tuple[str, socket.socket]] = []
os.register_at_fork(after_in_child=_idle.clear)


class ToolRefusedError(RuntimeError):
    """The run has no answer for a tool's call, or cannot be reached. The tool does not run."""


def post(url: str, route: str, fields: dict[str, Any]) -> dict[str, Any]:
    request, received = _request(url, route, fields), bytearray()
    with _connection(url) as connection:
        connection.settimeout(None)
        connection.sendall(request)
        while (answer := _answer(received, connection.recv(_READ_BYTES))) is None:
            pass
    return answer


async def apost(url: str, route: str, fields: dict[str, Any]) -> dict[str, Any]:
    import asyncio

    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        # Another library's loop, such as Trio's.
        return post(url, route, fields)
    request, received = _request(url, route, fields), bytearray()
    with _connection(url) as connection:
        connection.setblocking(False)
        await loop.sock_sendall(connection, request)
        while (answer := _answer(received, await loop.sock_recv(connection, _READ_BYTES))) is None:
            pass
    return answer


def address(url: str) -> tuple[str, int, str]:
    if not (found := _URL.fullmatch(url)):
        raise ToolRefusedError("playhead: PLAYHEAD_TOOLS is not the address of a run")
    return found[1], int(found[2]), found[3]


def _request(url: str, route: str, fields: dict[str, Any]) -> bytes:
    host, port, path = address(url)
    body = json.dumps(fields, separators=(",", ":")).encode()
    head = f"POST {path}/{route} HTTP/1.1\r\nHost: {host}:{port}\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


def _answer(received: bytearray, more: bytes) -> dict[str, Any] | None:
    """Add to what has been received, and return the answer once it is whole."""
    if not more:
        raise ConnectionError("it hung up")
    received += more
    head = _HEAD.match(bytes(received[:4096]))
    if not head or len(received) < head.end() + int(head[2]):
        return None
    answer: dict[str, Any] = json.loads(received[head.end() :])
    if head[1] != b"200":
        raise ToolRefusedError(answer["error"]["message"])
    return answer


@contextmanager
def _connection(url: str) -> Iterator[socket.socket]:
    connection = None
    try:
        connection = _take_idle(url) or socket.create_connection(address(url)[:2], None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield connection
    except BaseException as error:
        if connection:
            connection.close()
        # A timeout is the agent's own, raised by its signal handler.
        if isinstance(error, OSError) and not isinstance(error, TimeoutError):
            raise ToolRefusedError(f"playhead: cannot reach the run: {error}") from None
        raise
    _idle.append((url, connection))


def _take_idle(url: str) -> socket.socket | None:
    while True:
        try:
            its_url, connection = _idle.pop()
        except IndexError:
            return None
        if its_url == url:
            return connection
        connection.close()
