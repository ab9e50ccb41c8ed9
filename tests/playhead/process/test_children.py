"""What is left of background commands when Playhead is killed."""

import subprocess
import sys

import psutil

from tests.support.project import wait_until

PARENT = """
import os, pathlib
from playhead.process.children import ChildCommand, run_all
words = ["sh", "-c", "echo $$ > draft; mv draft pid; exec sleep 600"]
run_all([ChildCommand(words, os.environ, 600)], b"", pathlib.Path())
"""


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_command_ends_when_its_parent_is_killed(tmp_path):
    with subprocess.Popen([sys.executable, "-c", PARENT], cwd=tmp_path) as parent:
        wait_until((tmp_path / "pid").exists)
        # The command, and its watchdog.
        wait_until(lambda: len(psutil.Process(parent.pid).children()) == 2)
        command = psutil.Process(int((tmp_path / "pid").read_text()))
        parent.kill()
    wait_until(lambda: is_gone(command))
