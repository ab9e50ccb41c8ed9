"""MCP's reference server, whose every message must be the same direct, recorded and replayed."""

import re
from contextlib import nullcontext
from functools import partial

from interop.case import Case
from interop.stage import PROGRAMS, Stage, check_same

PORT = 3001
SERVER = "mcp-server-everything"
# Each must be among what the client printed, so that three empty runs do not agree.
EVIDENCE = [
    "Current MCP Roots (2 total)",
    "Sampled: Resource trigger-sampling-request context: Name a teapot",
    "Name: Ada",
    '"values":["Engineering"]',
    '"progress":3,"total":3',
    '"mimeType":"application/gzip"',
    "What's weather in Leeds?",
    "notifications/message [",
    "notifications/resources/updated [",
    "notifications/tasks/status [",
    '"status":"input_required"',
    "Research Report: python (snake)",
    "enough",
]
# What the server makes up anew in each session: ids, times, and how often its task was polled.
_OF_ONE_SESSION = re.compile(
    r"[\da-f]{8}-[\da-f-]{27}|\b[\da-f]{32}\b|[\d-]{10}T[\d:.]+Z|\d+:\d\d:\d\d\s[AP]M|^polls .*",
    re.MULTILINE,
)


def over_stdio(stage: Stage) -> str:
    wrapped = ["playhead", "wrap", "everything", "--", SERVER]
    return _compare(stage, ["stdio", SERVER], ["stdio", *wrapped], nullcontext)


def over_http(stage: Stage, client: str, mode: str, path: str) -> str:
    arguments = [client, f"http://127.0.0.1:{PORT}{path}"]
    return _compare(stage, arguments, arguments, lambda: stage.serving([SERVER, mode], PORT))


def _compare(stage: Stage, direct_arguments: list[str], arguments: list[str], server) -> str:
    stage.copy_in(PROGRAMS / "everything_client.mjs")
    stage.link_node_modules()
    command = ["node", "everything_client.mjs", *arguments]
    with server():
        direct = stage.recording.run(command[1], *direct_arguments, program="node").stdout
    with server():
        recorded = stage.recording.record(command).stdout
    assert not (missing := [text for text in EVIDENCE if text not in recorded]), missing
    check_same(
        *(_OF_ONE_SESSION.sub("…", each) for each in (direct, recorded)), ("direct", "recorded")
    )
    check_same(recorded, stage.replay(command).stdout)
    outcomes = dict(stage.recording.sql("select tool, outcome from tool_calls", stage.cassette))
    expected = {
        "echo": "ok",
        "no-such-tool": "error",
        "trigger-sampling-request": "ok",
        "simulate-research-query": "ok",
    }
    assert expected.items() <= outcomes.items(), outcomes
    return "the same payloads direct, recorded and replayed"


def _case(transport: str, door: str, run) -> Case:
    name, package = "server-everything", "@modelcontextprotocol/server-everything"
    return Case(name, f"{name}, {transport}", package, [name], door, run)


CASES = [
    _case("stdio", "stdio", over_stdio),
    _case(
        "streamable HTTP",
        "proxy",
        partial(over_http, client="http", mode="streamableHttp", path="/mcp"),
    ),
    _case("HTTP+SSE", "proxy", partial(over_http, client="sse", mode="sse", path="/sse")),
]
