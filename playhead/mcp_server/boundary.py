"""Keeps the reader's paths in the workspace, which is its working folder."""

import os
import sys
import zoneinfo
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from playhead import paths
from playhead_core.errors import PlayheadError

# Python's audit events, and how many of the first arguments of each are paths.
_TOUCHING = {
    **dict.fromkeys(("open", "os.listdir", "os.scandir", "os.mkdir", "os.rmdir", "os.remove"), 1),
    "os.rename": 2,
}
SETTINGS = ("playhead.toml", "pyproject.toml")


class OutsideError(PlayheadError):
    def __init__(self, path: str | Path) -> None:
        super().__init__(
            f"{path} leads outside the workspace, {Path.cwd()}. Use files inside it, and copy in "
            "what a link points to. Only the user can start the server on a wider --workspace"
        )


def inside(given: str | Path) -> Path:
    """Relative to the workspace. Links are followed to decide, and stay in what is returned."""
    if "\0" in str(given):
        raise PlayheadError(f"{given!r} is not a path: it holds a NUL character")
    root, real = Path.cwd(), Path(os.path.realpath(given))
    if not real.is_relative_to(root):
        raise OutsideError(given)
    short = Path(os.path.relpath(given))
    is_the_same = os.pardir not in short.parts and Path(os.path.realpath(short)) == real
    return short if is_the_same else real.relative_to(root)


def all_inside(folder: Path) -> None:
    """For a folder that a child will read, following its links."""
    waiting, seen = [inside(folder)], set()
    while waiting:
        if (real := os.path.realpath(top := waiting.pop())) not in seen:
            seen.add(real)
            for parent, _, names in top.walk():
                waiting += [inside(parent / name) for name in names if (parent / name).is_symlink()]


def cassettes_in(given: Iterable[str]) -> list[paths.Found]:
    found = paths.find_all([checked(each) for each in given])
    return [paths.Found(name, inside(path)) for name, path in found]


def cassette_at(given: str) -> paths.Found:
    return cassettes_in([str(inside(paths.to_read(checked(given))))])[0]


def checked(given: str) -> str:
    """Before the engine looks, so that no message tells what is or is not out there."""
    inside(paths.spelt_out(given))
    return given


def confinement() -> Callable[[], AbstractContextManager[None]]:
    """In its blocks, this process opens and lists nothing else but its own code and settings.

    That covers the paths which no argument holds: those that files name, and those met in a scan.
    """
    is_on = False
    root = Path.cwd()
    importable = {Path(each) for each in sys.path}
    libraries = [
        *(each for each in importable if not root.is_relative_to(each)),
        *map(Path, zoneinfo.TZPATH),
        Path(paths.__file__).parent,
    ]
    # In a repository, a project's settings may be in a folder above it.
    settings = {folder / name for folder in root.parents for name in SETTINGS}

    def is_allowed(event: str, path: Path) -> bool:
        if Path(os.path.realpath(path)).is_relative_to(root):
            return True
        if os.pardir not in path.parts and any(map(path.is_relative_to, libraries)):
            return True
        if event == "os.listdir":
            return path in importable
        return event == "open" and Path(os.path.abspath(path)) in settings and not path.is_symlink()

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        for each in arguments[: _TOUCHING.get(event, 0)] if is_on else ():
            is_path = isinstance(each, str | bytes | os.PathLike)
            if is_path and not is_allowed(event, path := Path(os.fsdecode(each))):
                raise OutsideError(path)

    @contextmanager
    def confined() -> Iterator[None]:
        nonlocal is_on
        is_on = True
        try:
            yield
        finally:
            is_on = False

    sys.addaudithook(audit)
    return confined
