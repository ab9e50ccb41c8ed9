"""Keeps what is passed on to loopback, so that it can be recorded if a model turns up there."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from playhead_core.exchange import Ending, Frame, Head
from playhead_core.limits import MIB
from playhead_core.source import Call, ForwardingReply, Reply
from playhead_recorder.tap import Tap

MOST_HELD_BYTES = 16 * MIB
# Roughly what the objects of one request, and of one frame, take beside their bytes.
_CALL_BYTES, _FRAME_BYTES = 4096, 256

type _Step = Callable[[Reply], Awaitable[None]]


@dataclass
class HeldPort:
    """Holds the exchanges with one port, or none once they have outgrown `MOST_HELD_BYTES`."""

    exchanges: list["HeldReply"] = field(default_factory=list)
    size: int = 0

    @property
    def is_whole(self) -> bool:
        return self.size <= MOST_HELD_BYTES

    def grow(self, size: int) -> None:
        self.size += size
        while self.exchanges and not self.is_whole:
            self.exchanges.pop().steps.clear()

    async def answer(self, call: Call, reply: Reply) -> None:
        """Send a call to its real upstream, and keep the exchange."""
        self.exchanges.append(held := HeldReply(call, reply, self))
        self.grow(_CALL_BYTES + 2 * len(call.raw_body))
        try:
            await call.live.answer(call, held)
        finally:
            if not held.has_ended:
                await held.keep_ending(Ending(call.elapsed_ms(), "abandoned"), ())

    async def write_to(self, tap: Tap) -> None:
        """Write the exchanges to a cassette. Those that are under way go on being written."""
        for each in self.exchanges:
            await each.copy_to(tap.begin(each.call, _Unheard()))


class _Unheard:
    """Discards a reply that the agent gets by another way."""

    async def start(self, head: Head) -> None:
        pass

    async def send(self, frames: Sequence[Frame]) -> None:
        pass

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        pass


class HeldReply(ForwardingReply):
    """Passes a reply on to the agent, and keeps its steps until `copy_to` takes them."""

    def __init__(self, call: Call, agent: Reply, port: HeldPort) -> None:
        super().__init__(agent)
        self.call = call
        self.steps: list[_Step] = []
        self.has_ended = False
        self._port = port
        self._copy: Reply | None = None

    async def copy_to(self, copy: Reply) -> None:
        """Give another reply the steps so far, and each later one as it comes."""
        for step in self.steps:
            await step(copy)
        self.steps, self._copy = [], copy

    async def start(self, head: Head) -> None:
        await self._keep(lambda copy: copy.start(head), ())
        await super().start(head)

    async def send(self, frames: Sequence[Frame]) -> None:
        await self._keep(lambda copy: copy.send(frames), frames)
        await super().send(frames)

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        await self.keep_ending(ending, last_frames)
        await super().finish(ending, last_frames)

    async def keep_ending(self, ending: Ending, last_frames: Sequence[Frame]) -> None:
        self.has_ended = True
        await self._keep(lambda copy: copy.finish(ending, last_frames), last_frames)

    async def _keep(self, step: _Step, frames: Sequence[Frame]) -> None:
        if self._copy:
            await step(self._copy)
        elif self._port.is_whole:
            self.steps.append(step)
            self._port.grow(sum(_FRAME_BYTES + len(frame.data) for frame in frames))
