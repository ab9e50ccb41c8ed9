"""Plays the client and the API, on bare streams so that neither is the limit."""

import asyncio
import base64
import random
import re
import ssl
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from benchmarks.load.chats import REQUEST_HEADERS, Chat

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_LAST_CHUNK = b"0\r\n\r\n"


class Route(NamedTuple):
    """How a client reaches the API."""

    base_url: str
    proxy_url: str | None = None
    ca_file: str | None = None


class Received(NamedTuple):
    body: bytes
    # When each event was whole.
    times: list[float]


class Api:
    """Answers each chat with its events, `gap` seconds apart or else in one write."""

    def __init__(self, chats: Sequence[Chat], gap: float = 0) -> None:
        self._replies = {
            chat.request: (
                _head("HTTP/1.1 200 OK", chat.reply_headers | {"Transfer-Encoding": "chunked"}),
                [b"%x\r\n%s\r\n" % (len(event), event) for event in chat.events],
            )
            for chat in chats
        }
        self._gap = gap
        # Whether all replies send their events at the same instants.
        self.in_step = False
        self._chance = random.Random(0)
        # When each event of each request's reply was last sent.
        self.times: dict[bytes, list[float]] = {}

    @asynccontextmanager
    async def serving(self, tls: ssl.SSLContext | None = None) -> AsyncIterator[str]:
        """Serve on a free port, and yield the origin."""
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls)
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            server.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length = _LENGTH.search(await reader.readuntil(b"\r\n\r\n"))[1]
                request = await reader.readexactly(int(length))
                head, chunks = self._replies[request]
                if not self._gap:
                    writer.write(b"".join([head, *chunks, _LAST_CHUNK]))
                    continue
                writer.write(head)
                times = self.times[request] = []
                # By the clock, since streams that each sleep a gap fall into step at every stall.
                now = time.perf_counter()
                lead = -now % self._gap if self.in_step else self._chance.uniform(0, self._gap)
                for at, chunk in enumerate(chunks, 1):
                    await asyncio.sleep(now + lead + at * self._gap - time.perf_counter())
                    times.append(time.perf_counter())
                    writer.write(chunk)
                writer.write(_LAST_CHUNK)
        writer.close()


async def ask(
    route: Route, chats: Sequence[Chat], connections: int
) -> tuple[float, list[Received]]:
    """Send the chats and check their replies. Return the seconds taken, and the replies."""
    target = urlsplit(route.base_url)
    line = f"POST {target.path}/chat/completions HTTP/1.1"
    headers = {"Host": target.netloc, **REQUEST_HEADERS}
    waiting = enumerate(
        [_head(line, headers | {"Content-Length": len(c.request)}) + c.request for c in chats]
    )
    replies: dict[int, list[tuple[float, bytes]]] = {}

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
        for number, request in waiting:
            writer.write(request)
            replies[number] = await _read_reply(reader)
        writer.close()

    opened = [await _connect(route) for _ in range(connections)]
    started = time.perf_counter()
    await asyncio.gather(*(converse(*each) for each in opened))
    seconds = time.perf_counter() - started
    received = [_received(replies[number]) for number in range(len(chats))]
    assert [each.body for each in received] == [b"".join(chat.events) for chat in chats]
    return seconds, received


async def _connect(route: Route) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    target, listener = urlsplit(route.base_url), urlsplit(route.proxy_url or route.base_url)
    reader, writer = await asyncio.open_connection(listener.hostname, listener.port)
    if route.proxy_url:
        login = base64.b64encode(f"{listener.username}:{listener.password}".encode()).decode()
        headers = {"Host": target.netloc, "Proxy-Authorization": f"Basic {login}"}
        writer.write(_head(f"CONNECT {target.netloc} HTTP/1.1", headers))
        assert b" 200 " in await reader.readuntil(b"\r\n\r\n")
        tls = ssl.create_default_context(cafile=route.ca_file)
        await writer.start_tls(tls, server_hostname=target.hostname)
    return reader, writer


async def _read_reply(reader: asyncio.StreamReader) -> list[tuple[float, bytes]]:
    head = await reader.readuntil(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200 "), head + await reader.read(2_000)
    reads, tail = [], b""
    while not tail.endswith(b"\r\n" + _LAST_CHUNK):
        data = await reader.read(1 << 16)
        assert data, "the reply was cut off"
        reads.append((time.perf_counter(), data))
        tail = tail[-8:] + data[-8:]
    return reads


def _received(reads: list[tuple[float, bytes]]) -> Received:
    # The events hold no CR, so every other line is a chunk's length.
    body = b"".join(b"".join(data for _, data in reads).split(b"\r\n")[1::2])
    return Received(body, [at for at, data in reads for _ in range(data.count(b"\n\n"))])


def _head(first_line: str, headers: Mapping[str, object]) -> bytes:
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode()
