"""CPU to record and to replay a request, beside mitmdump, counting the whole process.

Each tool records 1,000 distinct calls (an 8 KB request with a key, a reply of 60 events in one
write) on four kept-alive connections, and replays its own recording. CPU is the kernel's count from
the process's start to its exit, so it includes imports, loading and sealing. It is also given from
the moment a tool is ready. The tools take turns, and a ratio is the median of the rounds' own.
"""

import asyncio
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, compared
from benchmarks.load import proxies
from benchmarks.load.chats import chats
from benchmarks.load.wire import Api, ask
from playhead_recorder.tls.authority import Authority

REQUESTS, CONNECTIONS, ROUNDS = 1_000, 4, 5
TOOLS = (proxies.playhead, proxies.mitmdump)
TARGETS = {"record": 0.75, "replay": 0.25}


def figures() -> Iterator[Figure]:
    for listener in ("base URL", "HTTPS proxy"):
        with tempfile.TemporaryDirectory() as folder:
            costs = asyncio.run(_measure(Path(folder), is_https=listener != "base URL"))
        for mode, target in TARGETS.items():
            sides = [costs[mode, tool] for tool in TOOLS]
            whole = [[_ms_each(cost.cpu_seconds) for cost in side] for side in sides]
            once_ready = [
                [_ms_each(cost.cpu_seconds - cost.startup_cpu_seconds) for cost in side]
                for side in sides
            ]
            measure = f"CPU to {mode} a request, {listener}, whole process, against mitmdump"
            yield compared(measure, *whole, "ms", target)
            yield compared("The same, from the moment each is ready", *once_ready, "ms")


def _ms_each(seconds: float) -> float:
    return seconds / REQUESTS * 1000


async def _measure(folder: Path, *, is_https: bool) -> dict[object, list[proxies.Cost]]:
    calls, costs = chats(REQUESTS), defaultdict(list)
    authority = Authority(folder)
    (folder / proxies.UPSTREAM_CA).write_bytes(authority.certificate_pem)
    tls = authority.context_for("127.0.0.1") if is_https else None

    async def take_turns(mode: str) -> None:
        for tool in TOOLS * ROUNDS:
            async with tool(folder, origin, record=mode == "record") as running:
                await ask(running.route, calls, CONNECTIONS)
            costs[mode, tool].append(running.cost)

    async with Api(calls).serving(tls) as origin:
        await take_turns("record")
    await take_turns("replay")
    return costs
