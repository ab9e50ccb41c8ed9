"""What a recorded MCP server waited for before it went on, and a replay must wait for too."""

import asyncio
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter

from playhead_core.exchange import Frame
from playhead_core.jsonvalue import dig
from playhead_core.protocols import mcp
from playhead_core.streams import framing
from playhead_replayer.matching.recordings import Recording
from playhead_replayer.playback.listening import ends_of_listening


class McpDependencies:
    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.listening_ends = ends_of_listening(recordings)
        # By server: the client's answers to the server's own requests, its calls, its cancellings.
        self._answers: dict[str, list[Recording]] = defaultdict(list)
        self._calls: dict[str, list[Recording]] = defaultdict(list)
        self._cancellings: dict[str, list[Recording]] = defaultdict(list)
        self._arrived: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        # The answers that the client has been asked for, and has not given yet.
        self._awaited: list[Recording] = []
        for recording in (each for each in recordings if each.exchange.traits.is_mcp):
            method = mcp.method_of(recording.exchange.request)
            if method == mcp.CANCELLED:
                self._cancellings[recording.server].append(recording)
            elif not recording.is_listing:
                (self._calls if method else self._answers)[recording.server].append(recording)

    def before(self, recording: Recording, frame: Frame) -> list[Recording]:
        """What the client must have sent before it hears this frame."""
        exchange = recording.exchange
        sent_at = exchange.at_ms + frame.at_ms
        if mcp.is_listening(exchange.request):
            # News on a standing stream follows from the call before it.
            calls = self._calls[recording.server]
            at = bisect_left(calls, sent_at, key=_start)
            return [calls[at - 1]] if at and calls[at - 1].seq > recording.seq else []
        cancelling = self.cancelling_of(recording)
        return [cancelling] if cancelling and _start(cancelling) < sent_at else []

    def after(self, recording: Recording, frame: Frame, kind: framing.Framing) -> list[Recording]:
        """The answers to the server's own requests in this frame, which holds one event."""
        if not (answers := self._answers[recording.server]):
            return []
        found: list[Recording] = []
        for request in mcp.requests_in(kind.read(frame.data).json):
            later = (each for each in _after(recording, answers) if not each.is_played)
            found += islice((each for each in later if _id(each) == request["id"]), 1)
        self._awaited += found
        return found

    def cancelling_of(self, recording: Recording) -> Recording | None:
        """The notification that cancelled a call while it was under way."""
        for other in _after(recording, self._cancellings[recording.server]):
            if recording.ended_before(other):
                break
            if dig(other.exchange.request.body, "params", "requestId") == _id(recording):
                return other
        return None

    def give(self, recording: Recording) -> None:
        if recording.exchange.traits.is_mcp:
            if arrived := self._arrived.pop(recording.seq, None):
                arrived.set()
            self._awaited = [each for each in self._awaited if each is not recording]

    def give_up_on(self, answer_id: object) -> None:
        """The client answered otherwise than recorded: whatever waits for that answer must end."""
        for answer in self._awaited:
            if _id(answer) == answer_id:
                self._arrived[answer.seq].set()

    async def wait(self, cues: Sequence[Recording]) -> bool:
        """False if one of them will never come."""
        for cue in cues:
            if not cue.is_played:
                await self._arrived[cue.seq].wait()
        return all(cue.is_played for cue in cues)


def _after(recording: Recording, others: Sequence[Recording]) -> Iterator[Recording]:
    first = bisect_right(others, recording.seq, key=attrgetter("seq"))
    return (others[at] for at in range(first, len(others)))


def _start(recording: Recording) -> float:
    return recording.exchange.at_ms


def _id(recording: Recording) -> object:
    return dig(recording.exchange.request.body, "id")
