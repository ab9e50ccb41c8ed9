"""From a file to the YAML or JSON value in it, however it was compressed or encoded."""

import codecs
import gzip
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from playhead_analysis.formats.importing.bodies import evident_encoding
from playhead_core import jsonvalue
from playhead_core.cassette import binary
from playhead_core.config import plain_yaml
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import Json
from playhead_core.streams.compression import Decompressor, zstd

# The wider mark first, since UTF-32's starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WHOLE: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip.decompress,
    "deflate": zlib.decompress,
    "zstd": zstd.decompress,
}
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[)')
_NOT_FOR_IMPORT = {
    binary.MAGIC: "it is a Playhead cassette already",
    b'{"playhead_cassette"': "it is a Playhead cassette already, and every command reads it",
    b"version https://git-lfs": "it is a Git LFS pointer: run `git lfs pull`",
    b"PK\x03\x04": "it is a zip archive: unpack it first",
}


def file_bytes(path: Path) -> bytes:
    data = path.read_bytes()
    if encoding := evident_encoding(data):
        data = _decompressed(data, encoding)
    if not data.strip():
        raise PlayheadError("it is empty")
    for start, reason in _NOT_FOR_IMPORT.items():
        if data.startswith(start):
            raise PlayheadError(reason)
    return data


def _decompressed(data: bytes, encoding: str) -> bytes:
    try:
        # The first pass stops at the size limit; only the second notices a file that was cut.
        Decompressor(encoding).feed(data)
        return _WHOLE[encoding](data)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError):
        raise PlayheadError(f"its {encoding} compression is damaged or cut short") from None


def parse_document(data: bytes) -> Json:
    codec = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(codec)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PlayheadError(f"line {line} is not UTF-8 text") from None
    if not _JSON_START.match(text):
        return plain_yaml.load(text)
    try:
        document = jsonvalue.parse(text)
    except ValueError as error:
        raise PlayheadError(f"it is not valid JSON: {error}") from None
    jsonvalue.check_depth(document)
    return document
