"""Tool definitions: in a file, in MCP's, OpenAI's or Anthropic's form, or in a cassette."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from playhead.agent_config.agent_file import AgentFile, Problem, Steps
from playhead.agent_config.lint.schemas import schema_faults
from playhead_analysis.checks.json_schemas import is_schema
from playhead_analysis.run import AnalysedRun
from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.jsonvalue import Json, dig
from playhead_core.protocols.dialects.shapes import mapping, objects, string
from playhead_core.words import shorten

_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters")
_PORTABLE = re.compile(r"[A-Za-z0-9_-]{1,64}")
_TAKEN_SOMEWHERE = re.compile(r"[A-Za-z0-9_.:/-]{1,128}")


def tool_places(document: Json) -> list[Steps]:
    """In a list, a `tools/list` reply, a request, or a file of one tool."""
    for steps in ((), ("tools",), ("result", "tools"), ("functions",)):
        if isinstance(tools := dig(document, *steps), list):
            return [(*steps, at) for at in range(len(tools))]
    return [()] if _is_tool(document) else []


def holds_tools(document: Json) -> bool:
    return any(_is_tool(dig(document, *steps)) for steps in tool_places(document))


def _is_tool(value: Json) -> bool:
    tool = mapping(value)
    is_bare_function = "name" in tool and "properties" in mapping(tool.get("parameters"))
    is_function = tool.get("type") == "function" and not tool.keys() & {"inputs", "outputs"}
    return is_function or is_bare_function or bool(tool.keys() & _SCHEMA_KEYS[:2])


def check_tool_file(file: AgentFile) -> None:
    if not tool_places(file.value) and [] not in (file.value, file.at(("tools",))):
        file.report(("tools",), "shape", "the file must hold a list of tools, or one tool")
    lines: dict[str, int] = {}
    for steps in tool_places(file.value):
        if (tool := file.typed(steps, dict, required=True)) is None:
            continue
        # The provider defines a tool of any other type.
        if tool.get("type") not in (None, "function") and "input_schema" not in tool:
            continue
        if isinstance(tool.get("function"), dict):
            steps, tool = (*steps, "function"), tool["function"]
        if name := file.typed(place := (*steps, "name"), str, required=True):
            if name in lines:
                message = f"the tool {name} is defined on line {lines[name]} too"
                file.report(place, "duplicate-name", message)
            lines.setdefault(name, file.line(place))
            _check_name(file, place, name, is_for_mcp="inputSchema" in tool)
        if not file.typed((*steps, "description"), str):
            file.report(steps, "description", f"{name or 'a tool'} has no description")
        _check_schemas(file, steps, name or "a tool")


def _check_name(file: AgentFile, steps: Steps, name: str, is_for_mcp: bool) -> None:
    # MCP only advises on names, and its clients rewrite them.
    if not (is_for_mcp or _TAKEN_SOMEWHERE.fullmatch(name)):
        file.report(steps, "invalid-name", _odd_name(name))
    elif not _PORTABLE.fullmatch(name):
        file.report(steps, "unportable-name", _odd_name(name))


def _odd_name(name: str) -> str:
    return f"{shorten(name, 80)!r} is not 1 to 64 letters, digits, _ and -, as model APIs ask"


def _check_schemas(file: AgentFile, steps: Steps, name: str) -> None:
    tool = file.at(steps)
    keys = [key for key in _SCHEMA_KEYS if tool.get(key) is not None]
    # OpenAI lets a function with no arguments go without.
    if not keys and tool.get("type") != "function" and not {"function", "functions"} & {*steps}:
        file.report(steps, "missing-key", f"{name} needs inputSchema, input_schema or parameters")
    for key in keys:
        if key != "parameters" and isinstance(tool[key], dict) and "type" not in tool[key]:
            file.report((*steps, key), "invalid-schema", f'{name}: {key} needs "type": "object"')
        for inside, rule, message in schema_faults(tool[key]):
            file.report((*steps, key, *inside), rule, f"{name}: {message}")


def recorded_problems(cassette: Cassette) -> Iterator[Problem]:
    """Each once, where it is first seen."""
    seen: set[bytes] = set()
    for where, tools in _tool_sets(AnalysedRun("", Path(), cassette)):
        found = [
            ("duplicate-name", f"the tool {name} is defined {times} times")
            for name, times in Counter(name for name, _ in tools).items()
            if times > 1 and _is_new(name, seen)
        ]
        for name, schema in (tool for tool in tools if _is_new(tool, seen)):
            if not _PORTABLE.fullmatch(name):
                found.append(("unportable-name", _odd_name(name)))
            if schema is not None:
                found += [(rule, f"{name}: {text}") for _, rule, text in schema_faults(schema)]
        yield from (Problem(None, rule, f"{message} ({where})") for rule, message in found)


def _is_new(value: Json, seen: set[bytes]) -> bool:
    known = len(seen)
    seen.add(jsonvalue.dump(value))
    return len(seen) > known


def _tool_sets(run: AnalysedRun) -> Iterator[tuple[str, Sequence[tuple[str, Json]]]]:
    for operation in run.wire.operations:
        if operation.method == "tools/list":
            seq, listed = operation.first.seq, objects(dig(operation.response, "result", "tools"))
            tools = [(string(each.get("name")) or "", each.get("inputSchema")) for each in listed]
            yield f"listed by {run.wire.servers[seq]} in exchange {seq}", tools
    last = None
    for seq, call in run.model_calls.items():
        if call.prompt.tools != last:
            last = call.prompt.tools
            tools = [(each.name, each.schema) for each in last if is_schema(each.schema)]
            yield f"offered in exchange {seq}", tools
