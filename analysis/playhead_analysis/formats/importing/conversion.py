"""Converts imported interactions into a cassette like one that Playhead recorded.

Stored headers are often wrong about a body's encoding, type and length, so its bytes decide.
"""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from playhead_analysis.formats.importing.traffic import Interaction, Timing, moment
from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.channels import CHANNELS, Channel
from playhead_core.exchange import CALL, Ending, Exchange, Frame, Head, Headers, Request, header
from playhead_core.history_cache import BodyParser
from playhead_core.hosts import address
from playhead_core.limits import check_body_size, check_growth
from playhead_core.protocols import dialects, providers
from playhead_core.run_info import RunFooter, RunHeader, Setup
from playhead_core.streams import framing
from playhead_core.streams.compression import Decompressor, can_decompress

# A request's channel, and whether a replay would pass it on unless told to capture it.
type Classifier = Callable[[Request], tuple[Channel, bool]]

# When a provider says that it made a reply.
_CREATED = re.compile(rb'"(?:created|created_at|createTime)":\s*"?(\d{10}\b|\d{4}-[\d:.TZ+-]+)')


def to_cassette(interactions: Sequence[Interaction], classifier: Classifier) -> Cassette:
    _decompress(interactions)
    starts = [each.started_at for each in interactions if each.started_at]
    timed = len(starts) == len(interactions) and any(each.timing for each in interactions)
    started_at = min(starts) if starts else next(_hinted_dates(interactions), None)
    exchanges, captured, parser = [], [], BodyParser()
    for seq, each in enumerate(interactions):
        exchange, is_passed = _exchange(seq, each, classifier, parser, timed)
        if timed and started_at and each.started_at:
            exchange.at_ms = (each.started_at - started_at) / timedelta(milliseconds=1)
        if is_passed and (target := address(each.url)).host:
            host = f"[{target.host}]" if ":" in target.host else target.host
            captured.append(f"{host}:{target.port}")
        exchanges.append(exchange)
    _note_overlaps(exchanges)
    setup = Setup(
        keys=_keys(exchanges), capture=list(dict.fromkeys(captured)), strict_placeholders=True
    )
    setup.tools = any(each.traits.is_own for each in exchanges)
    duration_ms = max(map(_ended_ms, exchanges)) if timed else None
    run_header = RunHeader("import", started_at, setup=setup, timed=timed)
    return Cassette(run_header, exchanges, RunFooter(duration_ms))


def _decompress(interactions: Sequence[Interaction]) -> None:
    growth = 0
    for each in interactions:
        growth -= len(each.request_body) + len(each.reply_body)
        each.request_body = _decompressed(each.request_body, each.request_headers)
        each.reply_body = _decompressed(each.reply_body, each.reply_headers)
        growth += len(each.request_body) + len(each.reply_body)
        check_growth(growth)


def _exchange(
    seq: int, each: Interaction, classifier: Classifier, parser: BodyParser, timed: bool
) -> tuple[Exchange, bool]:
    request = Request(
        each.method.upper(),
        # A fragment is never sent, though some clients show it to their recorder.
        each.url.partition("#")[0],
        _true_headers(each.request_headers, each.request_body),
        parser.parse(each.request_body),
    )
    channel, is_passed = classifier(request)
    if request.method == CALL:
        channel, is_passed = "tool", False
    first_byte, end = each.timing if timed and each.timing else Timing(0, 0)
    error = each.error or ("no reply was recorded" if each.status is None else None)
    ending = Ending(end, "broken" if error else "finished", error)
    exchange = Exchange(seq, 0, channel, request, ending=ending)
    if each.status is not None:
        exchange.head = Head(first_byte, each.status)
        exchange.frames = [Frame(first_byte, each.reply_body)] if each.reply_body else []
    # With its URL redacted, only the shapes show that a request went to a model.
    if CHANNELS[channel].is_web and not address(each.url).host and dialects.dialect_of(exchange):
        exchange.channel = "model"
    if exchange.head:
        is_api = not exchange.traits.is_web and request.method == "POST"
        headers = _true_headers(each.reply_headers, each.reply_body)
        exchange.head.headers = _with_true_type(headers, each.reply_body, is_api=is_api)
    return exchange, is_passed


def _hinted_dates(interactions: Sequence[Interaction]) -> Iterator[datetime]:
    """Yield the dates in the replies' headers and bodies, for a file with no timestamps."""
    for each in interactions:
        if found := moment(header(each.reply_headers, "date")):
            yield found
    for each in interactions:
        created = each.method.upper() == "POST" and _CREATED.search(each.reply_body)
        if created and (found := moment(created[1])):
            yield found


def _ended_ms(exchange: Exchange) -> float:
    return exchange.at_ms + (exchange.ending.at_ms if exchange.ending else 0)


def _note_overlaps(exchanges: Sequence[Exchange]) -> None:
    for exchange in exchanges:
        ended_ms, later = _ended_ms(exchange), exchange.seq + 1
        while later < len(exchanges) and exchanges[later].at_ms < ended_ms:
            later += 1
        if exchange.ending:
            exchange.ending.overlaps = later - exchange.seq - 1


def _keys(exchanges: Sequence[Exchange]) -> list[str]:
    """List the key variables that a replay must fill in. Only AWS hosts need them named."""
    hosts = (address(each.request.url).host for each in exchanges)
    is_signed = any(host.endswith((".amazonaws.com", ".api.aws")) for host in hosts)
    return list(providers.CLOUD_KEY_VARIABLES) if is_signed else []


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


def _decompressed(data: bytes, headers: Headers) -> bytes:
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


def _true_headers(headers: Headers, body: bytes) -> Headers:
    """Correct the headers for a decompressed body, and drop those of the old connection."""
    kept = [
        (name, " ".join(value.split()) if not value.isprintable() else value)
        for name, value in headers
        if name not in _OUTDATED and _HEADER_NAME.fullmatch(name)
    ]
    if header(headers, "content-length") is not None:
        kept.append(("content-length", str(len(body))))
    return kept


def _with_true_type(headers: Headers, body: bytes, *, is_api: bool) -> Headers:
    """Set Content-Type from the body, for an API's reply or where no type is stated."""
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
