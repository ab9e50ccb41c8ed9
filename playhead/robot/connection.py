"""Runs the MCP SDK's async client on a thread, so that keywords can call it."""

import os
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress

import anyio
from anyio.from_thread import start_blocking_portal
from mcp import Client

from playhead.client.block import Block
from playhead.mcp_testing.client import LiveServer, Target, first_cause, transport_to
from playhead.robot.robot_api import log, scrubber_for
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import JsonObject, dig, objects

_LAST_BYTES = 4000


class Connection:
    def __init__(
        self, name: str, target: Target, env: Mapping[str, str], in_use: Block | None
    ) -> None:
        """Connect to a server. With a cassette in use, a stdio one runs under `playhead wrap`."""
        self.name, self.in_use = name, in_use
        self._environ = {**os.environ, **env}
        self._secrets = scrubber_for(in_use)
        self._secrets.learn_variables(env)
        self._tools: list[JsonObject] | None = None
        if in_use and not target.url:
            in_use.learn_secrets(env)
            wrapper = [sys.executable, "-P", "-m", "playhead", "wrap", name, "--"]
            target = target._replace(command=wrapper + (target.command or ["false"]))
        with ExitStack() as opened:
            # Robot's own stderr is no file, so no child could have it.
            self._stderr = opened.enter_context(tempfile.TemporaryFile("w+"))
            self._portal = opened.enter_context(start_blocking_portal())
            try:
                client = self._portal.wrap_async_context_manager(self._connected(target))
                self._server = LiveServer(opened.enter_context(client))
            except Exception as error:
                why = f"cannot connect to the MCP server {name}: {first_cause(error)}"
                raise PlayheadError(f"{why}\n{self._last_stderr()}".rstrip()) from None
            self._opened = opened.pop_all()

    def tools(self, *, anew: bool = False) -> list[JsonObject]:
        if anew or self._tools is None:
            listed = self._portal.call(self._server.list_all, "tools/list")
            if problem := dig(listed, "error", "message"):
                raise PlayheadError(f"{self.name} did not list its tools: {problem}")
            self._tools = list(objects(dig(listed, "result", "tools")))
        return self._tools

    def call(self, tool: str, arguments: JsonObject) -> JsonObject:
        """Call a tool, and return the response with its `result` or its `error`."""
        params = {"name": tool, "arguments": arguments}
        return self._portal.call(self._server.ask, "tools/call", params, ())

    def close(self) -> None:
        if printed := self._last_stderr():
            log(f"stderr of {self.name}:\n{printed}")
        # A server that has gone has failed the call that needed it.
        with suppress(Exception):
            self._opened.close()

    def _last_stderr(self) -> str:
        file = self._stderr.fileno()
        end = os.pread(file, _LAST_BYTES, max(0, os.fstat(file).st_size - _LAST_BYTES))
        return self._secrets.scrub_text(end.decode(errors="replace"))

    @asynccontextmanager
    async def _connected(self, target: Target) -> AsyncIterator[Client]:
        seconds = target.timeout_seconds
        async with AsyncExitStack() as stack:
            transport = await transport_to(target, stack, self._environ, self._stderr)
            with anyio.fail_after(seconds) as connecting:
                async with Client(transport, read_timeout_seconds=seconds) as client:
                    connecting.deadline = float("inf")
                    yield client
