"""Runs tasks on a Dask cluster, which repeats those of a lost worker."""

import logging
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from playhead.console import say
from playhead.executors import LostWorkerError, errand
from playhead_core.errors import PlayheadError

try:
    from distributed import Client, KilledWorker
except ImportError:
    raise PlayheadError("--cluster needs Dask: install Playhead with its [cluster] extra") from None

CONNECT_SECONDS = 10.0
# Long enough for a cluster that is still starting, or restarts its workers.
WORKERLESS_SECONDS = 60.0
_POLL_SECONDS = 0.5


@contextmanager
def cluster(address: str, reads: Iterable[Path], writes: Iterable[Path]) -> Iterator[Executor]:
    """Connect to a cluster whose workers can read and write these folders.

    Leaving the block cancels the tasks that are outstanding.
    """
    with ExitStack() as stack:
        needs = errand.Needs([], [stack.enter_context(_marker_in(folder)) for folder in writes])
        for folder in reads:
            try:
                needs.to_read.append(stack.enter_context(_marker_in(folder)))
            except OSError:
                needs.to_read.append(folder.absolute())
        executor = _Cluster(stack.enter_context(_connect(address)), address, needs)
        executor.start()
        stack.callback(executor.shutdown)
        yield executor


class _Cluster(Executor):
    def __init__(self, client: Any, address: str, needs: errand.Needs) -> None:
        self._client, self._address, self._needs = client, address, needs
        # Not pure, or Dask would answer a task with the result of an equal one.
        self._dask = client.get_executor(pure=False)
        self._call = _standalone_call()
        # Dask keeps a result, and makes it again if its worker dies, as long as its future is here.
        self._outstanding: dict[Future[Any], Future[bytes | str]] = {}
        self._is_over = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._failure: PlayheadError | None = None

    def submit[**P, T](
        self, task: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        if self._client.status != "running":
            raise self._lost_scheduler()
        future = Future[T]()
        whole = partial(errand.interruptible, partial(task, *args, **kwargs))
        self._outstanding[future] = sent = self._dask.submit(self._call, self._packed(whole))
        sent.add_done_callback(partial(self._settle, future))
        # Only now, or a failure in between would leave this task waiting.
        if self._failure:
            raise self._failure
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_over.set()
        self._watcher.join()

    def start(self) -> None:
        """Wait for workers, and check that each of them can run the tasks."""
        self._wait_for_a_worker()
        answers = self._client.run(self._call, self._packed(bool), on_error="return")
        for worker, answer in sorted(answers.items()):
            # One that has just died will get no task.
            if not isinstance(answer, bytes | OSError):
                raise PlayheadError(f"the worker at {worker} {_why_unusable(answer)}")
        self._watcher.start()

    def _watch(self) -> None:
        """Fail the outstanding tasks if all workers stay away. Dask itself would wait for ever."""
        try:
            while not self._is_over.wait(_POLL_SECONDS):
                self._wait_for_a_worker()
        except PlayheadError as error:
            self._failure = error
            for future in list(self._outstanding):
                with suppress(InvalidStateError):
                    future.set_exception(error)

    def _wait_for_a_worker(self) -> None:
        if self._has_workers():
            return
        say(f"waiting up to {WORKERLESS_SECONDS:g} s for a worker to join {self._address}")
        since = time.monotonic()
        while not (self._is_over.wait(_POLL_SECONDS) or self._has_workers()):
            if time.monotonic() - since > WORKERLESS_SECONDS:
                raise PlayheadError(
                    f"the cluster has no workers: start some with `dask worker {self._address}`"
                )

    def _has_workers(self) -> bool:
        try:
            return bool(self._client.nthreads())
        except Exception:
            # What Dask raises depends on how far it is with closing or reconnecting.
            raise self._lost_scheduler() from None

    def _packed(self, task: Callable[[], object]) -> bytes:
        """Pickle a task, so that the scheduler can pass it on without importing Playhead."""
        return pickle.dumps(partial(errand.run, errand.VERSION, pickle.dumps((self._needs, task))))

    def _settle(self, future: Future[Any], sent: Future[bytes | str]) -> None:
        del self._outstanding[future]
        with suppress(InvalidStateError):
            try:
                future.set_result(self._unpacked(sent))
            except Exception as error:
                future.set_exception(error)

    def _unpacked(self, sent: Future[bytes | str]) -> object:
        if sent.cancelled():
            raise self._lost_scheduler()
        if isinstance(death := sent.exception(), KilledWorker):
            tried = death.allowed_failures + 1
            raise LostWorkerError(f"a task failed: every worker that took it died ({tried} in all)")
        if isinstance(answer := sent.result(), str):
            raise PlayheadError(f"a worker {answer}")
        result, error = pickle.loads(answer)
        if error:
            raise error
        return result

    def _lost_scheduler(self) -> PlayheadError:
        return PlayheadError(f"the scheduler at {self._address} is gone, or dropped its tasks")


def _standalone_call() -> Callable[[bytes], bytes | str]:
    """Build the function that Dask calls for each task.

    Dask sends an inner function's own code, so it runs where Playhead is missing too.
    """

    def playhead(packed: bytes) -> bytes | str:
        try:
            call: Callable[[], bytes | str] = pickle.loads(packed)
        except ImportError as error:
            return f"cannot import Playhead ({error}): install it there, with its [cluster] extra"
        return call()

    return playhead


def _why_unusable(answer: object) -> str:
    return answer if isinstance(answer, str) else f"cannot run Playhead: {answer!r}"


def _connect(address: str) -> Any:
    # Without an address, Dask would start a cluster of its own.
    if not address.strip():
        raise PlayheadError("--cluster is empty: give a scheduler's address, as tcp://HOST:8786")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = " ".join(str(error.__cause__ or error).split())
        raise PlayheadError(f"cannot reach a Dask scheduler at {address}: {cause}") from None


@contextmanager
def _marker_in(folder: Path) -> Iterator[Path]:
    """Put a temporary file in a folder, by which a worker proves that it sees the same folder."""
    marker = folder.absolute() / f"{errand.MARKER}{os.urandom(6).hex()}"
    marker.touch()
    try:
        yield marker
    finally:
        marker.unlink(missing_ok=True)
