"""Identifies a cassette file by its path, and detects when it has changed."""

import os
from collections.abc import Iterable
from functools import cache
from hashlib import blake2b
from pathlib import Path


def run_id(path: Path) -> str:
    """Hash a file's real path into a run id, so that two copies of a cassette are two runs."""
    return run_ids([path])[0]


def run_ids(paths: Iterable[Path]) -> list[str]:
    real_folder = cache(os.path.realpath)

    def real(path: Path) -> str:
        if os.path.islink(path):
            return os.path.realpath(path)
        folder, name = os.path.split(path)
        return os.path.join(real_folder(folder), name)

    return [blake2b(os.fsencode(real(path)), digest_size=8).hexdigest() for path in paths]


def stamp(path: Path | str) -> str | None:
    """Return a string that changes whenever the file does, or None if the file is gone."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
