"""A block's children are covered, whatever environment they are given."""

import asyncio
import os
import subprocess
import sys
from unittest import mock

import pytest
from mcp import Client, StdioServerParameters

from playhead import MismatchError, use_cassette

ASKS = """
import json, sys, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": sys.argv[2]}]})
urllib.request.urlopen(sys.argv[1] + "/v1/chat/completions", body.encode())
"""


def by_asyncio(command):
    async def start():
        await (await asyncio.create_subprocess_exec(*command, env={"NO_PROXY": "*"})).wait()

    asyncio.run(start())


def by_mcp_client(command):
    async def start():
        async with Client(StdioServerParameters(command=command[0], args=command[1:])):
            pass

    # The child is no server, and ends once it has made its call.
    with pytest.raises(ExceptionGroup):
        asyncio.run(start())


def by_cleared_environ(command):
    with mock.patch.dict(os.environ, clear=True):
        subprocess.run(command)


STARTS = {
    "run": lambda command: subprocess.run(command, env={}),
    "bytes": lambda command: subprocess.run(command, env={b"http_proxy": b"", b"no_proxy": b"*"}),
    "posix_spawn": lambda command: os.waitpid(os.posix_spawn(command[0], command, {}), 0),
    "exec": lambda command: os.spawnvpe(os.P_WAIT, command[0], command, {}),
    "asyncio": by_asyncio,
    "mcp": by_mcp_client,
    "cleared": by_cleared_environ,
}


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_a_child_with_its_own_environment_is_recorded_and_never_live(here, upstream, start):
    command = [sys.executable, "-c", ASKS, upstream.url]
    with use_cassette("run", mode="all"):
        start([*command, "one"])
    recorded = len(upstream.requests)
    with use_cassette("run"):
        start([*command, "one"])
    with pytest.raises(MismatchError), use_cassette("run"):
        start([*command, "two"])
    assert len(upstream.requests) == recorded > 0


def test_a_child_keeps_its_own_variables_and_gets_no_key(here, upstream):
    os.environ |= upstream.env | {"OPENAI_API_KEY": "sk-made-up-0123456789abcdef"}
    own = {"PYTHONPATH": "/my lib", "OPENAI_BASE_URL": os.environ["OPENAI_BASE_URL"]}
    given = dict(own)
    shows = "import os; print(sys.path[1], *sorted(k for k in os.environ if '_API_' in k or 'BASE' in k))"
    command = [sys.executable, "-c", f"{ASKS}{shows}\nprint(os.environ['OPENAI_BASE_URL'])"]
    for mode in ("all", "none"):
        with use_cassette("run", mode=mode):
            shown = subprocess.check_output([*command, upstream.url, "one"], env=given, text=True)
            assert shown == f"/my lib OPENAI_BASE_URL\n{os.environ['OPENAI_BASE_URL']}\n"
    assert given == own
