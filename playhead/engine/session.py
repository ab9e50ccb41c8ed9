"""Runs an agent behind the listeners, and keeps what passes in a cassette."""

import gc
import os
import resource
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from playhead.console import say
from playhead.engine.result import Summary
from playhead.engine.serve import UntilSignal
from playhead.engine.setup import Prepared, open_now, secrets_for
from playhead.process.agent import AgentProcess, find_program
from playhead.project.settings import Settings
from playhead_core import profiles
from playhead_core.cassette import CassetteWriter
from playhead_core.errors import CassetteError, Exit
from playhead_core.history_cache import BodyParser
from playhead_core.run_info import Mode, RunFooter, Setup
from playhead_core.source import Source
from playhead_core.words import printable, shorten
from playhead_recorder import environment
from playhead_recorder.endpoint import ListenOptions, ProxyEndpoint
from playhead_recorder.routing import Router
from playhead_recorder.stdio import path_shims
from playhead_recorder.tls import trust

# The agent starts before these are loaded.
if TYPE_CHECKING:
    from playhead_recorder.pipeline import Pipeline
    from playhead_recorder.tap import Tap


# Puts a replay's dummy logins in place, and returns the variables that lead to them.
type InstallLogins = Callable[[ProxyEndpoint, Mapping[str, str]], dict[str, str]]


class Ended(NamedTuple):
    agent_exit_code: int
    footer: RunFooter
    # Whether a listener turned traffic away.
    refused: bool
    # What to say of the declared stdio servers that never reached their wrapper.
    absent_servers: list[str]
    # What to say of the stdio servers that printed more than JSON-RPC.
    noisy_servers: list[str]


class Serving(NamedTuple):
    """For a run with no agent of its own."""

    listening: ListenOptions
    env_file: Path | None


class Handover(NamedTuple):
    """A run that lacks only its listeners."""

    pipeline: "Pipeline"
    cassette: CassetteWriter
    setup: Setup
    # For the agent, on top of those that lead to the listeners.
    variables: dict[str, str]
    install_logins: InstallLogins


class Embedded(ABC):
    """For a run inside the agent's own process, which has the listeners and hears what is said."""

    @abstractmethod
    def say(self, message: str) -> None: ...

    @abstractmethod
    def occupy(self, handover: Handover) -> int:
        """Return the agent's exit code, once it is done."""


# The agent's command, or where to wait for clients, or the process that the run is inside.
type Occupant = list[str] | Serving | Embedded


def command_of(occupant: Occupant) -> list[str]:
    return occupant if isinstance(occupant, list) else []


def lead_to(site: ProxyEndpoint, setup: Setup, environ: Mapping[str, str]) -> dict[str, str]:
    """Put the set-up's stand-ins and mocks in place, and return the agent's variables."""
    path_shims.install(site, setup.stdio)
    variables = environment.proxy_variables(site, environ, setup.via, setup.base_urls)
    return variables | environment.publish_mocks(site, setup.mocks)


class Session:
    def __init__(
        self, mode: Mode, occupant: Occupant, settings: Settings, prepared: Prepared, router: Router
    ) -> None:
        setup, self._launch = prepared
        self.router = router
        self.parser = BodyParser()
        self._is_exact = settings.exact
        self.secrets = secrets_for(settings, setup)
        self._serving = occupant if isinstance(occupant, Serving) else None
        self._embedded = occupant if isinstance(occupant, Embedded) else None
        command = command_of(occupant)
        if isinstance(occupant, list):
            find_program(command)
        self.header = open_now(mode, command, settings.tag, setup)
        self.started = time.perf_counter()
        # Their certificates are made while the agent boots.
        self.likely_tls_hosts: list[str] = []
        self.install_logins: InstallLogins = lambda *_: {}

    def say(self, message: str) -> None:
        (self._embedded.say if self._embedded else say)(self.secrets.scrub_text(message))

    def run(
        self,
        cassette: CassetteWriter,
        source: Callable[[], Source],
        keys: Mapping[str, str] | None = None,
    ) -> Ended:
        """`source` is called once the agent has started. `keys` are variables to set for it."""
        setup, environ = self.header.setup, dict(os.environ)
        if setup.agent:
            self.say(self._profile_line(setup.agent))
        extra = {**self._launch.variables, **(keys or {})}

        def tap() -> "Tap":
            from playhead_recorder.tap import Tap

            return Tap(source(), cassette, self.started, self.say)

        try:
            if self._embedded:
                pipeline = self._pipeline(tap())
                handover = Handover(pipeline, cassette, setup, extra, self.install_logins)
                return self._ended(pipeline, self._embedded.occupy(handover))
            listening = self._serving.listening if self._serving else ListenOptions()
            with closing(ProxyEndpoint(environ, listening)) as site:
                variables = lead_to(site, setup, environ) | extra
                variables |= self.install_logins(site, environ)
                agent = (
                    UntilSignal(site, variables, self._serving.env_file)
                    if self._serving
                    else AgentProcess(self._launch.command, environ | variables, site.folder)
                )
                try:
                    return self._serve(agent, site, variables, tap)
                finally:
                    agent.end_all()
        except BaseException:
            if not cassette.next_seq:
                cassette.discard()
            raise

    @contextmanager
    def noting_errors(self, summary: Summary) -> Iterator[None]:
        """Once the agent has run, its summary is owed even if the cassette cannot be written."""
        try:
            yield
        except CassetteError as error:
            self.say(str(error))
            summary.exit_code, summary.error = Exit.ERROR, str(error)

    def _profile_line(self, agent: str) -> str:
        if not (title := profiles.profile(agent).title):
            return f"this version has no profile {agent!r}, which the cassette was recorded with"
        but = ", less its rules of matching" if self._is_exact else ""
        return f"using the profile for {title}{but}"

    def _serve(
        self,
        agent: AgentProcess | UntilSignal,
        site: ProxyEndpoint,
        variables: Mapping[str, str],
        make_tap: Callable[[], "Tap"],
    ) -> Ended:
        # All this is done while the agent boots.
        import asyncio

        import mitmproxy.certs  # noqa: F401  Or the first handshake would wait for it.

        with trust.without_default_authorities():
            from playhead_recorder.listeners.dispatch import open_listeners

        async def until_exit() -> int:
            async with open_listeners(site, pipeline, os.environ, variables):
                return await asyncio.wrap_future(agent.exit_code)

        _allow_many_connections()
        pipeline = self._pipeline(make_tap())
        for host in self.likely_tls_hosts:
            site.authority.context_for(host)
        # What is loaded by now stays to the end, and no collection need pause to look through it.
        gc.freeze()
        gc.enable()
        return self._ended(pipeline, asyncio.run(until_exit()))

    def _pipeline(self, tap: "Tap") -> "Pipeline":
        from playhead_recorder.pipeline import Pipeline

        return Pipeline(self.router, tap, self.say, self.parser, self.secrets)

    def _ended(self, pipeline: "Pipeline", code: int) -> Ended:
        duration_ms = round((time.perf_counter() - self.started) * 1000, 2)
        absent = [
            f"Playhead never saw the MCP server {name}. If the agent started it, it ran for real: "
            + ("" if path_shims.can_shim(command) else "a path cannot be intercepted, so ")
            + f"start it with `playhead wrap {name} --`."
            for name, command in self.header.setup.stdio.items()
            if name not in pipeline.wrapped
        ]
        noisy = [
            f"The MCP server {name} printed a line that is not JSON-RPC, which belongs on stderr: "
            + printable(shorten(self.secrets.scrub_text(line), 120))
            for name, line in pipeline.stray_output.items()
        ]
        return Ended(code, RunFooter(duration_ms, code), pipeline.refused, absent, noisy)


def _allow_many_connections() -> None:
    """Only once the agent has started, so that it keeps the limit it was given."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
