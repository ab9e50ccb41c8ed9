"""Time, memory, and what is left of a run."""

import os
import subprocess
import sys
import time

import anyio
import psutil
import pytest

from playhead.mcp_server import reader, runs
from playhead_core.errors import PlayheadError
from playhead_core.limits import MIB
from tests.support.project import wait_until

# Leaves a daemon in a session of its own, says which, and stays.
STUBBORN = """
import os, time
if os.fork() == 0:
    os.setsid()
    if os.fork():
        os._exit(0)
    print(os.getpid(), flush=True)
time.sleep(600)
"""


@pytest.fixture
def environ(tmp_path):
    (tmp_path / "stubborn.py").write_text(STUBBORN)
    return {"PYTHONPATH": str(tmp_path)}


def test_a_run_is_ended_at_its_time_limit(tmp_path, environ):
    ended = anyio.run(runs.run_module, ["stubborn"], tmp_path, environ, 0.01, None)
    assert ended.limit == "its time limit of 0.01 s"


def test_a_cancelled_run_leaves_nothing(tmp_path, environ):
    daemons = []

    async def run():
        async def tell(seconds, line):
            if line:
                daemons.append(int(line))
                scope.cancel()

        with anyio.CancelScope() as scope:
            await runs.run_module(["stubborn"], tmp_path, environ, 600, tell)

    anyio.run(run)
    assert not psutil.pid_exists(daemons[0])


def test_a_killed_server_leaves_nothing(tmp_path, environ):
    """Its death closes the wrapper's stdin, and does no more."""
    python = [sys.executable, "-m"]
    command = [*python, "playhead.process.children", *python, "stubborn"]
    with subprocess.Popen(
        command, env=environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as wrapper:
        daemon = int(wrapper.stdout.readline())
        wrapper.stdin.close()
        wait_until(lambda: not psutil.pid_exists(daemon))
    assert wrapper.returncode == 2


@pytest.mark.parametrize(
    ("limit", "value", "work", "said"),
    [
        ("MOST_SECONDS", 0, (time.sleep, 600), "stopped after 0 s"),
        ("MOST_MEMORY", MIB, (time.sleep, 600), "stopped at 1 MiB"),
        ("MOST_SECONDS", 60, (os._exit, 1), "crashed"),
    ],
)
def test_the_reader_is_stopped_and_replaced(tmp_path, monkeypatch, limit, value, work, said):
    async def run():
        read = reader.Reader(tmp_path, {})
        with monkeypatch.context() as patch:
            patch.setattr(reader, limit, value)
            with pytest.raises(PlayheadError, match=said):
                await read(*work)
        assert await read(print, "This must not reach the pipe.", flush=True) is None
        read.close()

    anyio.run(run)


def test_only_harmless_and_allowed_variables_are_inherited():
    kept = {"PATH": "/bin", "LC_ALL": "C", "https_proxy": "http://proxy", "SHOP_TOKEN": "1"}
    stripped = {"OPENAI_API_KEY": "1", "DATABASE_URL": "1", "HTTP_PROXY": "http://me:word@proxy"}
    steering = {"PLAYHEAD_MODE": "all", "ROBOT_OPTIONS": "--exitonfailure"}
    assert runs.inherited(kept | stripped | steering, ["SHOP_*"]) == kept
