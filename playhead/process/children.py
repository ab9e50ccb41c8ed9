"""Runs commands side by side, and leaves nothing of them behind."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from playhead_core.limits import MIB

_MOST_OUTPUT = 16 * MIB
_POLL_SECONDS = 0.002


class Launch(NamedTuple):
    words: list[str]
    env: Mapping[str, str]
    timeout_seconds: float


class Ended(NamedTuple):
    # None if it never started or had to be stopped, and then `stderr` says why.
    code: int | None
    stdout: str
    stderr: str


def run_all(launches: Sequence[Launch], stdin: bytes, folder: Path) -> list[Ended]:
    with ExitStack() as stack:
        children = [_Child(launch, stdin, folder, stack) for launch in launches]
        while sum(child.poll() is None for child in children):
            time.sleep(_POLL_SECONDS)
        return [ended for child in children if (ended := child.poll())]


def _scratch_file(stack: ExitStack) -> BinaryIO:
    return stack.enter_context(tempfile.TemporaryFile())


class _Child:
    def __init__(self, launch: Launch, stdin: bytes, folder: Path, stack: ExitStack) -> None:
        # With files for pipes, neither unread input nor a lingering grandchild holds it up.
        given, *self._outputs = (_scratch_file(stack) for _ in range(3))
        given.write(stdin)
        given.seek(0)
        self._timeout, self._started = launch.timeout_seconds, time.monotonic()
        self._ended: Ended | None = None
        try:
            self._process = subprocess.Popen(
                launch.words,
                stdin=given,
                stdout=self._outputs[0],
                stderr=self._outputs[1],
                cwd=folder,
                env=launch.env,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._ended = Ended(None, "", f"could not start: {error}")
        else:
            stack.callback(self._end_group)

    def poll(self) -> Ended | None:
        if self._ended:
            return self._ended
        if sum(os.fstat(file.fileno()).st_size for file in self._outputs) > _MOST_OUTPUT:
            self._stop(f"printed more than {_MOST_OUTPUT // MIB} MiB")
        elif (code := self._process.poll()) is not None:
            outputs = (os.pread(file.fileno(), _MOST_OUTPUT, 0) for file in self._outputs)
            self._ended = Ended(code, *(each.decode(errors="replace") for each in outputs))
        elif time.monotonic() - self._started > self._timeout:
            self._stop(f"timed out after {self._timeout:g} s")
        return self._ended

    def _stop(self, why: str) -> None:
        self._end_group()
        self._ended = Ended(None, "", why)

    def _end_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
