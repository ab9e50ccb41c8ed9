"""Stored headers often lie about a body's encoding, type and length, so its bytes are asked."""

import base64
import re
from contextlib import suppress

from playhead_core import jsonvalue
from playhead_core.exchange import Headers, header
from playhead_core.limits import check_body_size
from playhead_core.streams import framing
from playhead_core.streams.compression import Decompressor, can_decompress

_MAGIC = {
    b"\x1f\x8b\x08": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    **dict.fromkeys((b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"), "deflate"),
}
_GZIP_IN_BASE64 = b"H4sI"
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_ARCHIVE_TYPE = re.compile(r"zip|zstd|compress|\btar\b|octet-stream")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# These describe the bytes on a connection that is gone.
_OUTDATED = frozenset(
    {"content-encoding", "content-length", "transfer-encoding", "connection", "keep-alive"}
    | {"content-md5", "x-amz-crc32"}
)
# For each framing: its media type, and a word that any other right name for it has.
_MEDIA_TYPES: dict[framing.Framing, tuple[str, str]] = {
    framing.SSE: ("text/event-stream", "event-stream"),
    framing.EVENT_STREAM: ("application/vnd.amazon.eventstream", "eventstream"),
    framing.LINES: ("application/x-ndjson", "json"),
}


def evident_encoding(data: bytes) -> str | None:
    return next((name for magic, name in _MAGIC.items() if data.startswith(magic)), None)


def decompressed(data: bytes, headers: Headers) -> bytes:
    check_body_size(len(data))
    declared = header(headers, "content-encoding") or ""
    if not declared and _ARCHIVE_TYPE.search(header(headers, "content-type") or ""):
        return data
    if data.startswith(_GZIP_IN_BASE64) and "gzip" in declared:
        with suppress(ValueError):
            data = base64.b64decode(data)
    if _is_readable(data):
        return data
    # Brotli has no magic number, so it is tried last, and believed only if it gives text.
    for encoding in filter(None, (declared, evident_encoding(data), "br")):
        with suppress(ValueError):
            plain = Decompressor(encoding).feed(data) if can_decompress(encoding) else b""
            if plain and plain != data and (encoding == declared or _is_readable(plain)):
                return plain
    return data


def true_headers(headers: Headers, body: bytes) -> Headers:
    """For a body that has had its encoding removed."""
    kept = [
        (name, " ".join(value.split()) if not value.isprintable() else value)
        for name, value in headers
        if name not in _OUTDATED and _HEADER_NAME.fullmatch(name)
    ]
    if header(headers, "content-length") is not None:
        kept.append(("content-length", str(len(body))))
    return kept


def with_true_type(headers: Headers, body: bytes, *, is_api: bool) -> Headers:
    """A file's stated type stands, since text that looks like JSON may be served as text."""
    stated = header(headers, "content-type") or ""
    if (is_api or "/" not in stated) and (shown := _media_type(body)) and shown[1] not in stated:
        others = [each for each in headers if each[0] != "content-type"]
        return [*others, ("content-type", shown[0])]
    return headers


def _is_readable(data: bytes) -> bool:
    if framing.sniff(data[:64]) is framing.EVENT_STREAM:
        return True
    try:
        data.decode()
    except UnicodeDecodeError as error:
        # A stream may be cut in the middle of a character.
        if error.start < max(len(data) - 3, 16):
            return False
    return not _CONTROL_CHARACTER.search(data, 0, 512)


def _media_type(body: bytes) -> tuple[str, str] | None:
    if known := _MEDIA_TYPES.get(framing.sniff(body)):
        return known
    return None if jsonvalue.parse_container(body) is None else ("application/json", "json")
