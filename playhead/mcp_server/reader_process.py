"""Runs the pickled functions that arrive on stdin, one at a time, and answers each on stdout."""

import os
import pickle
import signal
import sys
from collections.abc import Callable

from playhead.inprocess.errors import naming_files
from playhead.mcp_server.confinement import Confinement
from playhead.project import paths
from playhead_core.errors import PlayheadError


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
