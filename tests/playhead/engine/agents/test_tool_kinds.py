"""A profile tells skills, delegations and MCP tools from an agent's other tools."""

import pytest

from playhead_analysis.calls.tool_calls import tool_calls
from tests.analysis.traffic import Agent


@pytest.mark.parametrize(
    ("profile", "name", "arguments", "row"),
    [
        ("claude", "Agent", {"prompt": "count"}, ("subagent", None, "Agent")),
        ("claude", "mcp__web-svc__get", {}, ("mcp", "web-svc", "get")),
        ("claude", "task", {"subagent_type": "a"}, ("function", None, "task")),
        ("codex", "spawn_agent", {"task_name": "a"}, ("subagent", None, "spawn_agent")),
        ("gemini", "activate_skill", {"name": "a"}, ("skill", None, "activate_skill")),
        ("pi", "read", {"path": "a/SKILL.md"}, ("skill", None, "read")),
        ("pi", "read", {"path": "a/README.md"}, ("function", None, "read")),
        (None, "read", {"path": "a/SKILL.md"}, ("function", None, "read")),
        (None, "task", {"subagent_type": "a"}, ("subagent", None, "task")),
        (None, "task", {"title": "a"}, ("function", None, "task")),
    ],
)
def test_kinds(profile, name, arguments, row):
    agent = Agent().model(("1", name, arguments))
    agent.header.setup.agent = profile
    assert [(call.kind, call.server, call.tool) for call in tool_calls(agent.cassette)] == [row]
