"""Makes a recorded reply's ids, length and checksums agree with the live request and sent body."""

import hashlib
import re
import zlib
from base64 import b64encode
from collections.abc import Sequence

from playhead_core.exchange import Exchange, Frame, Headers, Request, header, is_partial
from playhead_core.secrets import BLANK
from playhead_core.streams.compression import STORED_ENCODING, can_decompress, compress

_AMAZON = re.compile(r"x-amz-checksum-((?:crc|sha|md|xxhash)\w+)")
_ALGORITHMS = {"content-md5": "md5", "x-ms-blob-content-md5": "md5", "x-ms-content-crc64": "crc64"}
# Each holds `algorithm=digest` items, with this before and after each digest.
_LISTS = {"digest": "", "x-goog-hash": "", "content-digest": ":", "repr-digest": ":"}
_DYNAMODB = "x-amz-crc32"
_CHECKSUM_HEADERS = frozenset({*_ALGORITHMS, *_LISTS, _DYNAMODB})

_BODILESS_STATUSES = (101, 204, 304)
_ID_HEADER = re.compile(r"id$|(?:^|[-_])id[-_]|trace|correlation|idempotency|nonce|^b3$")
# A shorter id could stand in another header, or inside a longer value, by chance.
_DISTINCTIVE_LENGTH = 8


def with_live_ids(headers: Headers, recorded: Request, live: Request) -> Headers:
    """Where the server echoed an id from a header of the request, echo the live request's."""
    for id_name, old in recorded.headers:
        new = header(live.headers, id_name) if _ID_HEADER.search(id_name) else None
        if not old or new is None or new == old:
            continue
        if old != BLANK and len(old) >= _DISTINCTIVE_LENGTH:
            alone = re.compile(rf"(?<![^\W_]){re.escape(old)}(?![^\W_])")
            headers = [(name, new.join(alone.split(value))) for name, value in headers]
        else:
            headers = [(id_name, new) if pair == (id_name, old) else pair for pair in headers]
    return headers


def fitted_to_body(
    headers: Headers, exchange: Exchange, whole_reply: Sequence[Frame] | None
) -> tuple[Headers, Sequence[Frame] | None]:
    """Correct the length, encoding and checksum headers for the body that will be sent.

    Returns them with `whole_reply`, compressed again if it was stored with an encoding.
    """
    encoding, length = header(headers, STORED_ENCODING), header(headers, "content-length")
    if exchange.request.method == "HEAD":
        return headers, whole_reply
    headers = [pair for pair in headers if pair[0] not in (STORED_ENCODING, "content-length")]
    if exchange.status in _BODILESS_STATUSES:
        return headers, whole_reply
    if whole_reply is None or (exchange.ending and exchange.ending.how == "broken"):
        return _with_checksums(headers, None, is_intact=False), whole_reply
    if encoding and can_decompress(encoding):
        packed = compress(b"".join([frame.data for frame in whole_reply]), encoding)
        whole_reply = [Frame(whole_reply[-1].at_ms if whole_reply else 0, packed)]
        headers.append(("content-encoding", encoding))
    size = sum(len(frame.data) for frame in whole_reply)
    if length is not None or encoding:
        headers.append(("content-length", str(size)))
    is_part = is_partial(exchange.status, headers)
    if exchange.status == 206 and size and not is_part:
        span = ("content-range", f"bytes 0-{size - 1}/{size}")
        headers = [span if pair[0] == span[0] else pair for pair in headers]
    if any(name in _CHECKSUM_HEADERS or name.startswith("x-amz-checksum-") for name, _ in headers):
        body = b"".join([frame.data for frame in whole_reply])
        # A body that was decoded for the cassette has no recorded length.
        is_intact = length == str(size) and b"__scrubbed" not in body and body == exchange.reply
        headers = _with_checksums(headers, None if is_part else body, is_intact=is_intact)
    return headers, whole_reply


def _with_checksums(headers: Headers, body: bytes | None, *, is_intact: bool) -> Headers:
    """Recompute each checksum header from `body`, which is None unless it is whole.

    One that cannot be recomputed stays only if the body is intact: clients can do without it.
    """
    checked = ((name, _checksum_header(name, value, body, is_intact)) for name, value in headers)
    return [(name, value) for name, value in checked if value is not None]


def _checksum_header(name: str, recorded: str, body: bytes | None, is_intact: bool) -> str | None:
    fallback = recorded if is_intact else None
    if name == _DYNAMODB:
        return fallback if body is None else str(zlib.crc32(body))
    if name in _LISTS:
        items = (
            _checksum_item(each.strip(), _LISTS[name], body, is_intact)
            for each in recorded.split(",")
        )
        separator = ", " if ", " in recorded else ","
        return separator.join(filter(None, items)) or None
    amazon = _AMAZON.fullmatch(name)
    # With `-N`, it is a checksum of an upload's parts, which no client checks against the body.
    if (algorithm := amazon[1] if amazon else _ALGORITHMS.get(name)) and "-" not in recorded:
        return _digest(algorithm, body) or fallback
    return recorded


def _checksum_item(recorded: str, mark: str, body: bytes | None, is_intact: bool) -> str | None:
    algorithm = recorded.partition("=")[0]
    if digest := _digest(algorithm.lower().replace("-", ""), body):
        return f"{algorithm}={mark}{digest}{mark}"
    return recorded if is_intact else None


def _digest(algorithm: str, body: bytes | None) -> str | None:
    if body is None:
        return None
    if algorithm == "crc32":
        return b64encode(zlib.crc32(body).to_bytes(4)).decode()
    if algorithm in ("md5", "sha1", "sha256", "sha512"):
        return b64encode(hashlib.new(algorithm, body, usedforsecurity=False).digest()).decode()
    return None
