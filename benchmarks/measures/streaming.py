"""What recording costs while 50 replies stream at once, each an event every 20 ms.

Each stream keeps its own time, from a random start. In the worst case they are all in step.

The API and the clients share a clock. An event's delay is from its sending to its arrival, and
what a tool adds is its median delay less the median with no proxy. mitmdump is set to stream and
to keep what it streams, since by default it holds a reply back until its end. Medians of three
rounds of 200 calls, taken in turns.
"""

import asyncio
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure
from benchmarks.load import proxies
from benchmarks.load.chats import EVENTS, Chat, chats
from benchmarks.load.wire import Api, Route, ask

REQUESTS, STREAMS, GAP_SECONDS, ROUNDS = 200, 50, 0.02, 3
MOST_ADDED_MS = 1
TOOLS = (proxies.playhead, partial(proxies.mitmdump, streaming=True))


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        found = asyncio.run(_measure(Path(folder), in_step=False))
        worst = asyncio.run(_measure(Path(folder), in_step=True))
    ours, theirs = (median(found["added", tool]) for tool in TOOLS)
    yield Figure(
        f"Median delay added to a frame while recording {STREAMS} streams, against `mitmdump -w`",
        f"{ours:.2f} ms against {theirs:.2f} ms",
        target=f"≤ {MOST_ADDED_MS} ms",
        is_met=ours <= MOST_ADDED_MS,
    )
    ours, theirs = (median(worst["added", tool]) for tool in TOOLS)
    yield Figure("The same, with all streams in step", f"{ours:.2f} ms against {theirs:.2f} ms")
    ours, theirs = (median(found["cpu", tool]) for tool in TOOLS)
    yield Figure(
        "CPU once ready to record a reply that comes event by event, against `mitmdump -w`",
        f"{ours:.2f} ms against {theirs:.2f} ms",
        f"{ours / theirs:.3g}×",
    )


async def _measure(folder: Path, *, in_step: bool) -> dict[object, list[float]]:
    calls, found = chats(REQUESTS), defaultdict(list)
    api = Api(calls, GAP_SECONDS)
    api.in_step = in_step
    async with api.serving() as origin:
        for _ in range(ROUNDS):
            direct = await _delay_ms(api, Route(f"{origin}/v1"), calls[:STREAMS])
            for tool in TOOLS:
                async with tool(folder, origin, record=True) as running:
                    found["added", tool].append(await _delay_ms(api, running.route, calls) - direct)
                seconds = running.cost.cpu_seconds - running.cost.startup_cpu_seconds
                found["cpu", tool].append(seconds / REQUESTS * 1000)
    return found


async def _delay_ms(api: Api, route: Route, calls: Sequence[Chat]) -> float:
    _, received = await ask(route, calls, STREAMS)
    delays = [
        arrived - sent
        for call, reply in zip(calls, received, strict=True)
        for sent, arrived in zip(api.times[call.request], reply.times, strict=True)
    ]
    assert len(delays) == EVENTS * len(calls)
    return median(delays) * 1000
