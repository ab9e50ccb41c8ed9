"""The exchanges under way on a connection that outlives each of them."""

import asyncio
from collections.abc import Callable

from playhead_core.jsonvalue import Json, dig
from playhead_core.protocols import mcp
from playhead_core.source import Call, Reply, Source


class OpenExchanges:
    def __init__(self, on_failure: Callable[[Exception], None]) -> None:
        self._on_failure = on_failure
        # Each with the ids of its MCP requests.
        self._exchanges: dict[asyncio.Task[None], list[Json]] = {}

    async def begin(self, source: Source, call: Call, reply: Reply) -> asyncio.Task[None]:
        if mcp.method_of(call.request) == mcp.CANCELLED:
            cancelled = dig(call.request.body, "params", "requestId")
            for task, ids in self._exchanges.items():
                if ids == [cancelled]:
                    task.cancel()
        task = asyncio.create_task(self._answer(source, call, reply))
        self._exchanges[task] = [each["id"] for each in mcp.requests_in(call.request.body)]
        task.add_done_callback(self._exchanges.pop)
        # Let it start, so that the server gets messages in their order.
        await asyncio.sleep(0)
        return task

    async def end(self, linger_seconds: float = 0) -> None:
        if self._exchanges and linger_seconds:
            await asyncio.wait(self._exchanges, timeout=linger_seconds)
        for task in self._exchanges:
            task.cancel()
        await asyncio.gather(*self._exchanges, return_exceptions=True)

    async def _answer(self, source: Source, call: Call, reply: Reply) -> None:
        try:
            await source.answer(call, reply)
        except ConnectionError:
            pass  # The client has gone, which its connection's own reader will notice.
        except Exception as error:
            self._on_failure(error)
