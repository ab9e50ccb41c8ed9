"""Keeps the listeners that all the runs of one client use in turn."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager

from playhead_core.protocols.refusals import refuse
from playhead_core.run_info import Setup
from playhead_core.source import Call, Reply
from playhead_recorder.endpoint import ListenOptions, ProxyEndpoint
from playhead_recorder.listeners.dispatch import open_listeners
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.routing import Router
from playhead_recorder.tls import trust

# Until the first run, whose client says what it trusts.
_TRUSTING_NONE = {"SSL_CERT_FILE": os.devnull}


class SharedProxy:
    """Keeps one port, CA and event loop for all the runs of a process, which take turns.

    It has a thread of its own, so that traffic moves while a question about a run is answered.
    """

    def __init__(self) -> None:
        self.endpoint = ProxyEndpoint(_TRUSTING_NONE, ListenOptions(), is_shared=True)
        self._trust_settings = _trust_settings(_TRUSTING_NONE)
        self._listeners = AsyncExitStack()
        self._loop = asyncio.SelectorEventLoop()
        threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True).start()

    @contextmanager
    def for_run(self, environ: Mapping[str, str], pid: int | None) -> Iterator[ProxyEndpoint]:
        """Give one run its own token and folder, trusting the CAs that `environ` names."""
        if (settings := _trust_settings(environ)) != self._trust_settings:
            self.endpoint.trust(trust.trusted_certificates(environ))
            self._trust_settings = settings
        with self.endpoint.for_run(pid) as endpoint:
            yield endpoint

    @contextmanager
    def serving(
        self,
        endpoint: ProxyEndpoint,
        pipeline: Pipeline,
        environ: Mapping[str, str],
        variables: Mapping[str, str],
    ) -> Iterator[None]:
        """Answer from a pipeline during a block. Connections are closed at its start and end."""
        self._wait_for(self._reopen(endpoint, pipeline, environ, variables))
        try:
            yield
        finally:
            between = Pipeline(Router(Setup(), replaying=True), _NoRun(), lambda _: None)
            self._wait_for(self._reopen(self.endpoint, between, environ, {}))

    def call[Result](self, function: Callable[[], Result]) -> Result:
        """Call a function on the listeners' thread, so that no traffic moves meanwhile."""

        async def in_loop() -> Result:
            return function()

        return self._wait_for(in_loop())

    async def _reopen(
        self,
        endpoint: ProxyEndpoint,
        pipeline: Pipeline,
        environ: Mapping[str, str],
        variables: Mapping[str, str],
    ) -> None:
        await self._listeners.aclose()
        await self._listeners.enter_async_context(
            open_listeners(endpoint, pipeline, environ, variables)
        )

    def _wait_for[Result](self, work: Coroutine[None, None, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


class _NoRun:
    """Answers the clients that a run has left pointing at the listeners."""

    async def answer(self, call: Call, reply: Reply) -> None:
        reason = (
            "no cassette is in use, and this client was made while one was, so it still calls "
            "Playhead. Use it inside a cassette's block, or make it outside any."
        )
        await refuse(call, reply, "miss", 400, "no_cassette", reason)


def _trust_settings(environ: Mapping[str, str]) -> list[str | None]:
    return [environ.get(name) for name in trust.VARIABLES]
