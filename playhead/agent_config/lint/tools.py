"""Lints tool definitions and their JSON Schemas, in a file or in a cassette.

A file may have MCP's, OpenAI's or Anthropic's form. No schema is fetched.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for

from playhead.agent_config.agent_file import AgentFile, Problem, Steps
from playhead_analysis.checks.json_schemas import is_schema
from playhead_analysis.run import AnalysedRun
from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.jsonvalue import Json, JsonObject, dig, format_path, mapping, objects, string
from playhead_core.words import did_you_mean, shorten

# Where it is, the rule, and the message.
type SchemaProblem = tuple[Steps, str, str]
_BRANCHES = ("allOf", "anyOf", "oneOf")
# With one of these, a property may be defined elsewhere than in `properties`.
_OPEN = {*_BRANCHES, "$ref", "if", "patternProperties", "dependentSchemas"}
_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters")
_PORTABLE = re.compile(r"[A-Za-z0-9_-]{1,64}")
_TAKEN_SOMEWHERE = re.compile(r"[A-Za-z0-9_.:/-]{1,128}")


def tool_places(document: Json) -> list[Steps]:
    """Locate the tools in a list, a `tools/list` reply, a request, or a file of one tool."""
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
        for inside, rule, message in _schema_problems(tool[key]):
            file.report((*steps, key, *inside), rule, f"{name}: {message}")


def recorded_problems(cassette: Cassette) -> Iterator[Problem]:
    """Yield the problems of the tools in a cassette, each once, where it is first seen."""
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
                found += [(rule, f"{name}: {text}") for _, rule, text in _schema_problems(schema)]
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


def _schema_problems(schema: Json) -> Iterator[SchemaProblem]:
    if not isinstance(schema, dict):
        yield (), "invalid-schema", "the schema must be an object"
        return
    # Gemini's own dialect, which is not JSON Schema, has its types in capitals.
    if schema.get("type") != "OBJECT":
        if problems := _by_draft(schema):
            yield from problems
            return
        if schema.get("type", "object") != "object":
            yield ("type",), "invalid-schema", "the type of a tool's arguments must be object"
    for steps, part in _parts(schema, ()):
        yield from _undefined_required(steps, part)
        if isinstance(target := part.get("$ref"), str) and _dangles(target, schema):
            yield (*steps, "$ref"), "invalid-schema", f"{shorten(target, 80)} leads nowhere"


def _by_draft(schema: JsonObject) -> list[SchemaProblem]:
    """Validate a schema against its draft. Producers mix drafts, so any common one will do."""
    first: type[Validator] = Draft202012Validator
    if isinstance(schema.get("$schema"), str):
        with suppress(ValueError):
            first = validator_for(schema, first)
    # Draft 7 is the quickest, and agrees with the newer ones on nearly all.
    if _checker(Draft7Validator).is_valid(schema) or _checker(Draft4Validator).is_valid(schema):
        return []
    problems: dict[Steps, SchemaProblem] = {}
    for error in (best_match([each]) for each in _checker(first).iter_errors(schema)):
        steps = tuple(error.absolute_path)
        message = f"{format_path(steps)}: {shorten(error.message, 160)}"
        problems.setdefault(steps, (steps, "invalid-schema", message))
    return list(problems.values())


@cache
def _checker(draft: type[Validator]) -> Validator:
    # With no format checker, which would hold JavaScript's patterns to Python's rules.
    return draft(draft.META_SCHEMA)


def _parts(schema: Json, steps: Steps) -> Iterator[tuple[Steps, JsonObject]]:
    if not isinstance(schema, dict):
        return
    yield steps, schema
    for key in ("properties", "$defs", "definitions"):
        for name, part in mapping(schema.get(key)).items():
            yield from _parts(part, (*steps, key, name))
    for key in ("items", "additionalProperties"):
        yield from _parts(schema.get(key), (*steps, key))
    for key in _BRANCHES:
        for at, part in enumerate(schema[key] if isinstance(schema.get(key), list) else ()):
            yield from _parts(part, (*steps, key, at))


def _undefined_required(steps: Steps, part: JsonObject) -> Iterator[SchemaProblem]:
    required, defined = part.get("required"), mapping(part.get("properties"))
    # A branch may require what the schema around it defines.
    is_branch = bool(steps) and isinstance(steps[-1], int)
    is_free_form = part.get("additionalProperties") or (steps and not defined)
    if is_branch or is_free_form or part.keys() & _OPEN or not isinstance(required, list):
        return
    for at, name in enumerate(map(str, required)):
        if name not in defined:
            message = f"{format_path((*steps, 'required'))} names {name}, which is no property"
            yield (
                (*steps, "required", at),
                "undefined-required",
                message + did_you_mean(name, defined),
            )


def _dangles(target: str, schema: JsonObject) -> bool:
    # Below an `$id`, a pointer starts elsewhere.
    if not target.startswith("#/") or any(
        "$id" in part for steps, part in _parts(schema, ()) if steps
    ):
        return False
    value: Json = schema
    for step in unquote(target[2:]).split("/"):
        is_index = isinstance(value, list) and step.isdecimal()
        value = dig(value, int(step) if is_index else step.replace("~1", "/").replace("~0", "~"))
    return value is None
