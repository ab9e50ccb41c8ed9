"""Runs one task on a Dask worker.

Any release may send a task, so this module's name and the signature of `run` never change.
"""

import os
import pickle
from concurrent.futures import CancelledError
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from playhead.executors import interruption
from playhead_core.errors import PlayheadError

if TYPE_CHECKING:
    from distributed import Worker

# Of the code that is loaded, even if another has been installed since.
VERSION = version("playhead")
MARKER = ".playhead-shared-"
_SHARE = "all must share a file system, mounted at the same path"


class Needs(NamedTuple):
    """Lists the paths that a worker must see. Each task carries them, since workers come and go."""

    # A marker in each folder, or the folder itself where none could be left.
    to_read: list[Path]
    to_write: list[Path]


def run(senders_version: str, pickled: bytes) -> bytes | str:
    """Run a task and return its pickled result or error, or a text that says why it cannot run."""
    if senders_version != VERSION:
        return f"has Playhead {VERSION}, and this is {senders_version}: install the same one"
    needs, task = pickle.loads(pickled)
    if problem := _missing_access(needs):
        return problem
    try:
        return pickle.dumps((task(), None))
    except (PlayheadError, OSError) as error:
        # Raised, it would fill the worker's log with the task's arguments.
        return pickle.dumps((None, error))


def interruptible[T](task: "partial[T]") -> T:
    """Run a task with `interruption` set, since Dask cannot stop a task's thread."""
    from distributed import get_worker

    worker = get_worker()
    earlier = interruption.set(partial(_interrupt, worker, worker.get_current_task()))
    try:
        return task()
    finally:
        interruption.reset(earlier)


def _interrupt(worker: "Worker", key: object) -> None:
    from distributed import Reschedule, Status

    if worker.status in (Status.closing, Status.closed):
        raise Reschedule
    if (task := worker.state.tasks.get(key)) is None or task.state == "cancelled":  # type: ignore[call-overload]
        raise CancelledError


def _missing_access(needs: Needs) -> str | None:
    for path in (*needs.to_read, *needs.to_write):
        if not os.path.exists(path):
            folder = path.parent if path.name.startswith(MARKER) else path
            return f"does not see the same {folder}: {_SHARE}"
    for marker in needs.to_write:
        if not os.access(marker.parent, os.W_OK):
            return f"may not write in {marker.parent}"
    return None
