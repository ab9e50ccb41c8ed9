"""Decides when the replay of an MCP listening stream ends.

A recorded stream mostly ended because its server was stopped after the client's last call. A
replay has no delays, so the same end would come before the first call.
"""

from collections.abc import Sequence
from enum import Enum, auto

from playhead_core.exchange import STDIO, Exchange, header
from playhead_core.protocols import mcp
from playhead_core.streams import framing
from playhead_replayer.matching.recordings import Recording

_ACKNOWLEDGED = ["notifications/subscriptions/acknowledged"]
_HANDSHAKES = ("initialize", "server/discover")


class End(Enum):
    AS_RECORDED = auto()
    # The server closed the subscription with a result, which a client may be waiting for.
    LATE = auto()
    NEVER = auto()


def ends_of_listening(recordings: Sequence[Recording]) -> dict[int, End]:
    """By `seq`, for each listening stream that a server accepted."""
    of_mcp = [each for each in recordings if each.exchange.traits.is_mcp]
    ends: dict[int, End] = {}
    # By server: the nearest later stream of the same session that has something to deliver.
    next_with_news: dict[str, Recording] = {}
    for recording in reversed(of_mcp):
        exchange, request = recording.exchange, recording.exchange.request
        if request.method == "DELETE" or mcp.method_of(request) in _HANDSHAKES:
            next_with_news.pop(recording.server, None)
        elif mcp.is_listening(request) and _was_accepted(exchange) and not recording.is_fault:
            later = next_with_news.get(recording.server)
            is_reopened = later is not None and recording.ended_before(later)
            ends[recording.seq] = _end(recording, of_mcp, is_reopened=is_reopened)
            if any(
                not mcp.method_is(each, _ACKNOWLEDGED) for each in mcp.server_messages(exchange)
            ):
                next_with_news[recording.server] = recording
    return ends


def _end(recording: Recording, of_mcp: Sequence[Recording], *, is_reopened: bool) -> End:
    exchange = recording.exchange
    is_broken = exchange.ending is not None and exchange.ending.how == "broken"
    if not recording.ending or (is_broken and exchange.request.method == STDIO):
        return End.NEVER
    # Only its end makes the client ask for the next stream, or give up on a call.
    if is_reopened or _may_resume_a_call(recording, of_mcp):
        return End.AS_RECORDED
    responses = [each for each in mcp.server_messages(exchange) if mcp.is_response(each)]
    if is_broken or not responses:
        return End.NEVER
    is_closed_by_server = exchange.request.method != "GET" and "result" in responses[-1]
    return End.LATE if is_closed_by_server else End.AS_RECORDED


def _was_accepted(exchange: Exchange) -> bool:
    if exchange.request.method == STDIO:
        return True
    if not exchange.head or exchange.status != 200:
        return False
    content_type = header(exchange.head.headers, "content-type") or ""
    return "text/event-stream" in content_type or framing.sniff(exchange.reply) is framing.SSE


def _may_resume_a_call(stream: Recording, of_mcp: Sequence[Recording]) -> bool:
    return header(stream.exchange.request.headers, "last-event-id") is not None and any(
        response is None
        for each in of_mcp
        if each.server == stream.server and each.seq < stream.seq and each.exchange.status == 200
        for _, response in mcp.calls(each.exchange)
    )
