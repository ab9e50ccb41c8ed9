"""Content encodings, undone piece by piece and never past the body limit."""

import sys
import zlib
from collections.abc import Callable

import brotli

from playhead_core.limits import MAX_BODY_BYTES, check_body_size

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["Decompressor", "can_decompress", "zstd"]

# Takes a piece of input and the most output that is wanted.
type _Step = Callable[[bytes, int], bytes]


class Decompressor:
    """Undoes a `Content-Encoding`. Raises `ValueError` for bytes that are not in it."""

    def __init__(self, content_encoding: str) -> None:
        if not can_decompress(content_encoding):
            raise ValueError(f"unknown content encoding {content_encoding!r}")
        self._steps = [_CODINGS[name]() for name in reversed(_names(content_encoding))]
        self._size = 0

    def feed(self, data: bytes) -> bytes:
        try:
            for step in self._steps:
                data = step(data, MAX_BODY_BYTES - self._size + 1)
                check_body_size(len(data))
        except (zlib.error, zstd.ZstdError, brotli.error) as error:
            raise ValueError(f"the body is not in its content encoding: {error}") from None
        self._size += len(data)
        check_body_size(self._size)
        return data


def can_decompress(content_encoding: str) -> bool:
    return all(name in _CODINGS for name in _names(content_encoding))


def _names(content_encoding: str) -> list[str]:
    names = (name.strip().lower() for name in content_encoding.split(","))
    return [name for name in names if name not in ("", "identity")]


def _members(begin: Callable[[bytes], "zlib._Decompress | zstd.ZstdDecompressor"]) -> _Step:
    """A stream of these encodings may be several whole members, one after another."""
    member = None

    def step(data: bytes, most: int) -> bytes:
        nonlocal member
        output = b""
        while data and len(output) < most:
            if member is None or member.eof:
                member = begin(data)
            output += member.decompress(data, most - len(output))
            data = member.unused_data
        return output

    return step


def _begin_deflate(data: bytes) -> "zlib._Decompress":
    # Servers disagree on whether "deflate" comes inside a zlib wrapper.
    return zlib.decompressobj(zlib.MAX_WBITS if data[0] & 0x0F == 8 else -zlib.MAX_WBITS)


def _gzip() -> _Step:
    return _members(lambda _: zlib.decompressobj(16 + zlib.MAX_WBITS))


def _brotli() -> _Step:
    stream = brotli.Decompressor()
    return lambda data, most: bytes(stream.process(data, output_buffer_limit=most))


_CODINGS: dict[str, Callable[[], _Step]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": lambda: _members(_begin_deflate),
    "br": _brotli,
    "zstd": lambda: _members(lambda _: zstd.ZstdDecompressor()),
}
