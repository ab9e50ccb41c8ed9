"""Whole runs whose agent is a function of the test, so that real SDKs are imported only once."""

import asyncio
import json
import os
from contextlib import AsyncExitStack, chdir, closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from mcp import Client

from playhead.console import as_flags
from playhead.engine.overrides import Overrides
from playhead.engine.record import RecordSession
from playhead.engine.replay import ReplaySession
from playhead.project.settings import Settings
from playhead_analysis.calls.tool_calls import tool_calls
from playhead_core.cassette import load
from playhead_core.diagnostics import render
from playhead_recorder.endpoint import ListenOptions, ProxyEndpoint
from playhead_recorder.listeners.dispatch import open_listeners
from playhead_replayer import mocks
from playhead_replayer.faults import Fault
from playhead_replayer.live_plan import LivePlan
from playhead_replayer.scripted.script import Script
from tests.support.upstream import InThread

TILL = """
name: till
seed: {paid: []}
tools: [{name: pay}, {name: payments}]
responses:
  pay:
    mutate: [{append: {path: paid, value: "{{ args.amount }}"}}]
    result: paid in full
  payments: {result: "{{ state.paid }}"}
"""


class _Listeners(InThread):
    def __init__(self, listeners):
        self._listeners, self._stack = listeners, AsyncExitStack()

    async def open(self):
        await self._stack.enter_async_context(self._listeners)

    async def close(self):
        await self._stack.aclose()


def _call_in(session, agent):
    environ = dict(os.environ)
    with closing(ProxyEndpoint(environ, ListenOptions())) as endpoint:
        variables = session.variables_for(endpoint, environ)
        listeners = _Listeners(open_listeners(endpoint, session.start(), environ, variables))
        # Loading the run's authorities would take most of each client's time.
        plain = {name: value for name, value in variables.items() if _is_plain(name)}
        with listeners, mock.patch.dict(os.environ, plain):
            return agent()


def _is_plain(variable):
    return not (variable.upper().endswith("_PROXY") or "SSL" in variable or "_CA_" in variable)


class Runs:
    def __init__(self, project):
        self.project = project
        self.path = project / "run.cassette"

    def record(self, agent, **options):
        return self._run(partial(RecordSession, self.path), agent, **options)

    def replay(self, agent, live=(), **options):
        """With no cassette, if none has been recorded."""
        path, plan = self.path if self.path.exists() else None, LivePlan.parse(live, None, False)
        return self._run(partial(ReplaySession, path, plan=plan), agent, **options)

    def _run(
        self, new, agent, *, turns=(), faults=(), mock_file=None, env=None, code=0, **settings
    ):
        environ = self.project.environ | (env or {})
        with chdir(self.project.folder), mock.patch.dict(os.environ, environ, clear=True):
            if mock_file:
                Path("mock.yaml").write_text(mock_file)
            overrides = Overrides(
                [mocks.load(Path("mock.yaml"))] if mock_file else [],
                Script(turns=turns) if turns else None,
                [Fault(**each) for each in faults],
            )
            with new(None, Settings(via="base-url", **settings), overrides=overrides) as session:
                returned = _call_in(session, agent)
                result = session.finish(0)
            summary, said = result.summary, render([*result.diagnostics, *result.closing], as_flags)
            cassette = load(Path(summary.cassette))
        assert summary.exit_code == code, said
        return SimpleNamespace(
            returned=returned,
            said=said,
            summary=summary,
            cassette=cassette,
            sources=[each.head.source for each in cassette.exchanges if each.channel == "model"],
            tool_calls=tool_calls(cassette),
        )


def via_listener(url):
    return f"{os.environ['PLAYHEAD_URL']}/{url.replace('://', '/')}"


def calling(server, *calls, era="auto", **options):
    """An agent on the MCP SDK. It returns each result's text, or the error that the SDK raised."""

    async def one(client, tool, arguments=None, seconds=None):
        try:
            result = await client.call_tool(tool, arguments or {}, read_timeout_seconds=seconds)
        except Exception as error:
            return f"raised: {error}"
        return "error: " * result.is_error + "".join(block.text for block in result.content)

    async def agent():
        async with Client(server(), mode=era, **options) as client:
            return [await one(client, *call) for call in calls]

    return lambda: asyncio.run(agent())


def till():
    return os.environ["PLAYHEAD_MCP_TILL_URL"]


def compact(texts):
    return [json.dumps(json.loads(text)) if text[:1] == "[" else text for text in texts]
