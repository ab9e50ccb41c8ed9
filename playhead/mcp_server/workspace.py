"""Keeps the reader's paths inside the workspace, which is its working folder.

`inside` checks a path that a tool is given. `Confinement` catches the rest through Python's audit
events: the paths that files name, and those met in a scan.
"""

import mimetypes
import os
import sys
import zoneinfo
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from playhead.project import paths
from playhead.project.root import SETTINGS_FILES
from playhead_core.errors import PlayheadError

# How many of the first arguments of each event are paths.
_TOUCHING = {
    **dict.fromkeys(("open", "os.listdir", "os.scandir", "os.mkdir", "os.rmdir", "os.remove"), 1),
    "os.rename": 2,
}


class OutsideError(PlayheadError):
    def __init__(self, path: str | Path) -> None:
        super().__init__(
            f"{path} leads outside the workspace, {Path.cwd()}. Use files inside it, and copy in "
            "what a link points to. Only the user can start the server on a wider --workspace"
        )


def inside(given: str | Path) -> Path:
    """Return a path relative to the workspace, or raise `OutsideError`.

    Links are followed to decide, and are kept in the path that is returned.
    """
    if given == "":
        raise PlayheadError("a path cannot be empty: the workspace itself is '.'")
    if "\0" in str(given):
        raise PlayheadError(f"{given!r} is not a path: it holds a NUL character")
    root, real = Path.cwd(), Path(os.path.realpath(given))
    if not real.is_relative_to(root):
        raise OutsideError(given)
    short = Path(os.path.relpath(given))
    is_the_same = os.pardir not in short.parts and Path(os.path.realpath(short)) == real
    return short if is_the_same else real.relative_to(root)


def all_inside(folder: Path) -> None:
    """Raise `OutsideError` if any link below a folder leads out of the workspace."""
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
    """Check a cassette's path before it is looked up, so that no error reveals outside files."""
    inside(paths.expand_results(given))
    return given


class Confinement:
    """Forbids opening or listing anything outside the workspace but libraries and settings.

    It applies inside its `with` blocks.
    """

    def __init__(self) -> None:
        self._root, self._is_on = Path.cwd(), False
        self._importable = {Path(each) for each in sys.path}
        self._libraries = [
            *(each for each in self._importable if not self._root.is_relative_to(each)),
            *map(Path, (*zoneinfo.TZPATH, *mimetypes.knownfiles)),
            Path(__file__).parents[1],
        ]
        # In a repository, a project's settings may be in a folder above it.
        self._settings = {folder / name for folder in self._root.parents for name in SETTINGS_FILES}
        sys.addaudithook(self._audit)

    def __enter__(self) -> None:
        self._is_on = True

    def __exit__(self, *_: object) -> None:
        self._is_on = False

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_on:
            return
        # Even to parse a file, Robot imports the module that its `Language:` line names.
        if event == "exec":
            source = Path(getattr(arguments[0], "co_filename", ""))
            if source.is_file() and not self._is_library(source):
                raise PlayheadError(f"{source} is not run by a tool that only reads")
        for each in arguments[: _TOUCHING.get(event, 0)]:
            is_path = isinstance(each, str | bytes | os.PathLike)
            if is_path and not self._allows(event, path := Path(os.fsdecode(each))):
                raise OutsideError(path)

    def _allows(self, event: str, path: Path) -> bool:
        if Path(os.path.realpath(path)).is_relative_to(self._root) or self._is_library(path):
            return True
        if event == "os.listdir":
            return path in self._importable
        is_settings = Path(os.path.abspath(path)) in self._settings
        return event == "open" and is_settings and not path.is_symlink()

    def _is_library(self, path: Path) -> bool:
        return os.pardir not in path.parts and any(map(path.is_relative_to, self._libraries))
