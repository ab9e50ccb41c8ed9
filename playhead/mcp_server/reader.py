"""The server's end of the process that reads files and runs SQL.

No thread could be stopped in the middle of a query or a pattern, nor be held to a limit on memory.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast

import anyio
import psutil
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from playhead.inprocess.errors import naming_files
from playhead.mcp_server.workspace import Confinement
from playhead.project import paths
from playhead_core.errors import PlayheadError
from playhead_core.limits import MIB

MOST_SECONDS = 60
MOST_MEMORY = 2048 * MIB
_WATCH_SECONDS = 0.05
_ASK_FOR_LESS = "Name fewer paths, or ask for less"


class Reader:
    def __init__(self, workspace: Path, environ: Mapping[str, str]) -> None:
        self._workspace, self._environ = workspace, environ
        self._turn = anyio.Lock()
        self._process: Process | None = None

    async def __call__[**Given, Answer](
        self, function: Callable[Given, Answer], /, *args: Given.args, **kwargs: Given.kwargs
    ) -> Answer:
        async with self._turn:
            try:
                answer = await self._ask(partial(function, *args, **kwargs))
            except BaseException:
                await self.close()
                raise
        if isinstance(answer, PlayheadError):
            raise answer
        return cast("Answer", answer)

    async def close(self) -> None:
        """The next call starts a new process."""
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            with anyio.CancelScope(shield=True):
                await process.aclose()

    async def _ask(self, work: Callable[[], object]) -> object:
        if not self._process or self._process.returncode is not None:
            await self.close()
            # Without -P, a file in the workspace could pose as a module.
            command = [sys.executable, "-P", "-m", "playhead.mcp_server.reader"]
            self._process = await anyio.open_process(
                command, cwd=self._workspace, env=self._environ, stderr=None
            )
        process = self._process
        assert process.stdin
        assert process.stdout
        try:
            with anyio.fail_after(MOST_SECONDS):
                await process.stdin.send(pickle.dumps((work, MOST_SECONDS)))
                answers = BufferedByteReceiveStream(process.stdout)
                length = await _length_of_answer(answers, psutil.Process(process.pid))
                return pickle.loads(await answers.receive_exactly(length))
        except TimeoutError:
            raise PlayheadError(f"stopped after {MOST_SECONDS} s. {_ASK_FOR_LESS}") from None
        except (anyio.IncompleteRead, anyio.BrokenResourceError, psutil.Error):
            raise PlayheadError(
                "the process that reads files crashed, and the server's log says why. "
                "The next call gets a new one"
            ) from None


async def _length_of_answer(answers: BufferedByteReceiveStream, process: psutil.Process) -> int:
    while True:
        with anyio.move_on_after(_WATCH_SECONDS):
            return int.from_bytes(await answers.receive_exactly(8))
        if process.memory_info().rss > MOST_MEMORY:
            raise PlayheadError(f"stopped at {MOST_MEMORY // MIB} MiB of memory. {_ASK_FOR_LESS}")


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Ctrl-C reaches the server too, which ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    paths.Boundary.is_working_folder = True
    confined = Confinement()
    while True:
        try:
            work, seconds = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # For when the server was killed, and is not there to keep the time.
        signal.alarm(seconds + 5)
        # Only now, since unpickling imports Robot, which looks at /tmp as it loads.
        with confined:
            answer = pickle.dumps(_outcome(work))
        signal.alarm(0)
        answers.write(len(answer).to_bytes(8) + answer)
        answers.flush()


def _outcome(work: Callable[[], object]) -> object:
    try:
        with naming_files():
            return work()
    except PlayheadError as error:
        return PlayheadError(str(error))


if __name__ == "__main__":
    main()
