"""Playhead is killed or interrupted, and what the agent had seen is on the disk."""

import asyncio
import http.client
import itertools
import json
import os
import random
import signal
import threading
import time
from contextlib import closing, suppress

import psutil
import pytest
from aiohttp import web

from playhead.project import paths
from playhead_core.cassette import load
from tests.durability.runs import scaled
from tests.support.project import stored_bytes, wait_until
from tests.support.upstream import stream

SHAPES = ("whole", "empty", "events", "download")


def pieces(number):
    match SHAPES[number % len(SHAPES)]:
        case "whole":
            return [json.dumps({"number": number}).encode()]
        case "events":
            return [b'data: {"number": %d, "at": %d}\n\n' % (number, at) for at in range(5)]
        case "download":
            return [b"%8d, " % number * 2000] * 3
    return []


async def numbered(request, body):
    number = json.loads(body)["number"]
    if len(parts := pieces(number)) < 2:
        return web.Response(body=b"".join(parts))
    return await stream(request, (each for part in parts for each in (part, asyncio.sleep(0))))


class Caller(threading.Thread):
    """Calls until Playhead is gone, and notes each byte that it is given."""

    def __init__(self, run, url, numbers, on_progress):
        super().__init__()
        self.seen, self.finished = {}, set()
        self._run, self._url, self._numbers, self._on_progress = run, url, numbers, on_progress
        self.start()

    def run(self):
        with suppress(OSError, http.client.HTTPException):
            for number in self._numbers:
                with closing(self._run.send(self._url, json.dumps({"number": number}))) as call:
                    self._read(number, call.getresponse())

    def _read(self, number, response):
        self.seen[number] = b""
        self._on_progress()
        while data := response.read1():
            self.seen[number] += data
            self._on_progress()
        if not response.length:
            self.finished.add(number)


@pytest.mark.parametrize("seed", range(scaled(20, 200)))
def test_sigkill_at_any_moment_loses_nothing_that_the_agent_saw(runs, project, upstream, seed):
    chance = random.Random(seed)
    # Moments are counted in what the agent has read, so a slow machine meets the same ones.
    moment, steps, numbers = chance.randrange(80), itertools.count(), itertools.count()
    upstream.routes["/n"] = numbered
    run = runs.record()

    def on_progress():
        if next(steps) == moment:
            if seed % 2:
                time.sleep(chance.random() / 500)
            os.kill(run.pid, signal.SIGKILL)

    callers = [Caller(run, f"{upstream.url}/n", numbers, on_progress) for _ in range(1 + seed % 3)]
    for caller in callers:
        caller.join()
    run.finish(-signal.SIGKILL)
    cassette = load(project / "cassettes/run.cassette.partial")
    assert cassette.footer is None
    stored = {each.request.body["number"]: each for each in cassette.exchanges}
    for number, exchange in stored.items():
        assert b"".join(pieces(number)).startswith(exchange.reply)
    assert any(caller.seen for caller in callers)
    for caller in callers:
        for number, seen in caller.seen.items():
            assert stored[number].reply.startswith(seen)
        for number in caller.finished:
            assert stored[number].ending.how == "finished"


@pytest.mark.parametrize("seed", range(scaled(4, 40)))
def test_sigkill_while_sealing_leaves_one_whole_recording(
    runs, project, upstream, seed, monkeypatch
):
    chance = random.Random(seed)
    run = runs.record()
    bodies = [chance.randbytes(20_000).hex().encode() for _ in range(5)]
    for body in bodies:
        run.fetch(f"{upstream.url}/echo", body)
    partial = project / "cassettes/run.cassette.partial"
    run.stdin.close()
    wait_until(lambda: list(partial.parent.iterdir()) != [partial])
    time.sleep(chance.random() / 200)
    run.kill()
    monkeypatch.chdir(project.folder)
    (found,) = paths.find_all([])
    assert [each.request.body for each in load(found.path).exchanges] == bodies


def test_the_start_of_a_secret_is_not_on_the_disk_after_sigkill(runs, project, upstream):
    key = "sk-proj-" + random.Random(1).randbytes(24).hex()
    events = [
        b'data: {"choices":[{"index":0,"delta":{"content":"%s"}}]}\n\n' % text.encode()
        for text in ("Your key is: ", key[:30])
    ]
    first_seen = asyncio.Event()
    upstream.routes["/v1/chat/completions"] = lambda request, body: stream(
        request, [events[0], first_seen.wait(), events[1], asyncio.Event().wait()]
    )
    run = runs.record(env={"OPENAI_API_KEY": key})
    with closing(run.send(f"{upstream.url}/v1/chat/completions", '{"messages":[]}')) as call:
        response = call.getresponse()
        assert response.read(len(events[0])) == events[0]
        upstream.loop.call_soon_threadsafe(first_seen.set)
        assert response.read(len(events[1])) == events[1]
        run.kill()
    partial = project / "cassettes/run.cassette.partial"
    assert load(partial).exchanges[0].reply == events[0]
    assert key[:30].encode() not in stored_bytes(partial)


def test_ctrl_c_in_a_stream_keeps_both_the_old_cassette_and_the_new_run(runs, project, upstream):
    old = runs.record()
    old.fetch(f"{upstream.url}/old")
    old.finish()
    before = (project / "cassettes/run.cassette").read_bytes()
    upstream.routes["/events"] = lambda request, body: stream(
        request, [b"data: so far\n\n", asyncio.Event().wait()]
    )
    run = runs.record()
    run.fetch(f"{upstream.url}/new")
    with closing(run.send(f"{upstream.url}/events")) as call:
        response = call.getresponse()
        assert response.readline() == b"data: so far\n"
        # An impatient user goes on pressing while the cassette is sealed.
        while psutil.Process(run.pid).status() != psutil.STATUS_ZOMBIE:
            os.killpg(run.pid, signal.SIGINT)
            time.sleep(0.002)
        with pytest.raises(http.client.IncompleteRead):
            response.read()
    assert "run.cassette is kept as it was" in run.finish(130)
    assert (project / "cassettes/run.cassette").read_bytes() == before
    whole, cut = load(project / "cassettes/run.cassette.failed").exchanges
    assert (whole.ending.how, cut.ending.how) == ("finished", "abandoned")
    assert cut.reply == b"data: so far\n\n"
    assert not (project / "cassettes/run.cassette.partial").exists()


def test_ctrl_c_while_playhead_loads_is_quiet(project):
    (project / "typer.py").write_text("raise KeyboardInterrupt")
    result = project.record(["true"], env={"PYTHONPATH": str(project.folder)}, code=130)
    assert result.stderr == ""


def test_a_child_left_behind_in_mid_stream_does_not_hold_the_run_open(runs, project, upstream):
    upstream.routes["/v1/events"] = lambda request, body: stream(
        request, [b"data: so far\n\n", asyncio.Event().wait()]
    )
    agent = project.agent("""
        events = opened(env["OPENAI_BASE_URL"] + "/events")
        events.readline()
        if child := os.fork():
            print(child)
        else:
            os.setsid()
            time.sleep(600)
    """)
    run = runs.start("record", "run", "--", *agent, env=upstream.env)
    child = int(run.stdout.read())
    run.finish()
    assert not psutil.pid_exists(child)
    (exchange,) = project.cassette().exchanges
    assert (exchange.reply, exchange.ending.how) == (b"data: so far\n\n", "abandoned")


def test_after_sigkill_the_agent_and_its_children_end_too(runs):
    run = runs.start("record", "run", "--", "sh", "-c", "sleep 600 & echo started; wait")
    assert run.stdout.readline() == "started\n"
    # The second child is the one that cleans up.
    wait_until(lambda: len(psutil.Process(run.pid).children()) == 2)
    os.kill(run.pid, signal.SIGKILL)
    # They hold this pipe open for as long as they live.
    assert run.stdout.read() == ""
