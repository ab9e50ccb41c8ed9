"""Gives a run's variables to each child process, whatever environment it is started with."""

import asyncio
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from playhead.inprocess.patching import is_playheads_own, wrapping
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.environment import routing_variables

# Each function that starts a program, and the position of its `env` argument. The other
# `os.exec*e` and `os.spawn*e` call `execve`. uvloop gets its children from asyncio's two.
_STARTERS = (
    (subprocess.Popen, "__init__", 11),
    (os, "execve", 2),
    (os, "posix_spawn", 2),
    (os, "posix_spawnp", 2),
    (asyncio, "create_subprocess_exec", None),
    (asyncio, "create_subprocess_shell", None),
)


@contextmanager
def covering_children(
    endpoint: ProxyEndpoint, before: Mapping[str, str], variables: Mapping[str, str]
) -> Iterator[None]:
    """Send the traffic of the children that are started in a block to the endpoint.

    `variables` are what the run has set on top of `before`. A child is given those that route
    traffic. It gets a key or a base URL only in place of the value that the run replaced.
    """

    def covered(given: Mapping[Any, Any] | None) -> dict[str, str]:
        pairs = (os.environ if given is None else given).items()
        environ = {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
        stale = [name for name in variables.keys() & environ if environ[name] == before.get(name)]
        environ |= {name: variables[name] for name in stale}
        return environ | routing_variables(endpoint, environ)

    def start(at: int | None, original: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if is_playheads_own():
            return original(*arguments, **options)
        if at is not None and at < len(arguments):
            return original(
                *arguments[:at], covered(arguments[at]), *arguments[at + 1 :], **options
            )
        return original(*arguments, **options | {"env": covered(options.get("env"))})

    with ExitStack() as patches:
        for owner, name, at in _STARTERS:
            patches.enter_context(wrapping(owner, name, partial(start, at)))
        yield
