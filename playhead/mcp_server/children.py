"""Runs `playhead test` or Robot for the server, with limits and a filtered environment."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, NamedTuple

import anyio

from playhead.mcp_server.bounds import ending
from playhead.process.children import PYTHON_M, ChildCommand, Job
from playhead_core.limits import MIB
from playhead_core.words import printable, shorten
from playhead_recorder.tls import trust

# No name tells whether a variable is a credential, so only those that never are get through.
_HARMLESS = (
    *("PATH", "HOME", "TMPDIR", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "PYTHONPATH", "NODE_PATH"),
    *("JAVA_HOME", "LD_LIBRARY_PATH", "SSL_CERT_DIR", *trust.REPLACING_VARIABLES),
    trust.ADDING_VARIABLE,
)
_PROXY = re.compile(r"(https?|all|no)_proxy", re.IGNORECASE)
_MOST_OUTPUT = 64 * MIB
_KEPT_CHARACTERS = 4_000
_PROGRESS_SECONDS, _POLL_SECONDS = 1, 0.02

# Takes the seconds so far, and the last line that was printed.
type Progress = Callable[[float, str], Coroutine[None, None, None]]


class ModuleResult(NamedTuple):
    code: int
    # The end of what it printed.
    output: str
    # The limit at which it was stopped, if it was.
    limit: str | None


def inherited(environ: Mapping[str, str], allowed: Sequence[str]) -> dict[str, str]:
    """Keep the variables that are never secret, and those that `allowed` names or matches."""
    return {
        name: value
        for name, value in environ.items()
        if any(fnmatchcase(name, pattern) for pattern in (*_HARMLESS, *allowed))
        # Unless its URL holds a password.
        or (_PROXY.fullmatch(name) and "@" not in value)
    }


async def run_module(
    words: Sequence[str], folder: Path, environ: Mapping[str, str], seconds: float, tell: Progress
) -> ModuleResult:
    """Run `python -m` with limits, and report its progress. Nothing of it outlives the call."""
    command = ChildCommand([*PYTHON_M, *words], environ, seconds)
    limits = {
        "time": f"its time limit of {seconds:g} s",
        "output": f"the limit of {_MOST_OUTPUT // MIB} MiB of output",
    }

    def run(output: IO[bytes]) -> Job:
        with closing(Job(command, folder, None, output, output, _MOST_OUTPUT)) as job:
            started = told = time.monotonic()
            while job.is_running():
                anyio.from_thread.check_cancelled()
                if (now := time.monotonic()) - told >= _PROGRESS_SECONDS:
                    told, line = now, _end_of(output.fileno()).rpartition("\n")[2]
                    anyio.from_thread.run(tell, now - started, shorten(line, 200))
                time.sleep(_POLL_SECONDS)
        return job

    with tempfile.TemporaryFile() as output:
        job = await anyio.to_thread.run_sync(run, output)
        limit = job.exceeded and limits[job.exceeded]
        return ModuleResult(job.process.returncode, _end_of(output.fileno()), limit)


def _end_of(file: int) -> str:
    most = 8 * _KEPT_CHARACTERS
    last = os.pread(file, most, max(os.fstat(file).st_size - most, 0))
    return ending(printable(last.decode(errors="replace")).strip(), _KEPT_CHARACTERS)
