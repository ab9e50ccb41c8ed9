"""Patches functions for the length of a block, also in modules that are imported during it."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Original = Callable[..., Any]
# Patches a module, and leaves on the stack what undoes that.
ModulePatch = Callable[[ModuleType, ExitStack], None]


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
        finder = _PatchingFinder(dict(by_name), patches)
        sys.meta_path.insert(0, finder)
        try:
            for name in [name for name in by_name if sys.modules.get(name)]:
                # This waits for a thread that is still importing it.
                by_name[name](import_module(name), patches)
            yield
        finally:
            finder.by_name.clear()
            with suppress(ValueError):
                sys.meta_path.remove(finder)


class _PatchingFinder:
    def __init__(self, by_name: dict[str, ModulePatch], patches: ExitStack) -> None:
        self.by_name, self.patches = by_name, patches

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self.by_name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := hasattr(finder, "find_spec") and finder.find_spec(name, path, target):
                if spec.loader:
                    spec.loader = _PatchingLoader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None


class _PatchingLoader:
    def __init__(self, loader: Any, finder: _PatchingFinder) -> None:
        self._loader, self._finder = loader, finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if patch := self._finder.by_name.get(module.__name__):
            patch(module, self._finder.patches)
