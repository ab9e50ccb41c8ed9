"""A tool's outcome where no flag marks a failure."""

import json
from pathlib import Path

import pytest

import playhead
from playhead_analysis.calls.tool_calls import tool_calls
from playhead_core.exchange import Request
from tests.analysis.traffic import MESSAGES_URL, Agent, exchange

FAILURES = [
    "Error: order not found",
    "error: no such order",
    "ERROR: no such order",
    "ValueError: bad id",
    "Error fetching https://shop.test: 404",
    "Error 404: gone",
    "Failed to connect",
    "An error occurred while running the tool. Please try again. Error: boom",
    "Tool 'lookup' timed out after 2 seconds.",
    "Error: KeyError('x')\n Please fix your mistakes.",
    "Error invoking tool 'lookup' with kwargs {} with error:\n id: required",
    "Use a number\n\nFix the errors and try again.",
    "\nI encountered an error while trying to use the tool. This was the error: boom.",
    "Invalid input for tool lookup: Type validation failed",
    'Traceback (most recent call last):\n  File "a.py"\nKeyError: 1',
    "404 Client Error: Not Found for url",
    '{"error":"no such order"}',
    '{"error": {"code": 404}}',
    "{'error': 'no such order', 'id': None}",
    '{"success": false, "order": 7}',
    '{"status": "error", "order": 7}',
    '{"status": "failed", "reason": "x"}',
    '{"statusCode": 503, "body": "x"}',
    '{"errors": [{"message": "x"}], "data": null}',
    '{"result": "Error: no such order"}',
    '{"type": "text", "text": "{\\"ok\\": false}"}',
]
SUCCESSES = [
    "",
    "Error handling in Python uses try.",
    "Error rate: 0.1%",
    "Failed payments: 3",
    "Found 3 errors in the log:\nError: disk full",
    "No errors found",
    "2 failed payments this week",
    "3 errors found in app.py",
    "ERROR 10:00:01 disk full\nINFO 10:00:02 retrying",
    "[ERROR] disk full\n[WARN] slow\n[INFO] done",
    "def f():\n    raise ValueError('Error: x')",
    '{"job": 7, "exit_code": 1}',
    '{"return_code": 200, "data": []}',
    '{"error": null, "total": 2}',
    '{"errors": [], "data": 1}',
    '{"service": "web", "errors": 12}',
    '{"error": 0.02, "estimate": 4}',
    '{"payment": 7, "status": "failed"}',
    '{"ticket": 7, "title": "Error: cannot log in", "message": "Error: 500"}',
    '[{"error": "disk full"}, {"error": "disk full"}]',
]


def outcome(result, tool="lookup", arguments=None):
    agent = Agent().model(("c", tool, arguments or {})).report("c", result).model(text="Done.")
    (call,) = tool_calls(agent.cassette)
    return call.outcome, call.outcome_basis


def test_known_shapes_are_errors_and_data_about_errors_is_not():
    expected = dict.fromkeys(FAILURES, ("error", "shape"))
    expected |= dict.fromkeys(SUCCESSES, ("ok", "assumed"))
    assert {result: outcome(result) for result in expected} == expected


@pytest.mark.parametrize(
    ("command", "result", "expected"),
    [
        ("make", "Exit code: 2\nWall time: 1 seconds\nOutput:\n", ("error", "exit_code")),
        ("grep -r E .", "Process exited with code 0\nOutput:\nError: x", ("ok", "exit_code")),
        ("make", '{"output": "", "metadata": {"exit_code": 1}}', ("error", "exit_code")),
        ("pytest", "collected 3\n\n1 failed, 2 passed in 0.1s", ("error", "shape")),
        ("cat a.py", "cat: a.py: No such file or directory", ("error", "shape")),
        ("cat a.md", "Usage\n\nError: means this\n\nMore\n", ("ok", "assumed")),
    ],
)
def test_a_commands_exit_code_decides_before_its_output(command, result, expected):
    assert outcome(result, "shell", {"command": command}) == expected


def test_an_exit_code_beside_output_decides_for_any_tool():
    assert outcome('{"stdout": "", "exit_code": 1}', "run_python") == ("error", "exit_code")


def test_a_file_that_begins_like_an_error_is_none():
    assert outcome("Error: a\nb\nc\nd\ne", "read_file")[0] == "ok"
    assert outcome("Error: no such file", "read_file")[0] == "error"


@pytest.mark.parametrize(
    ("flag", "text", "expected"),
    [
        ({"is_error": True}, "fine", ("error", "reported")),
        ({"is_error": False}, "fine", ("ok", "reported")),
        ({"is_error": False}, "Error: order not found", ("error", "shape")),
        ({"is_error": False}, "Error: a\nb\nc\nd", ("ok", "reported")),
        ({}, "fine", ("ok", "assumed")),
    ],
)
def test_a_reported_success_is_told_from_an_assumed_one(flag, text, expected):
    use = {"type": "tool_use", "id": "c", "name": "lookup", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": text} | flag
    agent = Agent()
    for messages, said in ([], [use]), ([{"role": "user", "content": [result]}], []):
        request = Request("POST", MESSAGES_URL, [], {"model": "m", "messages": messages})
        agent.add(exchange(request, {"type": "message", "content": said}))
    assert [(it.outcome, it.outcome_basis) for it in tool_calls(agent.cassette)] == [expected]


def test_results_that_smolagents_reports_as_the_user():
    agent = Agent()
    for text in "Observation:\n20", "Observation:\n20\nCall id: c\nError:\nboom\nNow let's retry:":
        agent.model((f"c{len(text)}", "lookup", {})).messages[-1] = {
            "role": "user",
            "content": text,
        }
    calls = tool_calls(agent.model(text="Done.").cassette)
    assert [(it.outcome, it.result[:6]) for it in calls] == [("ok", "20"), ("error", "Error:")]


def test_the_users_phrases_change_indexed_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent = Agent()
    for id, result in enumerate([json.dumps({"said": "Ungültig (7)"}), "20"]):
        agent.model((str(id), "lookup", {})).report(str(id), result)
    agent.model(text="Done.").save(Path("cassettes/run.cassette"))
    query = "select errors, success_rate, assumed_successes from tool_metrics"
    assert playhead.connect().sql(query).fetchall() == [(0, 1, 2)]
    Path("playhead.toml").write_text('error-phrases = ["ungültig ("]', encoding="utf-8")
    assert playhead.connect().sql(query).fetchall() == [(1, 0.5, 1)]
