"""One row for a tool call, however many exchanges it took."""

import json

import pytest

from playhead_analysis.calls.tool_calls import tool_calls
from playhead_core.exchange import Request
from tests.replayer.offline import recording

URL = "https://api.example/mcp"
DONE = {"content": [{"type": "text", "text": "done"}]}


def step(method, params, result):
    request = Request(
        "POST", URL, [], {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    )
    return request, json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}).encode()


def call(result, **more):
    return step("tools/call", {"name": "build", **more}, result)


def poll(result, method="tasks/get"):
    return step(method, {"taskId": "t"}, {"taskId": "t", **result})


@pytest.mark.parametrize(
    ("steps", "outcome", "result"),
    [
        ([call({"task": {"taskId": "t"}}, task={}), poll({"status": "working"}), poll(DONE, "tasks/result")], "ok", "done"),
        ([call({"resultType": "task", "taskId": "t"}), poll({"status": "completed", "result": DONE})], "ok", "done"),
        ([call({"resultType": "task", "taskId": "t"}), poll({"status": "failed", "statusMessage": "no disk"})], "error", "no disk"),
        ([call({"resultType": "task", "taskId": "t"}), poll({"status": "working"})], "unanswered", None),
        ([call({"resultType": "input_required", "requestState": "s"}), call(DONE, requestState="s")], "ok", "done"),
    ],
)  # fmt: skip
def test_polls_and_rounds_fold_into_their_call(steps, outcome, result):
    (row,) = tool_calls(recording(*steps))
    assert (row.mcp_seq, row.outcome, row.result) == (0, outcome, result)


def test_a_call_repeated_after_a_login_is_one_and_its_server_has_the_configs_name():
    cassette = recording((call({})[0], b""), call(DONE))
    cassette.exchanges[0].head.status = 401
    cassette.header.setup.mcp_urls = {"builder": f"{URL}/"}
    assert [(row.server, row.outcome) for row in tool_calls(cassette)] == [("builder", "ok")]
