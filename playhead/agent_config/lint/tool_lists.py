"""Tools as front matter and matchers name them."""

import re
from collections.abc import Collection, Sequence

from playhead.agent_config.agent_file import AgentFile, Steps
from playhead.agent_config.hooks.tool_names import BUILT_IN, covers, parse_rule
from playhead.agent_config.lint.keys import slip_for
from playhead_core.words import did_you_mean, shorten

_ENTRY = re.compile(r"(?:[^\s,(]|\((?:[^()]|\([^()]*\))*+\)|\()+")
# Servers that Claude Code, an account or a plug-in brings.
_BROUGHT = re.compile(r"plugin_.*|claude[_-].*|ide|computer-use|workspace|.*\*.*")


def split_tools(text: str) -> list[str]:
    """At commas and spaces outside brackets."""
    return _ENTRY.findall(text)


def tools_at(file: AgentFile, key: str) -> list[tuple[Steps, str]]:
    """The entries of a list, or of a string of them."""
    if isinstance(value := file.at((key,)), str):
        # A list that is not YAML as it stands has been read as text.
        text = value[1:-1] if value[:1] + value[-1:] == "[]" else value
        return [((key,), entry.strip("'\"")) for entry in split_tools(text)]
    items = file.texts((key,), list)
    return [((key, at), entry) for at, item in items.items() for entry in split_tools(item)]


def check_tool(file: AgentFile, steps: Steps, entry: str, servers: Collection[str]) -> None:
    tool = entry.partition("(")[0]
    if entry.count("(") > entry.count(")"):
        file.report(steps, "invalid-value", f"{shorten(entry, 60)} lacks a closing bracket")
    elif tool.startswith("mcp__"):
        rest = tool.removeprefix("mcp__")
        server = rest.partition("__")[0]
        if not (
            _BROUGHT.fullmatch(server)
            or any(f"{rest}__".startswith(f"{each}__") for each in servers)
        ):
            message = f".mcp.json declares no server {server}{did_you_mean(server, servers)}"
            file.report(steps, "undeclared-server", message)
    elif tool in BUILT_IN or "*" in tool:
        return
    elif meant := slip_for(tool, BUILT_IN):
        file.report(steps, "misspelt-tool", f"there is no tool {tool}; did you mean {meant}?")
    else:
        file.report(steps, "unknown-tool", f"{shorten(tool, 60)} is not a tool of Claude Code's")


def is_within(entry: str, allowed: Sequence[str]) -> bool:
    """`Bash` takes in `Bash(git *)`, and not the other way round."""
    tool, scope = parse_rule(entry) or (entry, None)
    rules = filter(None, map(parse_rule, allowed))
    # `mcp__shop` and `mcp__shop__*` are the same.
    tool += "__*" if tool.startswith("mcp__") and tool.count("__") == 1 else ""
    return any(covers(named, tool) and limit in (None, "*", scope) for named, limit in rules)
