"""Provides the handling of calls and replies that tool faults and model faults share."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from playhead_core.exchange import Head
from playhead_core.source import ForwardingReply, Reply


class FaultedReply(ForwardingReply):
    """Forwards a reply to the agent, and marks its source as `fault` once the fault has fired."""

    def __init__(self, agent: Reply, on_firing: Callable[[], None]) -> None:
        self.has_fired = False
        self.has_started = False
        super().__init__(agent)
        self._on_firing = on_firing

    def fire(self) -> None:
        if not self.has_fired:
            self.has_fired = True
            self._on_firing()

    async def start(self, head: Head) -> None:
        self.has_started = True
        # A miss must stay one, or the run's cassette would replay it as an answer.
        is_faulted = self.has_fired and head.source != "miss"
        await super().start(replace(head, source="fault") if is_faulted else head)


async def hang() -> None:
    """Wait until the agent disconnects, which cancels the task."""
    await asyncio.Event().wait()


def unsized(head: Head) -> Head:
    return replace(head, headers=[pair for pair in head.headers if pair[0] != "content-length"])
