"""Patches functions for the length of a block, also in modules that are imported during it."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from playhead.client.tools.imports import when_imported

Original = Callable[..., Any]
# Patches a module, and leaves on the stack what undoes that.
ModulePatch = Callable[[ModuleType, ExitStack], None]

_under_way: list[tuple[Mapping[str, ModulePatch], ExitStack]] = []
_awaited: set[str] = set()


@contextmanager
def wrapping(owner: object, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Send a function's calls to `wrapper(original, *arguments)` for the length of a block."""
    original, is_own, is_on = getattr(owner, name), name in vars(owner), True

    def replacement(*arguments: Any, **options: Any) -> Any:
        if is_on:
            return wrapper(original, *arguments, **options)
        return original(*arguments, **options)

    setattr(owner, name, replacement)
    try:
        yield
    finally:
        is_on = False
        # A patch that the user has laid over this one may outlast it, as a fixture's does.
        if vars(owner).get(name) is replacement:
            if is_own:
                setattr(owner, name, original)
            else:
                delattr(owner, name)


@contextmanager
def patching_on_import(by_name: Mapping[str, ModulePatch]) -> Iterator[None]:
    """Patch the modules that are loaded, and the others as they load. None is imported for it."""
    with ExitStack() as patches:
        _under_way.append(own := (by_name, patches))
        patches.callback(_under_way.remove, own)
        for name, patch in by_name.items():
            if sys.modules.get(name):
                # This waits for a thread that is still importing it.
                patch(import_module(name), patches)
            elif name not in _awaited:
                _awaited.add(name)
                when_imported(name, _patch_imported)
        yield


def _patch_imported(module: ModuleType) -> None:
    for by_name, patches in _under_way:
        if patch := by_name.get(module.__name__):
            patch(module, patches)
