"""Reads and writes the binary form: msgpack records in one zstd stream, in checksummed blocks."""

import struct
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any, BinaryIO
from zlib import crc32

import msgpack
import msgspec

from playhead_core.cassette import records
from playhead_core.cassette.records import Contents, DamagedError, Record
from playhead_core.limits import MAX_BODY_BYTES, MIB, check_growth, too_deep, too_large
from playhead_core.run_info import RunHeader
from playhead_core.streams.compression import zstd

MAGIC = b"\x89PLAYHEAD\r\n"
# After the magic: the format version, and whether the file is sealed.
_PREAMBLE = struct.Struct(">HB")
_GROWING, _SEALED = 0x00, 0xFF
# Before each block: its length and its CRC32.
_BLOCK = struct.Struct(">II")
_BIG_INTEGER = 1
_CONVERTED_TOGETHER = 256
_LARGEST_RECORD = 2 * MAX_BODY_BYTES
# A long run that repeats itself may pack this well, and that does not count as growth.
_PLAUSIBLE_RATIO = 1000
_pack_quickly = msgspec.msgpack.Encoder().encode


def preamble(version: int, *, sealed: bool) -> bytes:
    return MAGIC + _PREAMBLE.pack(version, _SEALED if sealed else _GROWING)


class BinaryEncoder:
    def __init__(self, *, sealed: bool, level: int, version: int = 1) -> None:
        self.preamble = preamble(version, sealed=sealed)
        # A growing file must be readable after each write; a sealed one packs better unflushed.
        self._mode: Any = (
            zstd.ZstdCompressor.CONTINUE if sealed else zstd.ZstdCompressor.FLUSH_BLOCK
        )
        parameter = zstd.CompressionParameter
        # Left alone, the high levels spend longer clearing their tables than compressing.
        # The lowest is twice as fast with tables that stay in the processor's cache.
        tables: dict[int, int] = {
            parameter.window_log: 22 if level > 1 else 19,
            parameter.hash_log: 18 if level > 1 else 14,
            parameter.chain_log: 19,
        }
        self._compressor = zstd.ZstdCompressor(
            options={parameter.compression_level: level, **tables}
        )
        self._pack = msgpack.Packer(default=_pack_big, unicode_errors="surrogatepass").pack

    def encode(self, batch: Sequence[Record]) -> bytes:
        return _block(self._compressor.compress(self._pack_all(batch), self._mode))

    def finish(self) -> bytes:
        return _block(self._compressor.flush())

    def _pack_all(self, batch: Sequence[Record]) -> bytes:
        # msgspec is quicker, but cannot pack the header's date, a huge integer or a lone surrogate.
        try:
            if RunHeader not in map(type, batch):
                return b"".join(map(_pack_quickly, batch))
        except (OverflowError, UnicodeEncodeError):
            pass
        return b"".join([self._pack(records.to_fields(record)) for record in batch])


def read(file: BinaryIO) -> Contents:
    lead = file.read(len(MAGIC) + _PREAMBLE.size)[len(MAGIC) :]
    if len(lead) < _PREAMBLE.size:
        raise DamagedError("it is cut short")
    version, state = _PREAMBLE.unpack(lead)
    records.check_version(version)
    if state not in (_GROWING, _SEALED):
        raise DamagedError("its first bytes are corrupt")
    return Contents(state == _SEALED, _records(file))


def _records(file: BinaryIO) -> Iterator[Record]:
    unpacker = msgpack.Unpacker(
        ext_hook=_unpack_big, unicode_errors="surrogatepass", max_buffer_size=_LARGEST_RECORD
    )
    try:
        for piece in _decompressed(file):
            unpacker.feed(piece)
            for many in batched(unpacker, _CONVERTED_TOGETHER):
                yield from records.all_from_fields(many)
    except msgpack.StackError:
        raise too_deep() from None
    except msgpack.BufferFull:
        raise too_large() from None
    except (zstd.ZstdError, msgpack.UnpackException, EOFError, ValueError, TypeError) as error:
        raise DamagedError(f"a block is malformed ({str(error) or type(error).__name__})") from None


def _decompressed(file: BinaryIO) -> Iterator[bytes]:
    """Decompress in small pieces, so that a bomb meets a limit before it fills the memory."""
    stream, growth = zstd.ZstdDecompressor(), 0
    for block in _blocks(file):
        growth -= _PLAUSIBLE_RATIO * len(block)
        while block or not (stream.needs_input or stream.eof):
            piece, block = stream.decompress(block, MIB), b""
            check_growth(growth := growth + len(piece))
            yield piece


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    while lead := file.read(_BLOCK.size):
        offset = file.tell() - len(lead)
        length, checksum = _BLOCK.unpack(lead.ljust(_BLOCK.size, b"\xff"))
        if length > _LARGEST_RECORD or len(block := file.read(length)) < length:
            raise DamagedError(f"it is cut short after byte {offset:,}")
        if not block or crc32(block) != checksum:
            raise DamagedError(f"the block at byte {offset:,} fails its checksum")
        yield block


def _block(compressed: bytes) -> bytes:
    return _BLOCK.pack(len(compressed), crc32(compressed)) + compressed if compressed else b""


def _pack_big(value: object) -> object:
    if isinstance(value, int):
        return msgpack.ExtType(_BIG_INTEGER, str(value).encode())
    raise TypeError(f"a cassette cannot hold {type(value).__name__}")


def _unpack_big(code: int, data: bytes) -> int:
    if code != _BIG_INTEGER:
        raise ValueError(f"unknown extension type {code}")
    return int(data)
