"""`playhead mock serve`: one mock, with no run around it."""

import asyncio
from pathlib import Path

from playhead.console import say
from playhead.mocking.stdio import Pipes, serve_stdio
from playhead_core.errors import Exit
from playhead_core.source import Call, Reply
from playhead_replayer import mocks


class _Reporting:
    """Says each of a mock's faults as it happens."""

    def __init__(self, server: mocks.MockServer) -> None:
        self._server = server
        self._said = 0

    async def answer(self, call: Call, reply: Reply) -> None:
        try:
            await self._server.answer(call, reply)
        finally:
            for fault in self._server.errors[self._said :]:
                say(f"mock {fault}")
            self._said = len(self._server.errors)


def serve(path: Path, port: int | None, token: str | None) -> Exit:
    """Over stdio if there is no port. Port 0 is any that is free."""
    if port is None:
        pipes = Pipes.taken()
        server = mocks.load(path)
        asyncio.run(serve_stdio(server.name, _Reporting(server), pipes))
    else:
        from playhead.mocking.http import serve_http

        server = mocks.load(path)
        asyncio.run(serve_http(server.name, _Reporting(server), port, token))
    return Exit.ERROR if server.errors else Exit.PASS
