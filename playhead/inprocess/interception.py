"""Puts this process, and the children that it starts, behind the listeners."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from playhead.engine.session import Handover, lead_to
from playhead.inprocess.clients import redirected
from playhead.inprocess.engine import engine
from playhead.inprocess.frozen_time import own_clocks_running
from playhead.inprocess.redirect import ClientRedirect
from playhead.inprocess.socket_blocker import SocketBlocker


@contextmanager
def intercepted(handover: Handover, recorded_urls: Iterable[str]) -> Iterator[None]:
    pipeline, setup, environ = handover.pipeline, handover.setup, dict(os.environ)
    upstreams = [*recorded_urls, *setup.base_urls.values(), *setup.mcp_urls.values()]
    with engine().for_run(environ) as site:
        variables = lead_to(site, setup, environ) | handover.variables
        variables |= handover.install_logins(site, environ)
        detour = ClientRedirect(site, pipeline.router)
        # The listeners close first, so that what is still under way is cut off and not let loose.
        with (
            SocketBlocker(detour, pipeline, upstreams).on_sockets(),
            redirected(detour),
            own_clocks_running(),
            _setting(variables),
            engine().serving(site, pipeline, environ, variables),
        ):
            yield


@contextmanager
def _setting(variables: Mapping[str, str]) -> Iterator[None]:
    """Any other variable is the agent's own to change."""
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
