"""Finds the root of the project around the working folder."""

import os
from collections.abc import Iterator
from pathlib import Path

# The weaker first.
SETTINGS_FILES = ("pyproject.toml", "playhead.toml")
SCENARIOS = "scenarios"

_SUITE_FILES = ("suite.yaml", "suite.yml", "agenteval.yaml", "agenteval.yml")


def upward(start: Path) -> Iterator[Path]:
    """Yield a path and the folders above it, as far as the top of its repository."""
    absolute = Path(os.path.abspath(start))
    for folder in (absolute, *absolute.parents):
        yield folder
        if os.path.exists(folder / ".git"):
            return


def repository_of(folder: Path) -> Path | None:
    *_, top = upward(folder)
    return top if os.path.exists(top / ".git") else None


def holds_suite(folder: Path) -> bool:
    has_file = any(os.path.isfile(folder / name) for name in _SUITE_FILES)
    return has_file or os.path.isdir(folder / SCENARIOS)


def up_to_root() -> list[Path]:
    """List the working folder, and those above it that are in its project.

    A suite is a project only where nothing else is, since it is as often tested from outside.
    """
    here, *above = upward(Path())
    # A home folder may be a repository, but all that lies in it is not one project.
    home = Path(os.path.realpath(os.path.expanduser("~")))
    folders = [here, *(each for each in above if not home.is_relative_to(each))]
    for is_root in (_is_top, holds_suite):
        for at, folder in enumerate(folders):
            if is_root(folder):
                return folders[: at + 1]
    return [here]


def _is_top(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in (*SETTINGS_FILES, ".git"))
