"""Runs a case in a process that has no environment, and no network but its own loopback.

Third-party software phones home, so nothing of it runs outside such a process.
"""

import os
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from interop.case import cases_in
from interop.installs import program_folders
from interop.stage import Stage
from playhead.process.isolation import leave_network
from tests.support.project import ROOT

_DEADLINE_SECONDS = 600


class Outcome(NamedTuple):
    works: bool
    # What the case saw, or all that it printed in failing.
    text: str


def run_sealed(module: str, index: int, folder: Path) -> Outcome:
    needs = cases_in(module)[index].needs
    path = [programs for name in needs for programs in program_folders(name)]
    command = [sys.executable, "-m", __name__, module, str(index), folder, *path]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            env={},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            process.wait(_DEADLINE_SECONDS)
        except subprocess.TimeoutExpired:
            print(f"It had not ended after {_DEADLINE_SECONDS} s", file=log)
        finally:
            # An interrupt lets the case stop what it has started.
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    works = process.wait() == 0
    return Outcome(works, (folder / ("result" if works else "log")).read_text())


def _play(module: str, index: str, folder: str, *path: str) -> int:
    leave_network()
    stage = Stage(Path(folder), path)
    try:
        Path(folder, "result").write_text(cases_in(module)[int(index)].run(stage))
    except Exception:
        traceback.print_exc(limit=-3)
        return 1
    finally:
        # Each run has a session of its own, which no signal to this process's group reaches.
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    return 0


if __name__ == "__main__":
    sys.exit(_play(*sys.argv[1:]))
