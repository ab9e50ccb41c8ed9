"""Judges the connections that go around the listeners, so that no replay goes live by accident."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress

from msgspec import Struct

from playhead.control.context import Context
from playhead.control.options import CassetteOptions
from playhead.control.shared_proxy import SharedProxy
from playhead.engine.session import client_variables
from playhead_core.cassette import Cassette, load
from playhead_core.diagnostics import ChangeSetting, Diagnostic
from playhead_core.errors import PlayheadError
from playhead_core.hosts import Address, address
from playhead_core.protocols import providers
from playhead_core.protocols.refusals import refuse
from playhead_core.run_info import RunHeader, Setup
from playhead_core.source import Call, Reply
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.environment import base_urls_in
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.routing import Bypass, Router

_WEB_PORTS = (80, 443)
_LATE_CALL = (
    "stopped a call of a child that was started outside any test, and so has no cassette. "
    "Start it inside the test that uses it, or if it is no part of the agent, in a global set-up."
)


class Connection(Struct, frozen=True):
    """Describes a TCP connection of the client's. One that is not `new` is older than the run."""

    host: str
    port: int
    ip: str = ""
    new: bool = True


class ConnectionRules:
    def __init__(self, context: Context, pipeline: Pipeline, upstreams: Iterable[str]) -> None:
        """`upstreams` are the URLs whose traffic belongs in the cassette, even on loopback."""
        self._context = context
        self._pipeline = pipeline
        self._local_ports = _local_ports(upstreams)

    def check(self, connection: Connection) -> str | None:
        """Note a connection, and say why if it must stop. Old ones count only on web ports."""
        target = Address("", connection.host, port := connection.port)
        if target.is_loopback or Address("", connection.ip, port).is_loopback:
            if port not in self._local_ports and not providers.provider_at(target):
                return None
        elif not connection.new and port not in _WEB_PORTS:
            return None
        router, where = self._pipeline.router, f"{target.host}:{port}"
        passing = self._context.render(
            Diagnostic("note", [(ChangeSetting("pass_", [target.host]),)])
        )
        if router.passes_unopened(target):
            if connection.new:
                router.bypassed[Bypass.PASSED, where] += 1
        elif router.replaying:
            self._pipeline.refuse(message := self._why_stopped(where, passing))
            return f"playhead: {message}"
        else:
            self._pipeline.warn(
                f"a connection to {where} went around the cassette. It is not recorded, and a "
                f"replay will stop it unless it is given {passing}."
            )
        return None

    def _why_stopped(self, where: str, passing: str) -> str:
        return (
            f"stopped a connection to {where} that went around the cassette. If its client "
            "speaks HTTP, make it inside the block and let it obey HTTPS_PROXY. If it is no "
            f"part of the agent, give {passing}."
        )


class Guard(ConnectionRules):
    """Stops the calls of code that serves a replay from outside any run: a shared fixture."""

    def __init__(self, proxy: SharedProxy, options: CassetteOptions, culprit: str) -> None:
        """`culprit` ends the sentence that says a call was stopped."""
        recorded = Cassette(RunHeader("record"))
        # The replay itself tells of a cassette that is missing or damaged.
        with suppress(PlayheadError, OSError):
            recorded = load(options.path)
        then, now = recorded.header.setup, options.settings
        setup = Setup(passed=now.pass_, drop=[*then.drop, *now.drop])
        setup.base_urls = _base_urls(options.context.env)
        router = Router(setup, replaying=True, passed_if_local=then.passed)
        router.expect_models(recorded.exchanges)
        upstreams = {each.request.url for each in recorded.exchanges}
        super().__init__(options.context, Pipeline(router, self, lambda _: None), upstreams)
        self._proxy, self._culprit = proxy, culprit
        self._listeners = ExitStack()
        self._endpoint: ProxyEndpoint | None = None

    def expect(self, environ: Mapping[str, str]) -> None:
        """Note the local ports that variables name. A local proxy leads to remote hosts."""
        proxies = [
            url
            for name, url in environ.items()
            if name.lower().endswith("_proxy") and name.lower() != "no_proxy"
        ]
        self._local_ports |= _local_ports([*_base_urls(environ).values(), *proxies])

    def listen(self, environ: dict[str, str]) -> dict[str, str]:
        """Refuse a child's calls until `unlisten`, and return the environment to give it."""
        setup = Setup(base_urls=_base_urls(environ))
        if self._endpoint:
            # An earlier child may still be running.
            return environ | client_variables(self._endpoint, setup, environ)
        with ExitStack() as listeners:
            endpoint = listeners.enter_context(self._proxy.for_run(environ, self._context.pid))
            variables = client_variables(endpoint, setup, environ)
            listeners.enter_context(
                self._proxy.serving(endpoint, self._pipeline, environ, variables)
            )
            self._listeners, self._endpoint = listeners.pop_all(), endpoint
        return environ | variables

    def unlisten(self) -> None:
        if self._endpoint:
            # A child that goes on is turned away for its old token, and may not say so.
            self._endpoint.on_late_use[self._endpoint.token.encode()] = lambda: (
                self._pipeline.refuse(_LATE_CALL)
            )
        self._endpoint = None
        self._listeners.close()

    def finish(self) -> list[str]:
        """Return the messages about the calls that were stopped."""
        self.unlisten()
        pipeline = self._pipeline
        return [*map(self._context.render, pipeline.warnings)] if pipeline.refused else []

    async def answer(self, call: Call, reply: Reply) -> None:
        target = address(call.request.url)
        where = call.request.stdio_server or f"{target.host}:{target.port}"
        self._pipeline.refuse(message := self._why_stopped(where, ""))
        await refuse(call, reply, "miss", 400, "no_cassette", message)

    def _why_stopped(self, where: str, passing: str) -> str:
        return f"stopped a call to {where} {self._culprit}"


def _local_ports(urls: Iterable[str]) -> set[int]:
    return {each.port for each in map(address, urls) if each.is_loopback}


def _base_urls(environ: Mapping[str, str]) -> dict[str, str]:
    try:
        return base_urls_in(environ)
    except PlayheadError:
        # The replay tells of this too.
        return {}
