"""Where a replay leaves its own cassette when the user names no place."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from playhead.project import paths
from playhead.project.file_names import plain_name

MOST_KEPT = 50


@contextmanager
def place(replayed: Path, out: Path | None) -> Iterator[Path]:
    if out:
        yield out
        return
    name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{plain_name(replayed.stem)}.cassette"
    runs = paths.state(paths.RUNS)
    with suppress(OSError):
        paths.make_state(paths.RUNS)
    if not (runs.is_dir() and os.access(runs, os.W_OK)):
        # A read-only checkout can still replay.
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, name)
        return
    yield runs / name
    for old in sorted(runs.glob("*.cassette"))[:-MOST_KEPT]:
        old.unlink(missing_ok=True)
