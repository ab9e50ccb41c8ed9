"""Runs the tools that read files or SQL in a worker process, which is confined to the workspace.

A thread could not be stopped in the middle of a query or a pattern, nor held to a limit on memory.
"""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast

import anyio
import psutil

from playhead.mcp_server.workspace import Confinement
from playhead.process.children import Worker, WorkerDiedError, answer_requests
from playhead.project import paths
from playhead_core.errors import PlayheadError, naming_files
from playhead_core.limits import MIB

MOST_SECONDS = 60
MOST_MEMORY = 2048 * MIB
_ASK_FOR_LESS = "Name fewer paths, or ask for less"


class Reader:
    """Calls functions in the worker, one at a time, and replaces a worker that has ended."""

    def __init__(self, workspace: Path, environ: Mapping[str, str]) -> None:
        self._workspace, self._environ = workspace, environ
        self._lock = anyio.Lock()
        self._worker: Worker | None = None

    async def __call__[**Given, Answer](
        self, function: Callable[Given, Answer], /, *args: Given.args, **kwargs: Given.kwargs
    ) -> Answer:
        async with self._lock:
            answer = await anyio.to_thread.run_sync(self._ask, partial(function, *args, **kwargs))
        if isinstance(answer, PlayheadError):
            raise answer
        return cast("Answer", answer)

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def _ask(self, work: Callable[[], object]) -> object:
        if not self._worker or self._worker.process.poll() is not None:
            self.close()
            self._worker = Worker(__name__, cleans_up=False, cwd=self._workspace, env=self._environ)
        limits = partial(_check_limits, self._worker.process.pid, time.monotonic())
        try:
            return self._worker.ask(work, limits)
        except WorkerDiedError:
            raise PlayheadError(
                "the process that reads files crashed, and the server's log says why. "
                "The next call gets a new one"
            ) from None


def _check_limits(pid: int, started: float) -> None:
    anyio.from_thread.check_cancelled()
    if time.monotonic() - started > MOST_SECONDS:
        raise PlayheadError(f"stopped after {MOST_SECONDS} s. {_ASK_FOR_LESS}")
    with suppress(psutil.Error):
        if psutil.Process(pid).memory_info().rss > MOST_MEMORY:
            raise PlayheadError(f"stopped at {MOST_MEMORY // MIB} MiB of memory. {_ASK_FOR_LESS}")


def _answer(confined: Confinement, work: Callable[[], object]) -> object:
    # Confined only once `work` is unpickled, which imports Robot, which looks at /tmp as it loads.
    try:
        with confined, naming_files():
            return work()
    except PlayheadError as error:
        return PlayheadError(str(error))


def _main() -> None:
    # What a tool prints must not reach the pipe of answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    paths.Boundary.is_working_folder = True
    answer_requests(partial(_answer, Confinement()), answers)


if __name__ == "__main__":
    _main()
