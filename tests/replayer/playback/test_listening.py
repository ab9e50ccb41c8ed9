"""An MCP listening stream stays open in replay, however it ended in the recording."""

import asyncio
import json

import pytest

from playhead_core.cassette import save
from playhead_core.exchange import Ending, Head, Request
from playhead_core.source import Call
from playhead_replayer.playback import player
from tests.replayer.offline import Heard, Replayer, recording
from tests.support.project import ROOT

URL = "https://tools.example/mcp"
LISTEN = {"jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen"}
POST, GET = Request("POST", URL, [], LISTEN), Request("GET", URL)
RESUME = Request("GET", URL, [("last-event-id", "1")])
CALL = Request("POST", URL, [], LISTEN | {"method": "tools/call"})
HANDSHAKE = Request("POST", URL, [], LISTEN | {"method": "initialize"})


def event(**message):
    return b"data: %s\n\n" % json.dumps({"jsonrpc": "2.0", **message}).encode()


ACK = event(method="notifications/subscriptions/acknowledged")
NOTIFICATION = event(method="notifications/tools/list_changed")
RESULT, ERROR = event(id=1, result={}), event(id=1, error={"code": -32601})


def test_a_server_that_is_ended_by_a_signal_replays_with_its_subscription_open(project):
    agent = project.agent(f"""
        program = "{ROOT}/interop/programs/stock_server.py"
        server = Server(command=["python", program, "--list-changed"])
        server.send({{"id": "listen", "method": "subscriptions/listen"}})
        print(server.receive()["method"], len(server.request("tools/list")["result"]["tools"]))
        print(server.call("stock_level", item="teapot"))
        server.process.terminate()
        server.process.wait()
    """)
    said = "notifications/subscriptions/acknowledged 1\nteapot: 7 in stock\n"
    assert project.record(agent).stdout == said
    cassette = project.cassette()
    assert cassette.exchanges[2].ending.how == "abandoned"
    assert project.replay(agent).stdout == said
    # As the first release stored it.
    cassette.exchanges[2].ending = Ending(9, "broken", "the server exited", overlaps=2)
    save(cassette, project / "cassettes/run.cassette")
    assert project.replay(agent).stdout == said


def listen(exchanges, how="finished", at=0, status=200):
    """What the client has once all that is ready has run, and whether its stream is still open."""
    cassette = recording(*exchanges)
    stream = cassette.exchanges[at]
    stream.head = Head(1, status, [("content-type", "text/event-stream")])
    stream.ending = Ending(2, how)

    async def hear():
        call = Call("mcp", stream.request, None)
        task = asyncio.create_task(Replayer(cassette).playback.answer(call, heard))
        for _ in range(10):
            await asyncio.sleep(0)
        return not task.done()

    heard = Heard()
    is_open = asyncio.run(hear())
    return heard.body, is_open


@pytest.mark.parametrize("how", ["finished", "broken", "abandoned"])
@pytest.mark.parametrize(
    "exchanges",
    [
        [(POST, ACK)],
        [(GET, b"")],
        [(RESUME, NOTIFICATION)],
        [(POST, ACK), (POST, ACK)],
        [(GET, NOTIFICATION), (HANDSHAKE, RESULT), (GET, NOTIFICATION)],
    ],
    ids=["listen", "silent", "reconnected", "reopened for nothing", "another session"],
)
def test_a_stream_over_http_stays_open(exchanges, how):
    assert listen(exchanges, how) == (exchanges[0][1], True)


def test_a_stream_ends_where_the_client_needs_its_end():
    assert listen([(POST, ERROR)]) == (ERROR, False)
    assert listen([(GET, b"")], status=405) == (b"", False)
    assert listen([(POST, ACK), (POST, ACK + NOTIFICATION)], "broken") == (ACK, False)
    assert listen([(CALL, b"id: 1\ndata:\n\n"), (RESUME, b"")], at=1) == (b"", False)


def test_the_result_that_closes_a_subscription_comes_late(monkeypatch):
    assert listen([(POST, ACK + RESULT)]) == (ACK, True)
    monkeypatch.setattr(player, "_GRACE_SECONDS", -1)
    assert listen([(POST, ACK + RESULT)]) == (ACK + RESULT, False)
