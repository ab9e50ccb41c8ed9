"""Runs a command until it ends or stdin closes, and then ends all that the command started.

The server holds the other end of stdin, so this works even if the server is killed.
"""

import os
import sys
import tempfile
import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

from playhead.process.agent import AgentProcess
from playhead_core.errors import Exit


def main(command: list[str]) -> int:
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # A command that is cut short cannot clear away its own temporary files.
    with tempfile.TemporaryDirectory(prefix="playhead-", ignore_cleanup_errors=True) as scratch:
        process = AgentProcess(command, {**os.environ, "TMPDIR": scratch}, Path(scratch))
        dismissed: Future[int] = Future()

        def listen() -> None:
            os.read(lifeline, 1)
            dismissed.set_result(Exit.ERROR)

        threading.Thread(target=listen, daemon=True).start()
        done, _ = wait([process.exit_code, dismissed], return_when=FIRST_COMPLETED)
        process.end_all()
    return done.pop().result()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
