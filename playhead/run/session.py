"""Runs an agent between the doors, and keeps what passes in a cassette."""

import os
import resource
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from playhead.console import say
from playhead.run.process import AgentProcess
from playhead.run.summary import Summary
from playhead.settings import Settings
from playhead_core import providers
from playhead_core.cassette import GrowingCassette
from playhead_core.errors import CassetteError, Exit, compile_pattern
from playhead_core.run_info import Closing, Mode, Opening, Setup, Surroundings
from playhead_core.secrets import Secrets
from playhead_core.source import Source
from playhead_recorder import environment, trust
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.routing import Router
from playhead_recorder.site import Site


class Ended(NamedTuple):
    closing: Closing
    pipeline: Pipeline
    agent_exit_code: int


def setup_from(
    settings: Settings, environ: Mapping[str, str], earlier: Setup | None = None
) -> Setup:
    """This run's set-up, on top of that of the recording it replays."""
    earlier = earlier or Setup()
    keys = (*providers.KEY_VARIABLES, *providers.CLOUD_KEY_VARIABLES)
    known_urls = {k: v for k, v in earlier.base_urls.items() if k in providers.BASE_URL_VARIABLES}
    return Setup(
        via=settings.via or earlier.via,
        base_urls=environment.base_urls_in(known_urls) | environment.base_urls_in(environ),
        keys=[name for name in keys if environ.get(name) or name in earlier.keys],
        capture=_union(earlier.capture, settings.capture),
        passed=settings.pass_,
        drop=_union(earlier.drop, settings.drop),
        match_headers=_union(earlier.match_headers, settings.match_header),
        ignore=[] if settings.exact else _union(earlier.ignore, settings.ignore),
        volatile=[] if settings.exact else _union(earlier.volatile, settings.volatile),
        volatile_results=(
            [] if settings.exact else _union(earlier.volatile_results, settings.volatile_result)
        ),
        in_turn=settings.in_turn or earlier.in_turn,
    )


def check_rules(setup: Setup) -> None:
    """A recording keeps its rules of matching, and a replay is too late to find one broken."""
    if setup.ignore:
        from playhead_core.equivalence.pruning import jsonpath_finder

        for query in setup.ignore:
            jsonpath_finder(query)
    for pattern in setup.volatile:
        compile_pattern(pattern)


def secrets_for(settings: Settings) -> Secrets:
    return Secrets(os.environ, settings.secret)


@contextmanager
def noting_errors(summary: Summary) -> Iterator[None]:
    """Once the agent has run, its summary is owed even if the cassette cannot be written."""
    try:
        yield
    except CassetteError as error:
        say(str(error))
        summary.exit_code, summary.error = Exit.ERROR, str(error)


def open_now(mode: Mode, command: list[str], tags: dict[str, str], setup: Setup) -> Opening:
    working = os.getcwd()
    as_typed = os.environ.get("PWD", "")
    is_same = os.path.isabs(as_typed) and os.path.realpath(as_typed) == working
    surroundings = Surroundings(
        working=_spellings(as_typed if is_same else working)[::-1],
        home=_spellings(os.path.expanduser("~")),
        temp=_spellings(tempfile.gettempdir()),
    )
    return Opening(mode, datetime.now().astimezone(), command, tags, surroundings, setup)


def run_agent(
    opening: Opening,
    cassette: GrowingCassette,
    router: Router,
    source: Source,
    *,
    started: float,
    eager_servers: bool,
    keys: Mapping[str, str] | None = None,
) -> Ended:
    """`started` is `time.perf_counter()` at the opening, and `keys` are set for the agent."""
    setup, environ = opening.setup, dict(os.environ)
    try:
        with closing(Site(environ)) as site:
            variables = environment.door_variables(site, environ, setup.via, setup.base_urls)
            variables |= keys or {}
            agent = AgentProcess(opening.command, environ | variables, site.folder)
            try:
                # The rest loads while the agent boots.
                import asyncio

                with trust.without_default_authorities():
                    from playhead_recorder.doors import open_doors
                from playhead_recorder.tap import Tap

                async def serve() -> int:
                    async with open_doors(site, pipeline, environ, variables):
                        return await asyncio.wrap_future(agent.exit_code)

                _allow_many_connections()
                tap = Tap(source, cassette, started)
                pipeline = Pipeline(router, tap, say, eager_servers=eager_servers)
                exit_code = asyncio.run(serve())
            finally:
                agent.end_all()
    except BaseException:
        if not cassette.next_seq:
            cassette.discard()
        raise
    duration_ms = round((time.perf_counter() - started) * 1000, 2)
    return Ended(Closing(duration_ms, exit_code), pipeline, exit_code)


def _union(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))


def _spellings(folder: str) -> tuple[str, ...]:
    return tuple(_union([os.path.normpath(folder), str(Path(folder).resolve())]))


def _allow_many_connections() -> None:
    """Only now, so that the agent keeps the limit it was given."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
