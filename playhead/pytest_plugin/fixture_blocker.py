"""Stops the calls of a shared fixture that serves a replay, outside any cassette.

It sets no variable and redirects no client, so the clients that the fixture makes work afterwards.
"""

import inspect
import os
import subprocess
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from subprocess import Popen
from typing import Any
from urllib.request import getproxies_environment

from playhead.engine.session import client_variables
from playhead.inprocess.inprocess_run import for_python, is_any_open
from playhead.inprocess.interception import shared_proxy
from playhead.inprocess.options import CassetteOptions
from playhead.inprocess.patching import own_clocks_running, wrapping
from playhead.inprocess.socket_blocker import SocketBlocker, local_ports
from playhead_core.cassette import Cassette, load
from playhead_core.errors import PlayheadError
from playhead_core.hosts import address
from playhead_core.protocols.refusals import refuse
from playhead_core.run_info import RunHeader, Setup
from playhead_core.source import Call, Reply
from playhead_recorder.environment import base_urls_in
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.routing import Router

type _Original = Callable[..., Any]
type _Child = Popen[Any]


class SharedFixtureBlocker(SocketBlocker):
    def __init__(self, options: CassetteOptions, explain: Callable[[str], str]) -> None:
        """`explain` says why a call to a host and port was stopped."""
        recorded = Cassette(RunHeader("record"))
        # The replay itself tells of a cassette that is missing or damaged.
        with suppress(PlayheadError, OSError):
            recorded = load(options.path)
        then, now = recorded.header.setup, options.settings
        setup = Setup(passed=now.pass_, drop=[*then.drop, *now.drop])
        router = Router(setup, replaying=True, passed_if_local=then.passed)
        router.expect_models(recorded.exchanges)
        pipeline = Pipeline(router, self, lambda _: None)
        super().__init__(None, pipeline, {each.request.url for each in recorded.exchanges})
        self._explain = explain
        self._thread = threading.get_ident()
        self._listeners: dict[_Child, ExitStack] = {}

    @property
    def refusals(self) -> list[str]:
        return [*map(for_python, self._pipeline.warnings)] if self._pipeline.refused else []

    @contextmanager
    def blocking(self) -> Iterator[None]:
        with self.on_sockets(), ExitStack() as patches:
            patches.enter_context(wrapping(Popen, "__init__", self._start_child))
            patches.enter_context(wrapping(Popen, "__exit__", self._end_child))
            yield

    def check(self, host: str, port: int, *, is_new: bool) -> None:
        # A block that is opened inside the fixture answers for its own calls.
        if not is_any_open():
            # These may have been set a moment ago, and a local proxy leads to remote hosts.
            proxies = [url for kind, url in getproxies_environment().items() if kind != "no"]
            self._local_ports |= local_ports([*_base_urls().values(), *proxies])
            super().check(host, port, is_new=is_new)

    async def answer(self, call: Call, reply: Reply) -> None:
        target = address(call.request.url)
        where = call.request.stdio_server or f"{target.host}:{target.port}"
        self._pipeline.refuse(message := self._explain(where))
        await refuse(call, reply, "miss", 400, "no_cassette", message)

    def _why_stopped(self, where: str, host: str) -> str:
        return self._explain(where)

    def _start_child(self, original: _Original, child: _Child, *words: Any, **options: Any) -> Any:
        """Give the listeners to a child that is waited for. They close when it ends."""
        if self._thread != threading.get_ident() or is_any_open() or not _is_waited_for():
            return original(child, *words, **options)
        environ = dict(os.environ if options.get("env") is None else options["env"])
        with ExitStack() as listeners:
            endpoint = listeners.enter_context(shared_proxy().for_run(environ))
            listeners.enter_context(own_clocks_running())
            variables = client_variables(endpoint, Setup(base_urls=_base_urls(environ)), environ)
            listeners.enter_context(
                shared_proxy().serving(endpoint, self._pipeline, environ, variables)
            )
            original(child, *words, **options | {"env": environ | variables})
            self._listeners[child] = listeners.pop_all()
        return None

    def _end_child(self, original: _Original, child: _Child, *raised: Any) -> Any:
        with self._listeners.pop(child, ExitStack()):
            return original(child, *raised)


def _is_waited_for() -> bool:
    """Tell whether `subprocess.run` or `call` is on the stack. A patch would miss importers."""
    return any(
        frame.f_globals is vars(subprocess) and frame.f_code.co_name in ("run", "call")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )


def _base_urls(environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    try:
        return base_urls_in(environ)
    except PlayheadError:
        # The replay tells of this too.
        return {}
