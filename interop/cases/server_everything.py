"""MCP's reference server, whose every message must be the same direct, recorded and replayed."""

import re
from contextlib import nullcontext
from functools import partial

from interop.case import Case
from interop.stage import PROGRAMS, Stage, check_same

PORT = 3001
CLIENT = ["node", "everything_client.mjs"]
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


def through_wrapper(stage: Stage) -> str:
    wrapped = [*CLIENT, "stdio", "playhead", "wrap", "everything", "--", SERVER]
    return _compare(stage, [*CLIENT, "stdio", SERVER], wrapped)


def through_shim(stage: Stage) -> str:
    unchanged = [*CLIENT, "stdio", SERVER]
    return _compare(stage, unchanged, unchanged, flags=("--stdio", f"everything={SERVER}"))


def over_http(stage: Stage, transport: str, by_base_url: bool = False) -> str:
    mode, path = {"http": ("streamableHttp", "/mcp"), "sse": ("sse", "/sse")}[transport]
    place = f"127.0.0.1:{PORT}{path}"
    direct = [*CLIENT, transport, f"http://{place}"]
    via_listener = ["sh", "-c", f'exec {" ".join(CLIENT)} {transport} "$PLAYHEAD_URL/http/{place}"']
    server = partial(stage.serving, [SERVER, mode], PORT)
    return _compare(stage, direct, via_listener if by_base_url else direct, server)


def _compare(
    stage: Stage, alone: list[str], command: list[str], server=nullcontext, flags=()
) -> str:
    stage.copy_in(PROGRAMS / CLIENT[1])
    stage.link_node_modules()
    with server():
        direct = stage.recording.run(*alone[1:], program=alone[0]).stdout
    with server():
        recorded = stage.recording.record(command, *flags).stdout
    assert not (missing := [text for text in EVIDENCE if text not in recorded]), missing
    check_same(
        *(_OF_ONE_SESSION.sub("…", each) for each in (direct, recorded)), ("direct", "recorded")
    )
    check_same(recorded, stage.replay(command).stdout)
    # A replay must hear the client's answer to the server's own request, and check it.
    changed = stage.replaying.replay(command, env={"SAMPLING_MODEL": "another"}, code=1)
    assert stage.replaying.summary["misses"], changed.stderr
    assert "Sampled: Resource trigger-sampling" not in changed.stdout, "the old answer was served"
    outcomes = dict(stage.recording.sql("select tool, outcome from tool_calls", stage.cassette))
    expected = {
        "echo": "ok",
        "no-such-tool": "error",
        "trigger-sampling-request": "ok",
        "simulate-research-query": "ok",
    }
    assert expected.items() <= outcomes.items(), outcomes
    return "the same payloads direct, recorded and replayed"


def _case(transport: str, listener: str, run) -> Case:
    name, package = "server-everything", "@modelcontextprotocol/server-everything"
    return Case(name, f"{name}, {transport}", package, [name], listener, run)


CASES = [
    _case("stdio", "stdio wrapper", through_wrapper),
    _case("stdio", "stdio shim", through_shim),
    _case("streamable HTTP", "proxy", partial(over_http, transport="http")),
    _case("streamable HTTP", "base URL", partial(over_http, transport="http", by_base_url=True)),
    _case("HTTP+SSE", "proxy", partial(over_http, transport="sse")),
    _case("HTTP+SSE", "base URL", partial(over_http, transport="sse", by_base_url=True)),
]
