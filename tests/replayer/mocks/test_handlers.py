import asyncio
import os

import pytest

from playhead_core.errors import PlayheadError
from playhead_replayer import mocks
from playhead_replayer.mocks import server as calls
from tests.replayer.mocks.driving import ask, call, desk_in, example, mock_from, send, value

MOCK = "name: m\nseed: {n: 0}\ntools: [{name: count}, {name: a-b}]"
# Goes on only when the test writes to the pipe.
WAITING = """
    import os

    def tool_count(args, ctx):
        os.read(args["pipe"], 1)
        ctx.state.data["n"] += 1
"""


@pytest.fixture
def pipe():
    ends = os.pipe()
    yield ends
    os.close(ends[1])
    os.close(ends[0])


def test_the_manuals_handler_answers_in_place_of_the_rules(tmp_path):
    folder = desk_in(tmp_path)
    (folder / "handler.py").write_text(example("python"))
    desk = mocks.load(folder)
    assert len(value(desk, "refund", id="T-9", amount=60)["refund_id"]) == 32
    assert call(desk, "refund", id="T-9", amount=60)["result"]["isError"]
    assert desk.snapshot().after["refunds"] == [{"ticket": "T-9", "amount": 60}]
    assert desk.snapshot().calls[1]["error"] == "over the daily limit"
    assert sorted(each.name for each in folder.iterdir()) == ["handler.py", "mock.yaml"]


def test_what_a_handler_gets_and_gives(tmp_path, capsys):
    handler = """
        from __future__ import annotations
        import dataclasses, datetime, sys

        print("loading")
        seen = []

        @dataclasses.dataclass
        class Unused:
            n: int

        def tool_count(args, ctx):
            sys.stdout.write("counting\\n")
            ctx.state.mutate(lambda data: data.update(n=args.pop("n")))

        async def tool_other(args, ctx):
            seen.append(1)
            return [ctx.server, ctx.tool, ctx.now[:4], datetime.date(2020, 1, 2), len(seen)]

        HANDLERS = {"a-b": tool_other}
    """
    server = mock_from(tmp_path, MOCK, handler_py=handler)
    assert value(server, "count", n=4) == {"ok": True}
    print("ours")
    assert capsys.readouterr() == ("ours\n", "loading\ncounting\n")
    assert server.snapshot().after == {"n": 4}
    assert server.snapshot().calls[0]["arguments"] == {"n": 4}
    for each in (server, mocks.load(tmp_path)):
        assert value(each, "a-b") == ["m", "a-b", "2026", "2020-01-02", 1]


@pytest.mark.parametrize(
    ("crash", "fault"),
    [
        ("args['gone']", "handler.py, line 3: KeyError: 'gone'"),
        ("raise SystemExit(1)", "handler.py, line 3: SystemExit: 1"),
        ("ctx.state.data['n'] = ctx.state.data", "Circular reference"),
    ],
)
def test_a_crash_is_logged_and_changes_nothing(tmp_path, crash, fault):
    handler = f"def tool_count(args, ctx):\n    ctx.state.data['n'] = 1\n    {crash}\n"
    server = mock_from(tmp_path, MOCK, handler_py=handler)
    assert call(server, "count")["error"]["code"] == -32603
    assert fault in server.errors[0]
    assert fault in server.snapshot().calls[0]["error"]
    assert server.snapshot().after == {"n": 0}


@pytest.mark.parametrize(
    ("handler", "problem"),
    [
        ("x = 1\ndef (", "handler.py, line 2: SyntaxError"),
        ("x = 1\nimport no_such_module", "handler.py, line 2: ModuleNotFoundError"),
        ("HANDLERS = [print]", "HANDLERS must map"),
        ("def tool_cuont(args, ctx): ...", "did you mean count?"),
    ],
)
def test_a_broken_handler_is_reported_at_load(tmp_path, handler, problem):
    with pytest.raises(PlayheadError) as raised:
        mock_from(tmp_path, MOCK, handler_py=handler)
    assert problem in str(raised.value)


def test_a_slow_call_blocks_no_ping_and_outlives_its_client(tmp_path, pipe):
    server = mock_from(tmp_path, MOCK, handler_py=WAITING)

    async def scene():
        slow = asyncio.create_task(ask(server, "count", pipe=pipe[0]))
        await asyncio.sleep(0.01)
        assert (await send(server, {"jsonrpc": "2.0", "id": 2, "method": "ping"})).json["id"] == 2
        slow.cancel()
        assert server.snapshot().calls[0]["error"] == "the call has not finished"
        os.write(pipe[1], b"go")
        await ask(server, "count", pipe=pipe[0])

    asyncio.run(scene())
    assert server.snapshot().after == {"n": 2}
    assert [each["error"] for each in server.snapshot().calls] == [None, None]


def test_a_stuck_handler_is_given_up(tmp_path, pipe, monkeypatch):
    server = mock_from(tmp_path, MOCK, handler_py=WAITING)
    with monkeypatch.context() as patch:
        patch.setattr(calls, "MAX_SECONDS", 0.01)
        assert "longer than the limit" in call(server, "count", pipe=pipe[0])["error"]["message"]
    assert value(server, "a-b")["ok"]
    assert server.snapshot().after == {"n": 0}
