"""Runs tasks on all local cores or on a Dask cluster, as a `concurrent.futures.Executor`.

A task is a module's function with arguments that can be pickled. On a cluster it may be run again
after a lost worker, so only the attempt that returns may count.
"""

from collections.abc import Callable
from contextvars import ContextVar

from playhead_core.errors import PlayheadError


class LostWorkerError(PlayheadError):
    """Signals that a task's process died, and that the task will not be tried again."""


# A long task calls this now and then. It raises `CancelledError` once nobody wants the result, and
# another error if the task is moving to another worker.
interruption: ContextVar[Callable[[], None]] = ContextVar("interruption", default=lambda: None)
