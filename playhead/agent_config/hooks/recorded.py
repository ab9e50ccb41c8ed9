"""A run's tool calls, as the events that Claude Code would have fired for them."""

import re
from collections.abc import Iterator
from pathlib import Path

from playhead.agent_config.hooks.events import RESULT_FIELDS, TOOL_EVENTS, made_up
from playhead.agent_config.hooks.tool_names import in_a_name
from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.checks.calls import CallPattern, is_named
from playhead_analysis.run import AnalysedRun
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import Json, JsonObject, dig, dump
from playhead_core.protocols.dialects.shapes import mapping

_OUTCOMES = {"PostToolUse": "ok", "PostToolUseFailure": "error"}


def events_of(
    run: AnalysedRun,
    name: str,
    project: Path,
    *,
    tool: str | None = None,
    server: str | None = None,
    arguments: JsonObject | None = None,
) -> Iterator[tuple[ToolCall, JsonObject]]:
    """For the calls that fit. The run's working folder becomes `project`, which guards know."""
    if name not in TOOL_EVENTS:
        raise PlayheadError(f"a tool call fires only {', '.join(TOOL_EVENTS)}, and not {name}")
    folders = [each for each in run.cassette.header.surroundings.working if each.strip("/")]
    recorded = re.compile(rf"(?<![\w./-])(?:{'|'.join(map(re.escape, folders))})(?![\w.-])")

    def moved(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: moved(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(moved, value))
        is_text = folders and isinstance(value, str)
        return recorded.sub(lambda _: str(project), value) if is_text else value

    answers: dict[int | None, Json] = {
        each.first.seq: each.response for each in run.wire.operations
    }
    for call in run.tool_calls:
        # The provider runs a hosted tool, so no hook sees it.
        if call.kind == "hosted" or call.outcome != _OUTCOMES.get(name, call.outcome):
            continue
        called = claude_name(call)
        pattern = CallPattern.model_construct(tool=call.tool, server=server, arguments=arguments)
        if (not tool or tool == called or is_named(call, tool)) and pattern.fits(call):
            result = (
                moved(_result(call, name, answers.get(call.mcp_seq)))
                if name in RESULT_FIELDS
                else None
            )
            given = moved(mapping(call.arguments))
            event = made_up(name, tool=called or "unnamed", input=given, result=result)
            yield call, event | {"tool_use_id": f"toolu_playhead_{call.position}"}


def claude_name(call: ToolCall) -> str:
    asked = call.requested_as or call.tool
    if call.server is None or re.fullmatch(r"mcp__[\w-]+__[\w-]+", asked):
        return asked
    return f"mcp__{in_a_name(call.server)}__{in_a_name(call.tool)}"


def _result(call: ToolCall, name: str, response: Json) -> Json:
    """In Claude Code's shape, as far as the traffic tells it."""
    text = call.result or ""
    if name == "PostToolUseFailure":
        return text
    if call.kind == "mcp":
        if (structured := dig(response, "result", "structuredContent")) is not None:
            return dump(structured).decode()
        return dig(response, "result", "content") or [{"type": "text", "text": text}]
    if call.tool == "Read":
        content = re.sub(r"(?m)^ *\d+[\t→]", "", text)
        file = {"filePath": dig(call.arguments, "file_path"), "content": content}
        return {"type": "text", "file": file}
    return {"stdout": text, "stderr": "", "interrupted": False} if call.tool == "Bash" else text
