"""Many streams, many exchanges and many replays."""

import asyncio
import json
import random
import resource
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import aiohttp
from aiohttp import web

from playhead_core.cassette import load, save
from playhead_core.limits import MIB
from tests.core.test_cassette import cassette_of, conversation
from tests.durability.runs import scaled
from tests.support.upstream import stream

CHAT = "/v1/chat/completions"


def event(text):
    return b'data: {"choices":[{"index":0,"delta":{"content":"%s"}}]}\n\n' % text.encode()


def asking(text):
    return json.dumps(
        {"model": "m", "stream": True, "messages": [{"role": "user", "content": text}]}
    )


def test_500_streams_at_once_each_reach_their_own_slow_reader(runs, project, upstream):
    # Both ends of each stream are in this process, and the usual limit is 1,024 files.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    all_open = asyncio.Barrier(500)

    def events(name):
        return [event(f"{name}, part {at}. ") for at in range(scaled(4, 100))]

    def answer(request, body):
        first, *rest = events(json.loads(body)["messages"][0]["content"])
        return stream(request, [first, all_open.wait(), *rest])

    upstream.routes[CHAT] = answer
    names = [f"stream {number}" for number in range(500)]
    for begin in (runs.record, runs.replay):
        run = begin()
        with ExitStack() as stack:
            calls = [
                stack.enter_context(closing(run.send(upstream.url + CHAT, asking(name))))
                for name in names
            ]
            responses = [call.getresponse() for call in calls]
            # A little of each in turn, so that every reader is far behind its writer.
            rounds = [
                [each.read(100) for each in responses]
                for _ in range(len(b"".join(events(names[-1]))) // 100 + 1)
            ]
        assert [b"".join(parts) for parts in zip(*rounds, strict=True)] == [
            b"".join(events(name)) for name in names
        ]
        run.finish()
    assert Counter(each.ending.how for each in project.cassette().exchanges) == {"finished": 500}
    assert len(upstream.requests) == 500


async def make_calls(url, numbers):
    async def caller(session):
        for number in numbers:
            async with session.post(
                url, data=asking(f"Tell me about order {number}, and at length")
            ) as reply:
                assert b"%d" % number in await reply.read()

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(caller(session) for _ in range(8)))


def test_memory_is_flat_in_the_number_of_exchanges(runs, project, upstream):
    async def answer(request, body):
        upstream.requests.clear()
        text = json.loads(body)["messages"][0]["content"]
        return web.Response(
            body=event(text + " ." * scaled(4000, 200)), content_type="text/event-stream"
        )

    upstream.routes[CHAT] = answer
    peaks = []
    for calls in scaled((1001, 2200), (10_000, 100_000)):
        run = runs.record()
        asyncio.run(make_calls(run.via_listener(upstream.url + CHAT), iter(range(calls))))
        assert f"recorded {calls:,} exchanges" in run.finish()
        peaks.append(run.peak_bytes)
    print("Peaks in MiB:", *(each // MIB for each in peaks))
    # The extra replies alone are more than this.
    assert peaks[1] - peaks[0] < 8 * MIB
    assert Counter(each.ending.how for each in project.cassette().exchanges) == {"finished": calls}


def test_replays_of_one_concurrent_run_give_one_result_however_they_race(runs, project, upstream):
    """Eight conversations, which all begin with one request."""

    def converse(run, name, chance):
        said = []
        for text in ("Hello", f"I am {name}", f"Bye from {name}"):
            time.sleep(chance.random() / 200)
            said.append(run.fetch(upstream.url + CHAT, asking(text)))
        return said

    def outcome(run, seed):
        names = random.Random(seed).sample("abcdefgh", 8)
        with ThreadPoolExecutor(8) as pool:
            heard = dict(
                zip(
                    names,
                    pool.map(
                        lambda name: converse(run, name, random.Random(f"{seed}{name}")), names
                    ),
                    strict=True,
                )
            )
        # Equal requests get their recordings in turn, so who gets which is the agent's own race.
        return sorted(said[0] for said in heard.values()), {
            name: said[1:] for name, said in heard.items()
        }

    recorded = outcome(run := runs.record(), 0)
    run.finish()
    assert len(set(recorded[0])) == 8
    upstream.stop()
    at_once = 4
    for first in range(0, scaled(12, 1000), at_once):
        replays = [runs.replay("--out", f"./out-{number}") for number in range(at_once)]
        with ThreadPoolExecutor(at_once) as pool:
            assert (
                list(pool.map(outcome, replays, range(first, first + at_once)))
                == [recorded] * at_once
            )
        for number, run in enumerate(replays):
            assert run.finish() == "playhead: replayed cassettes/run.cassette: 24 hits, 0 misses\n"
            played = sorted(
                each.head.played_seq for each in load(project / f"out-{number}.cassette").exchanges
            )
            assert played == list(range(24))


def test_a_history_too_long_to_remember_is_still_not_stored_every_turn(tmp_path, monkeypatch):
    monkeypatch.setattr("playhead_core.cassette.sharing._MOST_NEW_PARTS", 20)
    cassette, path = cassette_of(bodies := conversation(70)), tmp_path / "run.jsonl"
    save(cassette, path)
    assert path.read_text().count(bodies[0]["messages"][0]["content"]) == 4
    assert load(path) == cassette


def test_a_long_run_that_only_begins_badly_replaces_the_cassette(runs, project, upstream):
    async def failing(request, body):
        return web.Response(status=500, body=body)

    upstream.routes["/failing"] = failing
    save(cassette_of([]), project / "cassettes/run.cassette")
    run = runs.record()
    asyncio.run(make_calls(run.via_listener(f"{upstream.url}/failing"), iter(range(1000))))
    run.fetch(f"{upstream.url}/fine")
    assert "recorded 1,001 exchanges in cassettes/run.cassette\n" in run.finish()
