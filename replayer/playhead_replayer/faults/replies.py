"""What faults of tools and of models both do with a call and its reply."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from playhead_core import jsonvalue
from playhead_core.exchange import Ending, Frame, Head
from playhead_core.jsonvalue import Json
from playhead_core.source import Call, Reply

TIMED_OUT = "The request timed out."


class FaultedReply:
    """The agent's end of a call that a fault is due at. Once it has fired, the head says so."""

    def __init__(self, agent: Reply, on_firing: Callable[[], None]) -> None:
        self.has_fired = False
        self.has_started = False
        self._agent = agent
        self._on_firing = on_firing

    def fire(self) -> None:
        if not self.has_fired:
            self.has_fired = True
            self._on_firing()

    async def start(self, head: Head) -> None:
        self.has_started = True
        # A miss must stay one, or the run's cassette would replay it as an answer.
        is_faults = self.has_fired and head.source != "miss"
        await self._agent.start(replace(head, source="fault") if is_faults else head)

    async def send(self, frames: Sequence[Frame]) -> None:
        await self._agent.send(frames)

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        await self._agent.finish(ending, last_frames)


async def hang() -> None:
    """Until the agent leaves."""
    await asyncio.Event().wait()


def uncompressed(call: Call) -> Call:
    """The call, asking for a reply that can be edited."""
    kept = [pair for pair in call.raw_headers if pair[0].lower() != "accept-encoding"]
    return replace(call, raw_headers=[*kept, ("Accept-Encoding", "identity")])


def unsized(head: Head) -> Head:
    return replace(head, headers=[pair for pair in head.headers if pair[0] != "content-length"])


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else jsonvalue.dump(value).decode()
