"""Fits recorded MCP frames to a live run: their ids, what they wait for, and when streams end.

A recorded server waited for the client at times: for an answer to its own request, a cancellation,
or the call that caused a notification. A replay must wait at the same places.

A listening stream mostly ended because its server was stopped after the client's last call. A
replay has no delays, so that end would come before the first call, and is mostly left out.
"""

import asyncio
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import islice
from operator import attrgetter

from playhead_core import jsonvalue
from playhead_core.exchange import STDIO, Exchange, Frame, Request, header
from playhead_core.jsonvalue import Json, JsonObject, dig
from playhead_core.protocols import mcp
from playhead_core.streams import framing
from playhead_core.streams.framing import Event
from playhead_replayer.matching.recordings import Recording

_ACKNOWLEDGED = ["notifications/subscriptions/acknowledged"]


class StreamEnd(Enum):
    AS_RECORDED = auto()
    # The server closed the subscription with a result, which a client may be waiting for.
    LATE = auto()
    NEVER = auto()


class McpDependencies:
    """Lets the player wait for the client's messages that a frame depends on."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.listening_ends = _ends_of_listening(recordings)
        # By server: the client's answers to the server's requests, its calls, its cancellations.
        self._answers: dict[str, list[Recording]] = defaultdict(list)
        self._calls: dict[str, list[Recording]] = defaultdict(list)
        self._cancellations: dict[str, list[Recording]] = defaultdict(list)
        self._arrived: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        # The answers that the client has been asked for, and has not given yet.
        self._awaited: list[Recording] = []
        for recording in (each for each in recordings if each.exchange.traits.is_mcp):
            method = mcp.method_of(recording.exchange.request)
            if method == mcp.CANCELLED:
                self._cancellations[recording.server].append(recording)
            elif not recording.is_listing:
                (self._calls if method else self._answers)[recording.server].append(recording)

    def before(self, recording: Recording, frame: Frame) -> list[Recording]:
        """Return the messages that the client must have sent before it gets this frame."""
        exchange = recording.exchange
        sent_at = exchange.at_ms + frame.at_ms
        if mcp.is_listening(exchange.request):
            # A notification on a listening stream follows from the call before it.
            calls = self._calls[recording.server]
            at = bisect_left(calls, sent_at, key=_start)
            return [calls[at - 1]] if at and calls[at - 1].seq > recording.seq else []
        cancellation = self.cancellation_of(recording)
        return [cancellation] if cancellation and _start(cancellation) < sent_at else []

    def after(self, recording: Recording, frame: Frame, kind: framing.Framing) -> list[Recording]:
        """Return the client's answers to the server's requests in a frame of one event."""
        if not (answers := self._answers[recording.server]):
            return []
        found: list[Recording] = []
        for request in mcp.requests_in(kind.read(frame.data).json):
            later = (each for each in _after(recording, answers) if not each.is_played)
            found += islice((each for each in later if _id(each) == request["id"]), 1)
        self._awaited += found
        return found

    def cancellation_of(self, recording: Recording) -> Recording | None:
        """Return the notification that cancelled a call while it was under way, if any."""
        for other in _after(recording, self._cancellations[recording.server]):
            if recording.ended_before(other):
                break
            if dig(other.exchange.request.body, "params", "requestId") == _id(recording):
                return other
        return None

    def note_arrival(self, recording: Recording) -> None:
        if recording.exchange.traits.is_mcp:
            if arrived := self._arrived.pop(recording.seq, None):
                arrived.set()
            self._awaited = [each for each in self._awaited if each is not recording]

    def give_up_on(self, answer_id: object) -> None:
        """Stop the wait for an answer, because the client gave one that was not recorded."""
        for answer in self._awaited:
            if _id(answer) == answer_id:
                self._arrived[answer.seq].set()

    async def wait(self, awaited: Sequence[Recording]) -> bool:
        """Wait until the client has sent these messages. Returns False if one will never come."""
        for message in awaited:
            if not message.is_played:
                await self._arrived[message.seq].wait()
        return all(message.is_played for message in awaited)


def _ends_of_listening(recordings: Sequence[Recording]) -> dict[int, StreamEnd]:
    """Decide how each listening stream that a server accepted ends in replay, by its `seq`."""
    of_mcp = [each for each in recordings if each.exchange.traits.is_mcp]
    ends: dict[int, StreamEnd] = {}
    # By server: the nearest later stream of the same session that has something to deliver.
    next_delivering: dict[str, Recording] = {}
    for recording in reversed(of_mcp):
        exchange, request = recording.exchange, recording.exchange.request
        if request.method == "DELETE" or mcp.method_of(request) in mcp.HANDSHAKES:
            next_delivering.pop(recording.server, None)
        elif mcp.is_listening(request) and _was_accepted(exchange) and not recording.is_fault:
            later = next_delivering.get(recording.server)
            is_reopened = later is not None and recording.ended_before(later)
            ends[recording.seq] = _end(recording, of_mcp, is_reopened=is_reopened)
            if any(
                not mcp.method_is(each, _ACKNOWLEDGED) for each in mcp.server_messages(exchange)
            ):
                next_delivering[recording.server] = recording
    return ends


def _end(recording: Recording, of_mcp: Sequence[Recording], *, is_reopened: bool) -> StreamEnd:
    exchange = recording.exchange
    is_broken = exchange.ending is not None and exchange.ending.how == "broken"
    if not recording.ending or (is_broken and exchange.request.method == STDIO):
        return StreamEnd.NEVER
    # Only its end makes the client ask for the next stream, or note_arrival up on a call.
    if is_reopened or _may_resume_a_call(recording, of_mcp):
        return StreamEnd.AS_RECORDED
    responses = [each for each in mcp.server_messages(exchange) if mcp.is_response(each)]
    if is_broken or not responses:
        return StreamEnd.NEVER
    is_closed_by_server = exchange.request.method != "GET" and "result" in responses[-1]
    return StreamEnd.LATE if is_closed_by_server else StreamEnd.AS_RECORDED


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


def _after(recording: Recording, others: Sequence[Recording]) -> Iterator[Recording]:
    first = bisect_right(others, recording.seq, key=attrgetter("seq"))
    return (others[at] for at in range(first, len(others)))


def _start(recording: Recording) -> float:
    return recording.exchange.at_ms


def _id(recording: Recording) -> object:
    return dig(recording.exchange.request.body, "id")


class McpIdMap:
    """Maps one server's recorded ids and progress tokens to the live ones.

    It outlasts an exchange, since a listening stream refers to other calls.
    """

    def __init__(self) -> None:
        self._ids: dict[bytes, Json] = {}
        self._tokens: dict[bytes, Json] = {}
        # Requests whose own stream ended unanswered, to be resumed on another.
        self._interrupted: set[bytes] = set()

    def note(self, recorded: Exchange, live: Request) -> None:
        recorded_requests = mcp.requests_in(recorded.request.body)
        for old, new in zip(recorded_requests, mcp.requests_in(live.body), strict=False):
            self._ids[_key(old["id"])] = new["id"]
            self._tokens[_key(mcp.progress_token(old))] = mcp.progress_token(new)
        if recorded.status == 200 and recorded.ending and recorded.ending.how != "abandoned":
            unanswered = (request for request, response in mcp.calls(recorded) if not response)
            self._interrupted.update(_key(request["id"]) for request in unanswered)

    def with_live_ids(
        self, recorded: Exchange, frames: Sequence[Frame], kind: framing.Framing
    ) -> Sequence[Frame]:
        """Put the live ids into a reply's frames. Messages that need no change keep their bytes."""
        own = {_key(request["id"]) for request in mcp.requests_in(recorded.request.body)}
        awaited = own | self._interrupted

        def edit(event: Event) -> Event:
            value = event.json
            if not (messages := mcp.messages_in(value)):
                return event
            before = jsonvalue.dump(messages)
            kept = [message for message in messages if self._replace_ids(message, awaited)]
            if jsonvalue.dump(kept) == before:
                return event
            if not kept:
                return Event(b"")
            return kind.with_data(
                event, jsonvalue.dump(kept if isinstance(value, list) else kept[0])
            )

        return framing.rewrite(frames, kind, lambda events: [edit(event) for event in events])

    def _replace_ids(self, message: JsonObject, awaited: set[bytes]) -> bool:
        """Change a message's ids in place. Returns False if no live request is waiting for it."""
        if mcp.is_response(message) and message.get("id") is not None:
            if (key := _key(message["id"])) not in awaited:
                return False
            message["id"] = self._ids[key]
        if mcp.method_is(message, ["notifications/progress"]):
            if (token := self._tokens.get(_key(dig(message, "params", "progressToken")))) is None:
                return False
            message["params"]["progressToken"] = token
        for part in ("params", "result"):
            subscription = dig(message, part, "_meta", mcp.SUBSCRIPTION_KEY)
            if subscription is not None and _key(subscription) in self._ids:
                message[part]["_meta"][mcp.SUBSCRIPTION_KEY] = self._ids[_key(subscription)]
        return True


def _key(identifier: Json) -> bytes:
    """Make an id hashable, in a way that tells 1 from "1"."""
    return jsonvalue.dump(identifier)
