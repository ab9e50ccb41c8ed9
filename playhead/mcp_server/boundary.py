"""Keeps the reader's paths in the workspace, which is its working folder."""

import os
from collections.abc import Iterable
from pathlib import Path

from playhead.project import paths
from playhead_core.errors import PlayheadError


class OutsideError(PlayheadError):
    def __init__(self, path: str | Path) -> None:
        super().__init__(
            f"{path} leads outside the workspace, {Path.cwd()}. Use files inside it, and copy in "
            "what a link points to. Only the user can start the server on a wider --workspace"
        )


def inside(given: str | Path) -> Path:
    """Relative to the workspace. Links are followed to decide, and stay in what is returned."""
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
