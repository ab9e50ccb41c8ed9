"""What a recorded MCP server waited for before it went on, and a replay must wait for too."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from playhead_core import mcp
from playhead_core.exchange import Frame
from playhead_core.jsonvalue import dig
from playhead_replayer.recordings import Recording


class Cues:
    def __init__(self, recordings: Sequence[Recording]) -> None:
        # By server: the client's answers to the server's own requests, and the client's calls.
        self._answers: dict[str, list[Recording]] = defaultdict(list)
        self._calls: dict[str, list[Recording]] = defaultdict(list)
        self._arrived: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        for recording in recordings:
            if recording.exchange.channel == "mcp" and not recording.is_listing:
                is_answer = mcp.method_of(recording.exchange.request) is None
                (self._answers if is_answer else self._calls)[recording.server].append(recording)

    def for_frames(self, recording: Recording, frames: Sequence[Frame]) -> list[list[Recording]]:
        """For each frame, of one event, the recordings that must be asked for before it is sent."""
        cues: list[list[Recording]] = [[] for _ in range(len(frames) + 1)]
        exchange = recording.exchange
        if exchange.channel != "mcp":
            return cues[:-1]
        if mcp.is_listening(exchange.request):
            # News on a standing stream follows from the call before it.
            calls = self._calls[recording.server]
            for at, frame in enumerate(frames):
                before = bisect_left(calls, exchange.at_ms + frame.at_ms, key=_start)
                cues[at] += [call for call in calls[:before][-1:] if call.seq > recording.seq]
        if answers := self._answers[recording.server]:
            kind = mcp.reply_framing(exchange.request, exchange.reply)
            later = [answer for answer in answers if answer.seq > recording.seq]
            for at, frame in enumerate(frames):
                for request in mcp.requests_in(kind.read(frame.data).json):
                    cues[at + 1] += [each for each in later if _id(each) == request["id"]][:1]
        for cue in (cue for frame_cues in cues for cue in frame_cues):
            self._arrived.setdefault(cue.seq, asyncio.Event())
        return cues[:-1]

    def give(self, recording: Recording) -> None:
        if recording.exchange.channel == "mcp":
            self._arrived[recording.seq].set()

    def give_up_on(self, answer_id: object) -> None:
        """The client answered otherwise than recorded: whatever waits for that answer must end."""
        for answers in self._answers.values():
            for answer in answers:
                if answer.seq in self._arrived and _id(answer) == answer_id:
                    self._arrived[answer.seq].set()

    async def wait(self, cues: Sequence[Recording]) -> bool:
        """False if one of them will never come."""
        for cue in cues:
            await self._arrived[cue.seq].wait()
        return all(cue.is_played for cue in cues)


def _start(recording: Recording) -> float:
    return recording.exchange.at_ms


def _id(answer: Recording) -> object:
    return dig(answer.exchange.request.body, "id")
