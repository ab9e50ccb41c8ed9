"""A cassette cannot be written, and the old one survives."""

import os
import random
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from aiohttp import web

from playhead_core.cassette import load
from tests.durability.runs import WAITING_AGENT

DISK_KIB = 512


@pytest.fixture
def old(runs, project, upstream):
    run = runs.record()
    run.fetch(f"{upstream.url}/old")
    run.finish()
    return project / "cassettes/run.cassette"


@pytest.fixture
def can_mount(tmp_path):
    trial = ["sh", "-c", 'unshare -rm mount -t tmpfs none "$0"', tmp_path]
    if subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("user namespaces are not allowed here")


async def accept(request, body):
    return web.Response(text="taken")


@contextmanager
def opened_folder(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield Path(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def small_disk(old, then=":"):
    folder = old.parent
    return f"cd {folder}; mount -t tmpfs -o size={DISK_KIB}k none {folder}; cp * {folder}; {then}"


@pytest.mark.usefixtures("can_mount")
@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        (20, "run.cassette.partial: No space left on device; it holds what was recorded"),
        (7, "run.cassette: No space left on device; the recording is in cassettes/run.cassette.p"),
    ],
    ids=["while recording", "while sealing"],
)
def test_a_disk_fills(runs, upstream, old, calls, cause):
    run = runs.record(mounts=small_disk(old))
    bodies = [random.Random(seed).randbytes(50_000) for seed in range(calls)]
    upstream.routes["/take"] = accept
    assert {run.fetch(f"{upstream.url}/take", body) for body in bodies} == {(200, b"taken")}
    # The disk is in the run's namespace, and lasts while something there is open.
    with opened_folder(f"/proc/{run.pid}/root{old.parent}") as disk:
        assert cause in run.finish(2)
        assert sorted(path.name for path in disk.iterdir()) == [old.name, f"{old.name}.partial"]
        assert (disk / old.name).read_bytes() == old.read_bytes()
        kept = [each.request.body for each in load(disk / f"{old.name}.partial").exchanges]
    assert len(kept) >= 7
    assert kept == bodies[: len(kept)]


@pytest.mark.usefixtures("can_mount")
@pytest.mark.parametrize("cause", ["Read-only file system", "No space left on device"])
def test_where_nothing_can_be_written_the_agent_is_not_started(runs, project, old, cause):
    folder, before = old.parent, old.read_bytes()
    mounts = {
        "Read-only file system": f"mount --bind -o ro {folder} {folder}",
        "No space left on device": small_disk(old, f"cat /dev/zero >{folder}/rest 2>&- || :"),
    }
    run = runs.start("record", "run", "--", "touch", "ran", mounts=mounts[cause])
    (line,) = run.finish(2).splitlines()
    assert line.startswith("playhead: cannot write cassettes/run.cassette")
    assert line.endswith(cause)
    assert not (project / "ran").exists()
    assert old.read_bytes() == before


@pytest.mark.usefixtures("can_mount")
def test_a_read_only_project_still_replays(runs, project, upstream, old):
    run = runs.replay(mounts=f"mount --bind -o ro {project.folder} {project.folder}")
    assert run.fetch(f"{upstream.url}/old") == (200, load(old).exchanges[0].reply)
    assert "1 hit, 0 misses" in run.finish()


def test_of_recorders_that_race_for_one_path_one_gets_it(runs, project, upstream, old):
    command = ["record", "run", "--capture", "localhost", "--", *WAITING_AGENT]
    racers = [runs.start(*command) for _ in range(4)]
    # Each says where its agent is, or ends.
    (winner,) = [run for run in racers if run.stdout.buffer.peek()]
    for run in set(racers) - {winner}:
        assert run.finish(2) == "playhead: another run is writing cassettes/run.cassette\n"
    winner.meet_agent().fetch(f"{upstream.url}/new")
    winner.finish()
    assert [each.request.url for each in load(old).exchanges] == [f"{upstream.url}/new"]
    assert list(old.parent.iterdir()) == [old]
