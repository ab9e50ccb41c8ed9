"""Hooks in a test's own process, where each block is a new run, and in a child's."""

import asyncio
import dataclasses
import functools
import os
import random
import re
import smtplib
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import httpx
import pytest

import playhead
from playhead import MismatchError, use_cassette
from playhead.client.tools.calls import Call
from playhead.client.tools.steering import steers_if_called
from playhead_core.cassette import load
from playhead_core.protocols import own_tools
from playhead_core.secrets import PLACEHOLDER
from tests.support.agent_programs.kit import ask, chat
from tests.support.project import stored_bytes

ran = []


@pytest.fixture(autouse=True)
def _model(here, upstream):
    os.environ.update(upstream.env)
    ran.clear()


def twice(agent, **options):
    """Record and replay, and return both results. `ran` then holds only the replay's calls."""
    with use_cassette("run", mode="all", tools=True, **options):
        first = agent()
    ran.clear()
    with use_cassette("run", mode="none"):
        return first, agent()


@playhead.tool
async def wait(seconds):
    ran.append("wait")
    await asyncio.sleep(seconds)
    return random.random()


@playhead.tool
def echo(value):
    ran.append("echo")
    return value


def test_parallel_calls_get_their_own_results_and_a_cancelled_one_is_cancelled_again():
    async def gather():
        results = await asyncio.gather(*(wait(n / 1000) for n in range(20)))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(wait(60), 0.5)
        return results

    def agent():
        with ThreadPoolExecutor(4) as pool:
            return asyncio.run(gather()), list(pool.map(echo, range(20)))

    first, second = twice(agent)
    assert (second, ran) == (first, [])
    assert playhead.load("run").tool_calls[20].outcome == "unanswered"
    assert (echo(1), ran) == (1, ["echo"])


def test_equal_calls_are_told_apart_by_the_models_ids_in_any_order():
    ids = ["a", "b", "c"]

    def agent():
        ids.reverse()
        return {it: Call("decorator", "echo", {}, it).run(random.random) for it in ids}

    first, second = twice(agent)
    assert first == second
    ids[:] = ["x", "y", "z"]
    with use_cassette("run", mode="none"):
        assert list(agent().values()) == list(first.values())


def test_only_the_calls_that_a_tool_makes_are_excused(upstream):
    @playhead.tool
    async def research():
        await wait(0)
        async with httpx.AsyncClient() as client:
            body = {"model": "m", "messages": [{"role": "user", "content": "inner"}]}
            await client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
        with ThreadPoolExecutor() as pool:
            pool.submit(ask, "in a thread").result()
        await beside.wait()

    async def other():
        await asyncio.sleep(0.05)
        ask("beside")
        beside.set()

    async def both():
        await asyncio.gather(research(), other())

    beside = asyncio.Event()
    twice(lambda: asyncio.run(both()))
    assert not re.search("playhead-(within|hooks)", str(upstream.requests).lower())
    with pytest.raises(MismatchError, match="1 unplayed"), use_cassette("run", mode="none"):
        asyncio.run(research())


@pytest.mark.parametrize("passed", [[], ["127.0.0.1"]])
def test_requests_are_marked_only_where_the_run_removes_the_mark(upstream, passed):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    body = {"model": "m", "messages": [{"role": "user", "content": "inner"}]}
    seen = []

    @playhead.tool
    async def research():
        ask("by urllib")
        await asyncio.to_thread(httpx.post, url, json=body)
        async with aiohttp.request("POST", url, json=body) as response:
            await response.read()
        app = httpx.MockTransport(lambda it: seen.append(it.headers) or httpx.Response(200))
        httpx.Client(transport=app).get("http://app.invalid")

    with use_cassette("run", mode="all", tools=True, pass_=passed):
        asyncio.run(research())
    assert len(upstream.requests) == 3
    assert not re.search("playhead-(within|hooks)", str([upstream.requests, seen]).lower())
    owners = own_tools.owners(load(Path("cassettes/run.cassette")).exchanges)
    assert len(owners) == (0 if passed else 3)


@pytest.mark.parametrize(("options", "runs"), [({}, ["echo"] * 2), ({"record_tool": ["go*"]}, [])])
def test_tools_that_steer_are_left_to_run_unless_they_are_named(options, runs):
    def agent():
        early = Call("decorator", "go_early", {}, steers="it hands over")
        late = Call("decorator", "go_late", {}, steers_after=lambda it: it and "it gave a command")
        return [call.run(lambda: ran.append("echo") or "go") for call in (early, late)]

    assert (twice(agent, **options), ran) == ((["go"] * 2, ["go"] * 2), runs)


def test_a_block_fails_before_a_tool_whose_hook_never_announced_it():
    def agent():
        if not ask("call send {}"):
            Call("unheard", "send", {}).run(lambda: ran.append("send"))

    with pytest.raises(playhead.PlayheadError, match="stopped before the model asked for send"):
        twice(agent)
    assert ran == []


def test_a_recording_warns_of_a_tool_that_is_marked_too_late(capfd):
    with use_cassette("run", mode="all", tools=True):
        ask("call late {}")
        playhead.tool(name="late")(lambda: 1)()
        echo(1)
    assert "A replay will stop before late, whose" in capfd.readouterr().err


def test_a_tool_with_no_hook_is_named_however_late_in_the_run(capfd):
    def agent():
        for number in range(100):
            echo(number)
        messages = [{"role": "user", "content": "call send {}"}]
        reply = chat(messages)
        result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "Sent"}
        chat([*messages, reply, result])

    twice(agent)
    assert capfd.readouterr().err.count("send (no hook took its calls)") == 2


def test_results_are_scrubbed_and_rebound():
    key = os.environ["OPENAI_API_KEY"] = "sk-made-up-0123456789abcdef"

    @playhead.tool
    def start(session_id):
        return (f"started {session_id}", key)

    def agent():
        return start(session := str(uuid.uuid4())), session

    first, (second, session) = twice(agent)
    assert first[0][1] == key
    assert second[0] == f"started {session}"
    assert PLACEHOLDER.fullmatch(second[1])
    assert key.encode() not in stored_bytes(Path("cassettes/run.cassette"))


@dataclasses.dataclass
class Context:
    notes: dict
    mailer: object


class Mailer:
    def __init__(self):
        self.sent = 0

    def send(self):
        self.sent += 1


class Session:
    def __init__(self):
        self.user = None

    @functools.cached_property
    def database(self):
        return object()


def test_a_tool_is_left_to_run_if_it_writes_its_frameworks_state_and_not_if_it_uses_a_client():
    class Store:
        def put(self):
            pass

    steers_if_called(Store, "put", "it writes to the store")

    def agent():
        context, session, smtp = Context({"a": [1]}, Mailer()), Session(), smtplib.SMTP()
        tools = {
            "reads": lambda: len(context.notes),
            "appends": lambda: context.notes["a"].append(2),
            "assigns": lambda: setattr(session, "user", "Ada"),
            "opens": lambda: session.database and None,
            "mails": context.mailer.send,
            "connects": lambda: setattr(smtp, "ehlo_resp", b"hello"),
            "swaps": lambda: setattr(context, "mailer", Mailer()),
            "stores": Store().put,
            "outer": lambda: Call("decorator", "inner", {}).run(Store().put),
        }
        for name, work in tools.items():
            call = Call("decorator", name, {}, state=(context, session, smtp))
            call.run(lambda: (ran.append(name), work()))  # noqa: B023

    twice(agent)
    assert ran == ["appends", "assigns", "swaps", "stores", "outer"]


def test_a_write_that_may_be_a_clients_bookkeeping_is_reported_with_its_remedy(capfd):
    context = Context({}, Mailer())
    with use_cassette("run", mode="all", tools=True):
        Call("decorator", "mails", {}, state=(context,)).run(context.mailer.send)
    assert (
        "A replay of mails will lose a change to the run's state (sent)" in capfd.readouterr().err
    )


def test_a_parallel_tools_write_is_not_blamed_on_its_neighbour():
    async def agent():
        context, written = Context({}, None), asyncio.Event()

        async def mails():
            ran.append("mails")
            await written.wait()
            return context.mailer

        async def notes():
            ran.append("notes")
            await asyncio.sleep(0.05)
            context.notes["a"] = 1
            written.set()

        tools = mails, notes
        calls = [Call("decorator", it.__name__, {}, returns=it, state=(context,)) for it in tools]
        await asyncio.gather(*(call.arun(call.returns) for call in calls))
        return context.notes

    assert (twice(lambda: asyncio.run(agent())), ran) == (({"a": 1}, {"a": 1}), ["notes"])


def test_calls_from_a_tools_threads_are_its_own_and_not_later_ones_from_its_pool():
    def research():
        thread = threading.Thread(target=ask, args=["in a thread"])
        thread.start()
        thread.join()
        pool.submit(ask, "in a pool").result()

    with use_cassette("run", mode="all", tools=True), ThreadPoolExecutor(1) as pool:
        Call("decorator", "research", {}).run(research)
        pool.submit(ask, "afterwards").result()
    assert own_tools.owners(load(Path("cassettes/run.cassette")).exchanges) == {1: 0, 2: 0}
