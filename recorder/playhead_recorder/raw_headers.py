"""Forwards HTTP headers with their bytes intact, and removes the hop-by-hop ones."""

from collections.abc import Sequence
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from aiohttp import http_writer

from playhead_core.exchange import Headers

# These describe one connection, and the next has its own.
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-connection", "proxy-authorization", "proxy-authenticate"}
    | {"te", "trailer", "transfer-encoding", "upgrade", "http2-settings", "expect"}
)
_serialize_as_utf8 = http_writer._serialize_headers
# True in a listener's tasks. An agent in the same process gets aiohttp's own behaviour.
writes_raw_bytes = ContextVar("writes_raw_bytes", default=False)


def end_to_end(raw_headers: Sequence[tuple[bytes, bytes]]) -> Headers:
    """Return the headers that a proxy must forward, with their names in the original case."""
    decoded = [*map(_decoded, raw_headers)]
    of_this_hop = _HOP_BY_HOP
    for key, _, value in decoded:
        if key == "connection":
            of_this_hop = of_this_hop.union(value.lower().replace(",", " ").split())
    return [(name, value) for key, name, value in decoded if key not in of_this_hop]


def lower_case(headers: Headers) -> Headers:
    return [(name.lower(), value) for name, value in headers]


@lru_cache(maxsize=256)
def _decoded(pair: tuple[bytes, bytes]) -> tuple[str, str, str]:
    name = pair[0].decode("latin-1")
    return name.lower(), name, pair[1].decode(errors="surrogateescape")


def _serialize(status_line: str, headers: Any) -> bytes:
    """Serialize headers as aiohttp does, but write each surrogate as the byte it stands for."""
    if not writes_raw_bytes.get() or "".join(headers.values()).isascii():
        return _serialize_as_utf8(status_line, headers)
    bytewise = type(headers)((_bytewise(name), _bytewise(value)) for name, value in headers.items())
    return _serialize_as_utf8(_bytewise(status_line), bytewise).decode().encode("latin-1")


def _bytewise(text: str) -> str:
    return text.encode(errors="surrogateescape").decode("latin-1")


# Neither aiohttp's client nor its server has a hook for this.
http_writer._serialize_headers = _serialize
