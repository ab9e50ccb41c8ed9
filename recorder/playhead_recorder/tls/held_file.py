"""A file that can be named to a process before it is written: opening it waits until it is."""

import fcntl
import signal
import sys
from pathlib import Path
from typing import BinaryIO


def hold(path: Path) -> BinaryIO | None:
    """A new file to write and close. None where the system has no leases on files."""
    if sys.platform != "linux":
        return None
    file = path.open("wb")
    try:
        # The holder is told that a reader waits, and by default with a signal that would end it.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    except OSError:
        file.close()
        return None
    return file
