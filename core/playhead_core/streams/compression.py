"""Applies content encodings, and undoes them piece by piece within the limit on a body."""

import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial

import brotli

from playhead_core.limits import MIB, check_body_size

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["STORED_ENCODING", "Decompressor", "can_decompress", "compress", "zstd"]

# In a cassette, this header names an encoding that was undone and that a replay must put back.
STORED_ENCODING = "playhead-stored-encoding"

# Takes a piece of input, and gives its output in pieces of about this size at most.
type _Step = Callable[[bytes], Iterator[bytes]]
_PIECE_BYTES = MIB
# What follows a member is copied, so input is taken in slices. Each gives 8 MiB of gzip at most.
_SLICE_BYTES = 1 << 13


class Decompressor:
    """Undoes a `Content-Encoding`. Raises `ValueError` for bytes that are not in it."""

    def __init__(self, content_encoding: str) -> None:
        if not can_decompress(content_encoding):
            raise ValueError(f"unknown content encoding {content_encoding!r}")
        self._steps = [_CODINGS[name]() for name in reversed(_names(content_encoding))]
        self._sizes = [0] * len(self._steps)

    def feed(self, data: bytes) -> bytes:
        try:
            for at, step in enumerate(self._steps):
                pieces = []
                for piece in step(data):
                    self._sizes[at] += len(piece)
                    check_body_size(self._sizes[at])
                    pieces.append(piece)
                data = b"".join(pieces)
        except (zlib.error, zstd.ZstdError, brotli.error) as error:
            raise ValueError(f"the body is not in its content encoding: {error}") from None
        return data


def can_decompress(content_encoding: str) -> bool:
    return all(name in _CODINGS for name in _names(content_encoding))


def compress(data: bytes, content_encoding: str) -> bytes:
    for name in _names(content_encoding):
        data = _COMPRESSORS[name](data)
    return data


def _names(content_encoding: str) -> list[str]:
    names = (name.strip().lower() for name in content_encoding.split(","))
    return [name for name in names if name not in ("", "identity")]


def _members(begin: Callable[[bytes], "zlib._Decompress | zstd.ZstdDecompressor"]) -> _Step:
    """Decompress a stream that may be several whole members, one after another."""
    member = None

    def step(data: bytes) -> Iterator[bytes]:
        nonlocal member
        for at in range(0, len(data), _SLICE_BYTES):
            rest = data[at : at + _SLICE_BYTES]
            while rest:
                if member is None or member.eof:
                    member = begin(rest)
                if isinstance(member, zstd.ZstdDecompressor):
                    yield member.decompress(rest, _PIECE_BYTES)
                    while not (member.needs_input or member.eof):
                        yield member.decompress(b"", _PIECE_BYTES)
                else:
                    yield member.decompress(rest)
                rest = member.unused_data

    return step


def _begin_deflate(data: bytes) -> "zlib._Decompress":
    # Servers disagree on whether "deflate" comes inside a zlib wrapper.
    return zlib.decompressobj(zlib.MAX_WBITS if data[0] & 0x0F == 8 else -zlib.MAX_WBITS)


def _gzip() -> _Step:
    return _members(lambda _: zlib.decompressobj(16 + zlib.MAX_WBITS))


def _brotli() -> _Step:
    stream = brotli.Decompressor()

    def step(data: bytes) -> Iterator[bytes]:
        while piece := stream.process(data, output_buffer_limit=_PIECE_BYTES):
            yield piece
            data = b""

    return step


_CODINGS: dict[str, Callable[[], _Step]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": lambda: _members(_begin_deflate),
    "br": _brotli,
    "zstd": lambda: _members(lambda _: zstd.ZstdDecompressor()),
}
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    **dict.fromkeys(("gzip", "x-gzip"), partial(zlib.compress, level=9, wbits=16 + zlib.MAX_WBITS)),
    "deflate": zlib.compress,
    "br": partial(brotli.compress, quality=5),
    "zstd": zstd.compress,
}
