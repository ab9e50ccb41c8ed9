"""How a cassette file is told from others, and from what it was before."""

import os
from hashlib import blake2b
from pathlib import Path


def run_id(path: Path) -> str:
    """Of the place and not the content, so that two copies of a cassette are two runs."""
    return blake2b(os.fsencode(os.path.realpath(path)), digest_size=8).hexdigest()


def stamp(path: Path | str) -> str | None:
    """Changes whenever the file does, even if its time is set back. None if it is gone."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
