"""The programs that the server runs: what they inherit, and how long they last."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import anyio

from playhead.mcp_server.bounds import ending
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
_TICK_SECONDS = 1

# Takes the seconds so far, and the last line that was printed.
type Progress = Callable[[float, str], Awaitable[None]]


class Ended(NamedTuple):
    code: int
    # The end of what it printed.
    output: str
    # The limit at which it was stopped, if it was.
    limit: str | None


def inherited(environ: Mapping[str, str], allowed: Sequence[str]) -> dict[str, str]:
    """`allowed` holds names and globs."""
    return {
        name: value
        for name, value in environ.items()
        if any(fnmatchcase(name, pattern) for pattern in (*_HARMLESS, *allowed))
        # Unless its URL holds a password.
        or (_PROXY.fullmatch(name) and "@" not in value)
    }


async def run_module(
    words: Sequence[str], folder: Path, environ: Mapping[str, str], seconds: float, tell: Progress
) -> Ended:
    """As `python -m`. However this ends, cancelled too, nothing that it started is left."""
    python = [sys.executable, "-P", "-m"]
    with tempfile.TemporaryFile() as output:
        keeper = await anyio.open_process(
            [*python, "playhead.process.supervisor", *python, *words],
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environ,
            start_new_session=True,
        )
        started, limit = anyio.current_time(), None
        try:
            while keeper.returncode is None and not limit:
                with anyio.move_on_at(min(anyio.current_time() + _TICK_SECONDS, started + seconds)):
                    await keeper.wait()
                    break
                if (taken := anyio.current_time() - started) >= seconds:
                    limit = f"its time limit of {seconds:g} s"
                elif os.fstat(output.fileno()).st_size > _MOST_OUTPUT:
                    limit = f"the limit of {_MOST_OUTPUT // MIB} MiB of output"
                else:
                    await tell(taken, shorten(_end_of(output.fileno()).rpartition("\n")[2], 200))
        finally:
            with anyio.CancelScope(shield=True):
                assert keeper.stdin
                await keeper.stdin.aclose()
                code = await keeper.wait()
        return Ended(code, _end_of(output.fileno()), limit)


def _end_of(file: int) -> str:
    most = 8 * _KEPT_CHARACTERS
    last = os.pread(file, most, max(os.fstat(file).st_size - most, 0))
    return ending(printable(last.decode(errors="replace")).strip(), _KEPT_CHARACTERS)
