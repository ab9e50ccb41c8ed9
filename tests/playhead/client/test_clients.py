"""Clients that were made before any cassette, or in an earlier one."""

import asyncio
import http.client
import json
import os
import socket
import ssl
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, closing, suppress

import aiohttp
import anthropic
import httpx2
import openai
import pytest

from playhead import MismatchError, use_cassette
from tests.support.project import stored_bytes
from tests.support.upstream import Upstream, private_ca

KEY = "made-up-key-0123456789abcdef"
PATH = "/v1/chat/completions"


def asking(prompt):
    return {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": prompt}]}


def text_of(reply):
    return (
        reply["error"]["message"] if "error" in reply else reply["choices"][0]["message"]["content"]
    )


def by_openai(url, stack, runner):
    client = stack.enter_context(openai.OpenAI(base_url=f"{url}/v1", api_key=KEY))
    return lambda prompt: "".join(
        chunk.choices[0].delta.content or ""
        for chunk in client.chat.completions.create(**asking(prompt), stream=True)
    )


def by_async_anthropic(url, stack, runner):
    client = anthropic.AsyncAnthropic(base_url=url, api_key=KEY)
    stack.callback(lambda: runner.run(client.close()))
    return lambda prompt: runner.run(client.messages.create(**asking(prompt))).content[0].text


def by_session(module, kind):
    def make(url, stack, runner):
        client = stack.enter_context(getattr(pytest.importorskip(module), kind)())
        return lambda prompt: text_of(client.post(url + PATH, json=asking(prompt)).json())

    return make


def by_aiohttp(url, stack, runner):
    async def make():
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context())
        )

    async def ask(prompt):
        async with session.post(url + PATH, json=asking(prompt)) as response:
            return text_of(await response.json())

    session = runner.run(make())
    stack.callback(lambda: runner.run(session.close()))
    return lambda prompt: runner.run(ask(prompt))


def by_urllib(url, stack, runner):
    opener = urllib.request.build_opener()

    def ask(prompt):
        with opener.open(url + PATH, json.dumps(asking(prompt)).encode()) as response:
            return text_of(json.load(response))

    return ask


def by_http_client(url, stack, runner):
    scheme, _, host = url.partition("://")
    kind = http.client.HTTPSConnection if scheme == "https" else http.client.HTTPConnection
    connection = stack.enter_context(closing(kind(host)))

    def ask(prompt):
        connection.request("POST", PATH, json.dumps(asking(prompt)))
        return text_of(json.load(connection.getresponse()))

    return ask


CLIENTS = {
    "openai": by_openai,
    "anthropic": by_async_anthropic,
    "httpx2": by_session("httpx2", "Client"),
    "httpx": by_session("httpx", "Client"),
    "requests": by_session("requests", "Session"),
    "aiohttp": by_aiohttp,
    "urllib": by_urllib,
    "http.client": by_http_client,
}


@pytest.fixture(params=CLIENTS)
def make_client(request, here):
    with asyncio.Runner() as runner, ExitStack() as stack:
        yield lambda url: CLIENTS[request.param](url, stack, runner)


@pytest.fixture(params=["http", "https"])
def model(request, here):
    tls, authority = private_ca(here / "ca", "127.0.0.1")
    os.environ |= {"SSL_CERT_FILE": authority, "REQUESTS_CA_BUNDLE": authority}
    with Upstream(tls if request.param == "https" else None) as upstream:
        yield upstream


def test_an_older_client_with_an_open_connection_is_covered_and_then_let_go(
    model, make_client, here
):
    ask = make_client(model.url)
    ask("before")
    for mode in ("all", "none", "none"):
        with use_cassette("run", mode=mode) as run:
            assert [ask("one"), ask("two")] == ["You said: one", "You said: two"]
        assert ask("after") == "You said: after"
    with pytest.raises(MismatchError), use_cassette("run"):
        ask("three")
    assert len(model.requests) == 6
    assert {request.host for request, _ in model.requests} == {model.host}
    assert not any("proxy-authorization" in request.headers for request, _ in model.requests)
    assert all(each.request.url.startswith(model.url) for each in here.cassette().exchanges)
    assert len(run.model_calls) == 2
    assert KEY.encode() not in stored_bytes(run.path)


@pytest.mark.parametrize("model", ["https"], indirect=True)
def test_a_client_made_in_one_block_works_in_the_next(model, make_client):
    with use_cassette("run", mode="all"):
        ask = make_client(model.url)
        ask("one")
    with use_cassette("run"):
        assert ask("one") == "You said: one"
    assert len(model.requests) == 1


def test_a_base_url_from_an_earlier_block_works_in_the_next_and_is_refused_between(here, upstream):
    os.environ.update(upstream.env)
    with use_cassette("run", mode="all"):
        create = openai.OpenAI(api_key=KEY).chat.completions.create
        create(**asking("one"))
    with pytest.raises(openai.BadRequestError, match="no cassette is in use"):
        create(**asking("one"))
    with use_cassette("run"):
        assert create(**asking("one")).choices[0].message.content == "You said: one"
    assert len(upstream.requests) == 1


def test_a_host_that_is_passed_whole_keeps_the_clients_own_tls(here, upstream):
    tls, authority = private_ca(here / "ca", "127.0.0.1")
    with (
        Upstream(tls) as app,
        httpx2.Client(verify=ssl.create_default_context(cafile=authority)) as client,
    ):
        for mode in ("all", "none"):
            with use_cassette("run", mode=mode, pass_=[app.host]):
                client.post(upstream.url + PATH, json=asking("one"))
                assert client.get(app.url).status_code == 200


@pytest.mark.parametrize("model", ["https"], indirect=True)
def test_a_client_of_an_earlier_block_reaches_a_host_that_is_passed(model, make_client, upstream):
    ask = None
    for name in ("first", "second"):
        with use_cassette(name, mode="all", pass_=[model.host]):
            ask = ask or make_client(model.url)
            assert ask("passed") == "You said: passed"
            by_urllib(upstream.url, None, None)("recorded")


@pytest.mark.parametrize("is_older", [False, True])
def test_a_replay_stops_a_socket_that_goes_around_it(here, upstream, is_older):
    with use_cassette("run", mode="all"), httpx2.Client() as client:
        client.post(upstream.url + PATH, json=asking("one"))

    def go_around():
        with suppress(OSError):
            if not is_older:
                connection.connect(("127.0.0.1", upstream.port))
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            connection.recv(1)

    with socket.socket() as connection:
        if is_older:
            connection.connect(("127.0.0.1", upstream.port))
        stopped = f"stopped a connection to {upstream.host} that went around the cassette"
        with pytest.raises(MismatchError, match=stopped), use_cassette("run", allow_unplayed=True):
            go_around()
    assert len(upstream.requests) == 1


def test_a_library_that_is_first_imported_inside_a_block_is_covered(here, upstream):
    code = f"""if True:
        import sys, playhead
        with playhead.use_cassette("run", mode="all") as run:
            assert not {{"aiohttp", "httpcore2", "urllib3"}} & sys.modules.keys()
            import httpx2, urllib3
            httpx2.post("{upstream.url}{PATH}", json={asking("one")}, trust_env=False)
            urllib3.request("POST", "{upstream.url}{PATH}", json={asking("two")})
        print(len(run.model_calls))
    """
    assert subprocess.check_output([sys.executable, "-c", code]) == b"2\n"


@pytest.mark.parametrize("model", ["https"], indirect=True)
def test_a_context_made_in_a_block_trusts_what_the_user_does_afterwards_too(model):
    with use_cassette("run", mode="all"):
        context = ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"])
        by_urllib(model.url, None, None)("one")
    with httpx2.Client(verify=context) as client:
        assert client.get(model.url).status_code == 200
