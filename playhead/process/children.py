"""Runs background processes: commands with limits, and workers that answer pickled requests.

Each has a session of its own, so Ctrl-C reaches only Playhead, which then ends them in order.
"""

import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from playhead.process.agent import AgentProcess
from playhead.process.supervisor import Supervisor
from playhead_core.errors import Exit
from playhead_core.limits import MIB

# Without -P, a file in the working folder could pose as a module.
PYTHON_M = (sys.executable, "-P", "-m")
_MOST_OUTPUT = 16 * MIB
_POLL_SECONDS = 0.002
_TICK_MILLISECONDS = 50


class ChildCommand(NamedTuple):
    words: list[str]
    env: Mapping[str, str]
    timeout_seconds: float


class ChildResult(NamedTuple):
    # None if it never started or had to be stopped, and then `stderr` says why.
    code: int | None
    stdout: str
    stderr: str


class WorkerDiedError(Exception):
    """A worker exited before it had answered."""


class _Child:
    """A background process that ends at `close`, or when Playhead dies.

    One that `cleans_up` is left to end itself when its stdin closes. Any other is supervised, and
    is killed with its whole process group.
    """

    def __init__(self, words: Sequence[str], *, cleans_up: bool, **options: Any) -> None:
        self.process = subprocess.Popen(words, start_new_session=True, **options)
        self._supervisor = None if cleans_up else Supervisor(-self.process.pid)

    def close(self) -> None:
        supervisor, self._supervisor = self._supervisor, None
        if supervisor:
            supervisor.send(signal.SIGKILL)
            supervisor.dismiss()
        if self.process.stdin:
            with suppress(OSError):
                self.process.stdin.close()
        self.process.wait()


class Job(_Child):
    """A command with limits on its time and output.

    Its streams are files, so that neither unread input nor a lingering grandchild holds it up.
    With no `stdin`, it runs under `_contain`, which also ends the daemons that it leaves.
    """

    def __init__(
        self,
        command: ChildCommand,
        folder: Path,
        stdin: IO[bytes] | None,
        stdout: IO[bytes],
        stderr: IO[bytes],
        most_output: int = _MOST_OUTPUT,
    ) -> None:
        super().__init__(
            command.words if stdin else [*PYTHON_M, __name__, *command.words],
            cleans_up=not stdin,
            stdin=stdin or subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            cwd=folder,
            env=command.env,
        )
        self.outputs, self._most_output = (stdout, stderr), most_output
        self._deadline = time.monotonic() + command.timeout_seconds
        self.exceeded: Literal["time", "output"] | None = None

    def is_running(self) -> bool:
        """Tell whether it still runs, after ending it if it is over a limit."""
        if self.exceeded:
            return False
        if sum(os.fstat(each.fileno()).st_size for each in {*self.outputs}) > self._most_output:
            self.exceeded = "output"
        elif self.process.poll() is not None:
            return False
        elif time.monotonic() > self._deadline:
            self.exceeded = "time"
        else:
            return True
        self.close()
        return False


def run_all(commands: Sequence[ChildCommand], stdin: bytes, folder: Path) -> list[ChildResult]:
    """Run commands side by side with the same input, and leave none of their groups behind."""
    with ExitStack() as stack:

        def start(command: ChildCommand) -> Job | Exception:
            given, out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
            given.write(stdin)
            given.seek(0)
            try:
                return stack.enter_context(closing(Job(command, folder, given, out, err)))
            except (OSError, ValueError) as error:
                return error

        jobs = [start(command) for command in commands]
        # Not `any`, since each must be held to its limits.
        while sum(job.is_running() for job in jobs if isinstance(job, Job)):
            time.sleep(_POLL_SECONDS)
        return list(map(_result, commands, jobs))


def _result(command: ChildCommand, job: Job | Exception) -> ChildResult:
    if isinstance(job, Exception):
        return ChildResult(None, "", f"could not start: {job}")
    if job.exceeded == "time":
        return ChildResult(None, "", f"timed out after {command.timeout_seconds:g} s")
    if job.exceeded:
        return ChildResult(None, "", f"printed more than {_MOST_OUTPUT // MIB} MiB")
    texts = (os.pread(each.fileno(), _MOST_OUTPUT, 0) for each in job.outputs)
    return ChildResult(job.process.returncode, *(each.decode(errors="replace") for each in texts))


class Worker(_Child):
    """A module of Playhead's that runs in its own process, and calls `answer_requests` there."""

    def __init__(self, module: str, *, cleans_up: bool, **options: Any) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        super().__init__([*PYTHON_M, module], cleans_up=cleans_up, **pipes, **options)

    def ask(self, request: object, tick: Callable[[], None]) -> Any:
        """Send a request, and return the answer. Any failure closes the worker.

        `tick` is called often during the wait, and may raise to give up.
        """
        requests, answers = self.process.stdin, self.process.stdout
        assert requests
        assert answers
        # Not `select`, which fails in a process with a thousand sockets.
        poll = select.poll()
        poll.register(answers, select.POLLIN)
        try:
            pickle.dump(request, requests)
            requests.flush()
            while not poll.poll(_TICK_MILLISECONDS):
                tick()
            return pickle.load(answers)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError | EOFError | ValueError | pickle.UnpicklingError):
                raise WorkerDiedError from None
            raise


def answer_requests(answer: Callable[[Any], object], answers: IO[bytes]) -> None:
    """In a worker, answer each request from stdin until that closes."""
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        answers.write(pickle.dumps(answer(request)))
        answers.flush()


def _contain(command: list[str]) -> int:
    """Run a command until it exits or stdin closes, and then end every process that it started.

    This takes a process of its own, since only a whole process can adopt orphans.
    """
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # A command that is cut short cannot clear away its own temporary files.
    with tempfile.TemporaryDirectory(prefix="playhead-", ignore_cleanup_errors=True) as scratch:
        process = AgentProcess(command, {**os.environ, "TMPDIR": scratch}, Path(scratch))
        closed: Future[int] = Future()

        def listen() -> None:
            os.read(lifeline, 1)
            closed.set_result(Exit.ERROR)

        threading.Thread(target=listen, daemon=True).start()
        done, _ = wait([process.exit_code, closed], return_when=FIRST_COMPLETED)
        process.end_all()
    return done.pop().result()


if __name__ == "__main__":
    sys.exit(_contain(sys.argv[1:]))
