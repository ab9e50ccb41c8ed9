"""Replayed requests a second, and the processor time that recording takes, beside mitmdump.

Each tool records 1,000 distinct calls (an 8 KB request with a key, a reply of 60 events) on four
kept-alive connections, and replays its own recording. Recording's CPU runs from the moment a tool
is ready until it has exited. The figures are medians of seven rounds, taken in turns.
"""

import asyncio
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, at_least, at_most
from benchmarks.load import proxies
from benchmarks.load.chats import chats
from benchmarks.load.wire import Api, Way, ask
from playhead_recorder.tls.authority import Authority

REQUESTS, CONNECTIONS, ROUNDS = 1_000, 4, 7
TOOLS = (proxies.playhead, proxies.mitmdump)


def figures() -> Iterator[Figure]:
    for listener, target in (("base-URL", 5), ("HTTPS", 2)):
        with tempfile.TemporaryDirectory() as folder:
            found = asyncio.run(_measure(Path(folder), is_https=listener == "HTTPS"))
        ours, theirs = (median(found["rate", tool]) for tool in TOOLS)
        yield at_least(
            f"Replayed requests a second, {listener} listener, against `mitmdump --server-replay`",
            f"{ours:,.0f} against {theirs:,.0f}",
            ours / theirs,
            target,
        )
        if listener == "base-URL":
            ours, theirs = (median(found["cpu", tool]) for tool in TOOLS)
            yield at_most(
                "CPU to record a request whose reply comes at once, against `mitmdump -w`",
                f"{ours:.2f} ms against {theirs:.2f} ms",
                ours / theirs,
                0.5,
            )
            yield Figure(
                "Requests a second with no proxy: the load generator's own limit",
                f"{median(found['rate', None]):,.0f}",
            )


async def _measure(folder: Path, *, is_https: bool) -> dict[object, list[float]]:
    calls, found = chats(REQUESTS), defaultdict(list)
    authority = Authority(folder)
    (folder / proxies.UPSTREAM_CA).write_bytes(authority.certificate_pem)
    tls = authority.context_for("127.0.0.1") if is_https else None
    async with Api(calls).serving(tls) as origin:
        for _ in range(1 if is_https else ROUNDS):
            for tool in TOOLS:
                async with tool(folder, origin, record=True) as running:
                    await ask(running.way, calls, CONNECTIONS)
                found["cpu", tool].append(running.cost.cpu_seconds / REQUESTS * 1000)
            if not is_https:
                seconds, _ = await ask(Way(f"{origin}/v1"), calls, CONNECTIONS)
                found["rate", None].append(REQUESTS / seconds)
    for _ in range(ROUNDS):
        for tool in TOOLS:
            async with tool(folder, origin, record=False) as running:
                seconds, _ = await ask(running.way, calls, CONNECTIONS)
            found["rate", tool].append(REQUESTS / seconds)
    return found
