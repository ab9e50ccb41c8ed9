"""All that goes to a local model API's port is recorded, and a local app's traffic is not."""

import asyncio

import pytest
from aiohttp import web

from playhead_recorder.held import MOST_HELD_BYTES
from tests.support.upstream import Upstream, stream

# Asks for each URL among its arguments.
AGENT = """
    for url in sys.argv[1:]:
        body = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
        print(fetch(url, body if "chat" in url else {"prompt": "a cat"})[:200])
"""
CHAT, IMAGE = "/v1/chat/completions", "/v1/images/generations"


def paths(project):
    return ["/" + each.request.url.split("/", 3)[3] for each in project.cassette().exchanges]


@pytest.mark.parametrize("order", [(CHAT, IMAGE), (IMAGE, "/health", CHAT)])
def test_other_paths_are_recorded_whichever_came_first(project, upstream, order):
    agent = [*project.agent(AGENT), *(upstream.url + path for path in order)]
    with Upstream() as app:
        recorded = project.record([*agent, f"{app.url}/page"])
        assert f"Passed on, not recorded: {app.host} (1)\n" in recorded.stderr
        assert paths(project) == [*order]
        assert project.replay(agent).stdout in recorded.stdout
        # Under its other name too, a path that was not recorded is a miss.
        other = f"http://localhost:{upstream.port}/v1/audio/speech"
        missed = project.replay([*agent[:2], other, *agent[2:], f"{app.url}/page"], code=1)
        assert "1 miss" in missed.stderr
        assert len(app.requests) == 2
    assert len(upstream.requests) == len(order)


def test_a_gateway_that_has_moved_to_another_port(project, upstream):
    agent = project.agent(AGENT)
    project.record([*agent, upstream.url + IMAGE, upstream.url + CHAT])
    with Upstream() as moved:
        project.replay([*agent, moved.url + IMAGE, moved.url + CHAT])
        assert not moved.requests
        urls = [moved.url + path for path in ("/new", IMAGE, CHAT)]
        assert "earlier requests to it went live" in project.replay([*agent, *urls], code=1).stderr


def test_a_stream_that_is_under_way_at_the_first_model_call(project, upstream):
    asked = asyncio.Event()
    upstream.routes["/events"] = lambda request, _: stream(
        request, [b"data: 1\n\n", asked.wait(), b"data: 2\n\n"]
    )

    async def release(request, body):
        asked.set()
        return web.Response()

    upstream.routes[CHAT] = release
    agent = project.agent(f"""
        events = opened("{upstream.url}/events")
        print(events.readline())
        opened("{upstream.url}{CHAT}", {{"model": "m", "messages": []}})
        print(events.read())
    """)
    recorded = project.record(agent)
    assert project.cassette().exchanges[0].reply == b"data: 1\n\ndata: 2\n\n"
    upstream.stop()
    assert project.replay(agent).stdout == recorded.stdout


def test_too_much_before_the_first_model_call_fails_with_the_remedy(project, upstream):
    upstream.routes["/big"] = lambda request, _: stream(request, [b"x" * MOST_HELD_BYTES])
    agent = [*project.agent(AGENT), upstream.url + "/big", upstream.url + CHAT]
    assert f"--capture {upstream.host}" in project.record(agent, code=2).stderr
    project.record(agent, "--capture", upstream.host)
    assert paths(project) == ["/big", CHAT]


def test_a_path_that_the_user_passes_stays_passed(project, upstream):
    agent = [*project.agent(AGENT), upstream.url + "/health", upstream.url + CHAT]
    project.record(agent, "--pass", f"{upstream.host}/health")
    assert paths(project) == [CHAT]
    project.replay(agent)
    assert upstream.requests[-1][0].path == "/health"
