"""Signals and ends processes: on request, or through a watchdog if Playhead is killed.

An agent's start waits for this module, so it imports little.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_GRACE_SECONDS = 2
_PR_SET_CHILD_SUBREAPER = 36
# `read` fails if the lifeline closes before a line comes.
_WATCHDOG = f"""read done || {{
    rm -rf -- "$1"
    rm -f -- "$2"
    [ "$3" ] && kill -TERM "$3" && sleep {_GRACE_SECONDS} && kill -KILL "$3"
}} 2>&-"""


class Supervisor:
    """Ends a process and deletes temporary files if Playhead exits without calling `dismiss`.

    `target` is a process id, the negated id of a process group, or 0 if there are only files.
    """

    def __init__(
        self, target: int = 0, *, folder: Path | None = None, file: Path | None = None
    ) -> None:
        self._target = target
        its_end, self._lifeline = os.pipe()
        streams: list[tuple[int, ...] | tuple[int, int, str, int, int]] = [
            (os.POSIX_SPAWN_DUP2, its_end, 0),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        arguments = ["sh", "-c", _WATCHDOG, "playhead-watchdog"]
        arguments += [str(each or "") for each in (folder, file, target)]
        self._watchdog = os.posix_spawn(
            "/bin/sh", arguments, {"PATH": os.defpath}, file_actions=streams, setpgroup=0
        )
        os.close(its_end)

    def send(self, number: int) -> None:
        """Send a signal to the target, if it is still there."""
        if self._target:
            with suppress(OSError):
                os.kill(self._target, number)

    def dismiss(self) -> None:
        """Stop the watchdog. The caller now does the cleaning up."""
        with suppress(OSError):
            os.write(self._lifeline, b"\n")
            os.waitpid(self._watchdog, 0)
        os.close(self._lifeline)


def adopt_orphans() -> None:
    """Become the parent of any descendant that daemonises, so that it can still be found."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_descendants(number: int, skip: frozenset[int] = frozenset()) -> frozenset[int]:
    """Signal every process below this one, except those in `skip`, and return their ids."""
    import psutil

    found = [each for each in psutil.Process().children(recursive=True) if each.pid not in skip]
    for process in found:
        with suppress(psutil.Error):
            process.send_signal(number)
    return frozenset(each.pid for each in found)


def end_descendants() -> None:
    """Terminate every process below this one, and kill those that outlast the grace period."""
    terminated = frozenset[int]()
    started = time.monotonic()
    while _has_children() and (waited := time.monotonic() - started) < 2 * _GRACE_SECONDS:
        if waited > _GRACE_SECONDS:
            signal_descendants(signal.SIGKILL)
        else:
            terminated |= signal_descendants(signal.SIGTERM, skip=terminated)
        time.sleep(0.01)


def _has_children() -> bool:
    """Reap the children that have exited, and tell whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
