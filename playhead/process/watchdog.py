"""A shell that waits on a pipe which only Playhead holds, to clean up if Playhead is killed."""

import os
from contextlib import suppress
from pathlib import Path

_SCRIPT = """read done || {
    rm -rf -- "$1"
    rm -f -- "$2"
    [ "$3" ] && kill -TERM "$3" && sleep 2 && kill -KILL "$3"
} 2>&-"""


class Watchdog:
    def __init__(self, run_folder: Path, *, file: Path | None = None, target: int = 0) -> None:
        """`target` is a process to end, or if negative, a group."""
        its_end, self._lifeline = os.pipe()
        streams: list[tuple[int, ...] | tuple[int, int, str, int, int]] = [
            (os.POSIX_SPAWN_DUP2, its_end, 0),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        charges = [str(each or "") for each in (run_folder, file, target)]
        arguments = ["sh", "-c", _SCRIPT, "playhead-guardian", *charges]
        self._pid = os.posix_spawn(
            "/bin/sh", arguments, {"PATH": os.defpath}, file_actions=streams, setpgroup=0
        )
        os.close(its_end)

    def dismiss(self) -> None:
        with suppress(OSError):
            os.write(self._lifeline, b"\n")
            os.waitpid(self._pid, 0)
        os.close(self._lifeline)
