"""A task as a worker of a cluster meets it. Any release may send one, so `run` never changes."""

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
    """What a worker must see. It is asked with each task, since workers come and go."""

    # A marker in each folder, or the folder itself where none could be left.
    to_read: list[Path]
    to_write: list[Path]


def run(senders_version: str, pickled: bytes) -> bytes | str:
    """The pickled result or error of a task, or else what makes this worker unfit for it."""
    if senders_version != VERSION:
        return f"has Playhead {VERSION}, and this is {senders_version}: install the same one"
    needs, task = pickle.loads(pickled)
    if lack := _lack(needs):
        return lack
    try:
        return pickle.dumps((task(), None))
    except (PlayheadError, OSError) as error:
        # Raised, it would fill the worker's log with the task's arguments.
        return pickle.dumps((None, error))


def interruptible[T](task: "partial[T]") -> T:
    """Dask cannot stop a task's thread, so the task has to ask."""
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


def _lack(needs: Needs) -> str | None:
    for path in (*needs.to_read, *needs.to_write):
        if not os.path.exists(path):
            folder = path.parent if path.name.startswith(MARKER) else path
            return f"does not see the same {folder}: {_SHARE}"
    for marker in needs.to_write:
        if not os.access(marker.parent, os.W_OK):
            return f"may not write in {marker.parent}"
    return None
