"""Puts this process, and the children that it starts, behind the listeners."""

import asyncio
import atexit
import os
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager
from functools import cache

from playhead.engine.session import Session
from playhead.inprocess.children import covering_children
from playhead.inprocess.clients import ClientRedirect, redirected
from playhead.inprocess.patching import claim_thread, own_clocks_running
from playhead.inprocess.socket_blocker import SocketBlocker
from playhead_core.protocols.refusals import refuse
from playhead_core.run_info import Setup
from playhead_core.source import Call, Reply
from playhead_recorder.endpoint import ListenOptions, ProxyEndpoint
from playhead_recorder.listeners.dispatch import open_listeners
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.routing import Router
from playhead_recorder.tls import trust


class SharedProxy:
    """Keeps one port, CA and event loop for all the runs of a process, which take turns.

    It has a thread of its own, since the agent may block its thread or its event loop.
    """

    def __init__(self) -> None:
        self.endpoint = ProxyEndpoint(os.environ, ListenOptions(), is_shared=True)
        self._trust_settings = _trust_settings(os.environ)
        self._listeners = AsyncExitStack()
        self._loop = asyncio.SelectorEventLoop()
        # Where the loop looks up host names.
        self._loop.set_default_executor(ThreadPoolExecutor(initializer=claim_thread))
        threading.Thread(target=self._run, name="playhead-proxy", daemon=True).start()
        atexit.register(self._close, os.getpid())

    @contextmanager
    def for_run(self, environ: Mapping[str, str]) -> Iterator[ProxyEndpoint]:
        """Give one run its own token and folder, trusting the CAs that `environ` names."""
        if (settings := _trust_settings(environ)) != self._trust_settings:
            self.endpoint.trust(trust.trusted_certificates(environ))
            self._trust_settings = settings
        with self.endpoint.for_run() as endpoint:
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

    def _run(self) -> None:
        claim_thread()
        self._loop.run_forever()

    def _close(self, owner: int) -> None:
        if owner == os.getpid():
            self._wait_for(self._listeners.aclose())
            self.endpoint.close()


class _NoRun:
    """Answers the clients that a run has left pointing at the listeners."""

    async def answer(self, call: Call, reply: Reply) -> None:
        reason = (
            "no cassette is in use, and this client was made while one was, so it still calls "
            "Playhead. Use it inside a cassette's block, or make it outside any."
        )
        await refuse(call, reply, "miss", 400, "no_cassette", reason)


@cache
def shared_proxy() -> SharedProxy:
    return SharedProxy()


# A fork has the proxy but not its thread.
os.register_at_fork(after_in_child=shared_proxy.cache_clear)


def _trust_settings(environ: Mapping[str, str]) -> list[str | None]:
    return [environ.get(name) for name in trust.VARIABLES]


@contextmanager
def intercepted(session: Session, recorded_urls: Iterable[str]) -> Iterator[None]:
    """Send all of this process's traffic to a session, for the length of a block."""
    pipeline, setup, environ = session.start(), session.header.setup, dict(os.environ)
    upstreams = [*recorded_urls, *setup.base_urls.values(), *setup.mcp_urls.values()]
    with shared_proxy().for_run(environ) as endpoint:
        variables = session.variables_for(endpoint, environ)
        redirect = ClientRedirect(endpoint, pipeline.router)
        # The listeners close first, so that what is still under way is cut off and not let loose.
        with (
            SocketBlocker(redirect, pipeline, upstreams).on_sockets(),
            redirected(redirect),
            own_clocks_running(),
            _setting(variables),
            covering_children(endpoint, environ, variables),
            shared_proxy().serving(endpoint, pipeline, environ, variables),
        ):
            yield


@contextmanager
def _setting(variables: Mapping[str, str]) -> Iterator[None]:
    """Set some variables for a block, and restore only those afterwards."""
    before = {name: os.environ.get(name) for name in variables}
    try:
        os.environ.update(variables)
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
