"""Keeps a reply's checksum headers true to a body that was scrubbed, rebound or re-encoded."""

import hashlib
import re
import zlib
from base64 import b64encode

from playhead_core.exchange import Headers

_AMAZON = re.compile(r"x-amz-checksum-((?:crc|sha|md|xxhash)\w+)")
_ALGORITHMS = {"content-md5": "md5", "x-ms-blob-content-md5": "md5", "x-ms-content-crc64": "crc64"}
# Each holds `algorithm=digest` items, with this before and after each digest.
_LISTS = {"digest": "", "x-goog-hash": "", "content-digest": ":", "repr-digest": ":"}
_DYNAMODB = "x-amz-crc32"
_NAMES = frozenset({*_ALGORITHMS, *_LISTS, _DYNAMODB})


def has_checksums(headers: Headers) -> bool:
    return any(name in _NAMES or name.startswith("x-amz-checksum-") for name, _ in headers)


def with_true_checksums(headers: Headers, body: bytes | None, *, is_intact: bool) -> Headers:
    """Work each checksum out again from `body`, which is None unless it is whole.

    One that cannot be worked out stays only if the body is intact: clients can do without it.
    """
    checked = ((name, _value(name, value, body, is_intact)) for name, value in headers)
    return [(name, value) for name, value in checked if value is not None]


def _value(name: str, recorded: str, body: bytes | None, is_intact: bool) -> str | None:
    fallback = recorded if is_intact else None
    if name == _DYNAMODB:
        return fallback if body is None else str(zlib.crc32(body))
    if name in _LISTS:
        items = (_item(each.strip(), _LISTS[name], body, is_intact) for each in recorded.split(","))
        separator = ", " if ", " in recorded else ","
        return separator.join(filter(None, items)) or None
    amazon = _AMAZON.fullmatch(name)
    # With `-N`, it is a checksum of an upload's parts, which no client checks against the body.
    if (algorithm := amazon[1] if amazon else _ALGORITHMS.get(name)) and "-" not in recorded:
        return _digest(algorithm, body) or fallback
    return recorded


def _item(recorded: str, mark: str, body: bytes | None, is_intact: bool) -> str | None:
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
