"""Gives a run's variables to each child process, whatever environment it is started with."""

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from types import ModuleType
from typing import Any

from playhead.client.patching import Original, patching_on_import, wrapping

# Each function that starts a program, and the position of its `env` argument. The other
# `os.exec*e` and `os.spawn*e` call `execve`.
_STARTERS = (
    (subprocess.Popen, "__init__", 11),
    (os, "execve", 2),
    (os, "posix_spawn", 2),
    (os, "posix_spawnp", 2),
)


@contextmanager
def covering_children(complete: Callable[[dict[str, str]], dict[str, str]]) -> Iterator[None]:
    """Give each child of a block the environment that `complete` makes of its own."""

    def covered(given: Mapping[Any, Any] | None) -> dict[str, str]:
        return complete(as_text(given))

    def start(at: int | None, original: Original, *arguments: Any, **options: Any) -> Any:
        if at is not None and at < len(arguments):
            return original(
                *arguments[:at], covered(arguments[at]), *arguments[at + 1 :], **options
            )
        return original(*arguments, **options | {"env": covered(options.get("env"))})

    def patch_asyncio(asyncio: ModuleType, patches: ExitStack) -> None:
        # uvloop gets its children from these two, and not from `Popen`.
        for name in ("create_subprocess_exec", "create_subprocess_shell"):
            patches.enter_context(wrapping(asyncio, name, partial(start, None)))

    with ExitStack() as patches:
        for owner, name, at in _STARTERS:
            patches.enter_context(wrapping(owner, name, partial(start, at)))
        patches.enter_context(patching_on_import({"asyncio": patch_asyncio}))
        yield


def as_text(environ: Mapping[Any, Any] | None) -> dict[str, str]:
    """Return the environment that a child gets from an `env` argument."""
    pairs = (os.environ if environ is None else environ).items()
    return {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
