"""Drafts a mock from a run: the server's own tools, and a rule for each recorded call."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import yaml

from playhead.project.file_names import plain_name
from playhead_analysis.calls.mcp_wire import Operation
from playhead_analysis.run import AnalysedRun
from playhead_core import jsonvalue
from playhead_core.config import yaml_file
from playhead_core.errors import PlayheadError
from playhead_core.files import replacing
from playhead_core.jsonvalue import Json, JsonObject, dig, mapping, objects, string
from playhead_core.limits import MAX_SETTINGS_BYTES, MIB
from playhead_core.protocols import mcp, own_tools
from playhead_core.words import count
from playhead_replayer.mocks.templates import as_literal
from playhead_replayer.mocks.tools import RESULT_KEYS, as_result

_LOOKS_TYPED = re.compile(r"-?[0-9][0-9.eE+-]*|true|false|null", re.IGNORECASE)
# Only some readers take these for the end of a line.
_ODD_BREAK = re.compile("[\x85\u2028\u2029]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_FIRST_KEYS = ("name", "title", "description", "annotations")
_HEADING = """\
# Drafted from a cassette. It has no state yet: each rule repeats a recorded result, and any other
# call gets an error. Add a `seed`, and `mutate` in the rules of tools that change it.
"""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Json) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    text, style = _HALF_CHARACTER.sub("\ufffd", text), None
    if _LOOKS_TYPED.fullmatch(text) or _ODD_BREAK.search(text):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def yaml_text(value: Json) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def write_drafts(run: AnalysedRun, server: str | None, folder: Path, *, force: bool) -> list[Path]:
    """Write a mock of one server, or of each that has tools. Write all of them or none."""
    names = sorted(
        {
            *(name for name, tools in run.wire.listed.items() if tools),
            *(call.server for call in run.wire.calls),
        }
    )
    if not names:
        raise PlayheadError(f"{run.path} shows no MCP server with tools")
    if server is not None and server not in names:
        raise PlayheadError(f"{run.path} has no server named {server}; it has {', '.join(names)}")
    texts: dict[Path, str] = {}
    for name in [server] if server else names:
        home = folder / plain_name(name)
        path = yaml_file(home, "mock") or home / "mock.yaml"
        if path.exists() and not force:
            raise PlayheadError(f"{path} exists; --force replaces it")
        texts[path] = draft(run, name)
    for path, text in texts.items():
        with replacing(path) as file:
            file.write(text.encode())
    return list(texts)


def draft(run: AnalysedRun, server: str) -> str:
    operations = [
        each for each in run.wire.operations if run.wire.servers[each.first.seq] == server
    ]
    # What Playhead made up in the server's place says nothing about the server.
    answered = [
        each
        for each in operations
        if each.response and run.source(each.last.seq) not in ("fault", "miss")
        if not own_tools.why_left_to_run(each.last)
    ]
    calls = [each for each in answered if each.method == mcp.TOOL_CALL]
    tools = _listed(answered)
    unlisted = _unlisted(calls, tools)
    tools |= unlisted
    if not tools:
        raise PlayheadError(f"{run.path} shows no tools of {server}")
    mock: JsonObject = {"name": server}
    for operation in answered:
        if instructions := string(dig(operation.response, "result", "instructions")):
            mock.setdefault("instructions", instructions)
    mock["tools"] = list(tools.values())
    mock["responses"] = {name: _rules(tool, calls) for name, tool in tools.items()}
    left_out = sum(each.method == mcp.TOOL_CALL for each in operations) - len(calls)
    notes = {
        "Left out, with no answer from the server": (left_out, "call"),
        "Called but never listed, and so without a schema": (len(unlisted), "tool"),
        "Asked the user for input, which a mock does not": (
            sum(bool(each.inputs) for each in calls),
            "call",
        ),
    }
    comments = [f"# {note}: {count(*amount)}.\n" for note, amount in notes.items() if amount[0]]
    text = "".join([_HEADING, *comments, yaml_text(mock)])
    if len(text.encode()) > MAX_SETTINGS_BYTES:
        limit = f"the limit of {MAX_SETTINGS_BYTES // MIB} MiB"
        raise PlayheadError(f"a mock of {server} would be over {limit}; draft from a shorter run")
    return text


def _listed(operations: Sequence[Operation]) -> dict[str, JsonObject]:
    return {
        name: {key: tool[key] for key in _FIRST_KEYS if key in tool} | tool
        for operation in operations
        if operation.method == "tools/list"
        for tool in objects(dig(operation.response, "result", "tools"))
        if (name := string(tool.get("name")))
    }


def _unlisted(calls: Sequence[Operation], listed: JsonObject) -> dict[str, JsonObject]:
    """Define the tools that were called but never listed.

    If there is a listing, a name that only ever failed is left out as the agent's invention.
    """
    return {
        name: {"name": name, "inputSchema": {"type": "object"}}
        for call in calls
        if (name := string(call.params.get("name")))
        and name not in listed
        and not (listed and _result_of(call).get("isError"))
    }


def _rules(tool: JsonObject, calls: Sequence[Operation]) -> list[JsonObject]:
    equal: dict[bytes, list[Operation]] = defaultdict(list)
    for call in calls:
        if call.params.get("name") == tool["name"]:
            equal[jsonvalue.dump(_arguments_of(call), sort_keys=True)].append(call)
    # A rule also takes calls with further arguments, so the fullest go first.
    ordered = sorted(equal.values(), key=lambda same: -len(_arguments_of(same[0])))
    rules = [rule for same in ordered for rule in _in_turn(tool, same)]
    return rules or [{"error": "no call of this tool was recorded"}]


def _in_turn(tool: JsonObject, calls: Sequence[Operation]) -> Iterator[JsonObject]:
    """Yield rules that give equal calls their recorded results in order, then repeat the last."""
    condition = _condition_for(_arguments_of(calls[0]), tool)
    *earlier, (last, _) = [
        (each, len(list(same))) for each, same in groupby(map(_result_of, calls))
    ]
    for result, times in earlier:
        yield condition | {"times": times, "result": _shortest_form(result, tool)}
    yield condition | {"result": _shortest_form(last, tool)}


def _condition_for(arguments: JsonObject, tool: JsonObject) -> JsonObject:
    declared = mapping(dig(tool, "inputSchema", "properties")).keys()
    # `match` would refuse an argument that the schema lacks, as a typo.
    if declared and arguments.keys() - declared:
        return {"when": "{{ args == " + repr(arguments) + " }}"}
    condition: JsonObject = {"match": arguments} if arguments else {}
    if declared - arguments.keys() or (arguments and not declared):
        condition["when"] = f"{{{{ args | length == {len(arguments)} }}}}"
    return condition


def _arguments_of(call: Operation) -> JsonObject:
    return mapping(call.params.get("arguments"))


def _result_of(call: Operation) -> JsonObject:
    answer = mcp.answer_in(call.response)
    if "error" in answer:
        return as_result(str(dig(answer, "error", "message"))) | {"isError": True}
    if call.first.traits.is_own:
        return _own_result(mapping(dig(call.response, "result")))
    kept = RESULT_KEYS if answer["result"].get("isError") else RESULT_KEYS - {"isError"}
    return {"content": []} | {key: value for key, value in answer["result"].items() if key in kept}


def _own_result(result: JsonObject) -> JsonObject:
    """Keep all that rebuilds an own tool's object or exception, and else only its value."""
    is_plain = result.keys() == {"content", "structuredContent"}
    value = own_tools.value_in(result)
    return as_result(value) if is_plain and isinstance(value, dict | list) else result


def _shortest_form(result: JsonObject, tool: JsonObject) -> Json:
    """Find the shortest way to write a result that gives the agent the very same text."""
    text = string(dig(result, "content", 0, "text")) or ""
    is_structured = tool.get("outputSchema") is not None
    for value in (jsonvalue.parse_container(text), text):
        if value is not None and as_result(value, is_structured=is_structured) == result:
            return as_literal(value)
    return as_literal(result)
