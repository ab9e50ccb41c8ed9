"""Processor time to play back 100,000 small exchanges, against 10,000, with no listener between.

The date and the folder have changed. A third are questions to a model, a third are writes to one
server, and a third are one read, whose answer each write changes.
"""

import asyncio
import gc
import time
from collections.abc import Iterator

from benchmarks.figures import Figure, at_most, collecting_as_the_command_does
from playhead_core.exchange import Request
from playhead_core.source import Call
from tests.replayer import offline

FEW, MANY = 10_000, 100_000


def figures() -> Iterator[Figure]:
    with collecting_as_the_command_does():
        _seconds(100)
        few, many = _seconds(FEW), _seconds(MANY)
    measure = f"Playback of {MANY:,} small exchanges against {FEW:,}"
    yield at_most(measure, f"{many:.1f} s against {few:.1f} s", many / few, 12)


def _request(place: offline.Place, seq: int) -> Request:
    if seq % 3 == 0:
        return offline.chat(f"Today is {place.now:%F}.", f"Is order {seq} paid?")
    if seq % 3 == 1:
        return offline.tool("pay", invoice=f"{place.working}/invoices/{seq}.pdf")
    return offline.tool("balance")


def _seconds(size: int) -> float:
    recorded = ((_request(offline.LAPTOP, seq), offline.result(str(seq))) for seq in range(size))
    cassette = offline.recording(*recorded, seconds_apart=0)

    async def play() -> None:
        playback = offline.Replayer(cassette).playback
        for seq in range(size):
            request, received = _request(offline.CI, seq), offline.Heard()
            await playback.answer(
                Call(offline.channel_of(request), request, None, started=0), received
            )
            assert received.head.played_seq == seq

    gc.collect()
    started = time.process_time()
    asyncio.run(play())
    return time.process_time() - started
