"""Makes a recorded reply's headers agree with the live request, and with the body that is sent."""

import re
from collections.abc import Sequence

from playhead_core.exchange import Exchange, Frame, Headers, Request, header, is_partial
from playhead_core.secrets import BLANK
from playhead_core.streams.compression import STORED_ENCODING, can_decompress, compress
from playhead_replayer.playback.checksums import has_checksums, with_true_checksums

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
    """The headers to send, and the frames too if the reply is known whole."""
    encoding, length = header(headers, STORED_ENCODING), header(headers, "content-length")
    if exchange.request.method == "HEAD":
        return headers, whole_reply
    headers = [pair for pair in headers if pair[0] not in (STORED_ENCODING, "content-length")]
    if exchange.status in _BODILESS_STATUSES:
        return headers, whole_reply
    if whole_reply is None or (exchange.ending and exchange.ending.how == "broken"):
        return with_true_checksums(headers, None, is_intact=False), whole_reply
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
    if has_checksums(headers):
        body = b"".join([frame.data for frame in whole_reply])
        # A body that was decoded for the cassette has no recorded length.
        is_intact = length == str(size) and b"__scrubbed" not in body and body == exchange.reply
        headers = with_true_checksums(headers, None if is_part else body, is_intact=is_intact)
    return headers, whole_reply
