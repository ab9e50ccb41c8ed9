"""Fires hooks at the tool calls of a recorded run, and defines the `hook` kind of check."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from playhead.agent_config.hooks import config
from playhead.agent_config.hooks.events import RESULT_FIELDS, TOOL_EVENTS, make_event
from playhead.agent_config.hooks.firing import check_decision, decisions_named, fire
from playhead.agent_config.hooks.matching import as_name_part
from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.checks.check import CallPattern, ToolCheck, is_named, seqs
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.verdicts import Finding, Status, nothing_to_see, summed_up
from playhead_analysis.run import AnalysedRun
from playhead_core.config import Text, Texts
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import Json, JsonObject, dig, dump, mapping
from playhead_core.words import count

_OUTCOMES = {"PostToolUse": "ok", "PostToolUseFailure": "error"}
_Word = Literal["allow", "ask", "defer", "block", "deny", "none"]
_Words = Annotated[
    list[_Word],
    Field(min_length=1),
    BeforeValidator(
        lambda value: [word.strip() for word in value.split(",")] if type(value) is str else value,
        json_schema_input_type=list[_Word] | _Word,
    ),
]


def events_of(
    run: AnalysedRun,
    name: str,
    project: Path,
    *,
    tool: str | None = None,
    server: str | None = None,
    arguments: JsonObject | None = None,
) -> Iterator[tuple[ToolCall, JsonObject]]:
    """Yield each matching tool call of a run, with the event Claude Code would fire for it.

    The run's working folder is rewritten to `project`, which is the folder that the hooks know.
    """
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
            event = make_event(name, tool=called or "unnamed", input=given, result=result)
            yield call, event | {"tool_use_id": f"toolu_playhead_{call.position}"}


def claude_name(call: ToolCall) -> str:
    asked = call.requested_as or call.tool
    if call.server is None or re.fullmatch(r"mcp__[\w-]+__[\w-]+", asked):
        return asked
    return f"mcp__{as_name_part(call.server)}__{as_name_part(call.tool)}"


def _result(call: ToolCall, name: str, response: Json) -> Json:
    """Rebuild a tool's result in the shape that Claude Code gives to hooks."""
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


class HookDecision(ToolCheck):
    """Claude Code's hooks, fired at the run's tool calls, decide as they should."""

    kind: Literal["hook"]
    expect: _Words
    """The decision that each call must get, or a list of those that it may."""
    settings: Texts | None = None
    """The files that hold the hooks. The default is the project's `.claude/settings*.json`."""
    event: Literal[
        "PreToolUse", "PermissionRequest", "PermissionDenied", "PostToolUse", "PostToolUseFailure"
    ] = "PreToolUse"
    tool: Text | None = None
    """Only calls to this tool."""
    server: Text | None = None
    """Only calls to this MCP server."""
    arguments: dict[str, Json] | None = None
    """Only calls with these arguments."""

    def subject(self) -> str:
        return f"{self.tool or self.server or 'every call'} gets {' or '.join(self.expect)}"

    def decide(self, context: CheckContext) -> Finding:
        try:
            hooks = config.load(context.folder, [Path(each) for each in self.settings or ()])
        except (PlayheadError, OSError) as error:
            return Finding(Status.INFRA_ERROR, str(error), final=True)
        events = events_of(
            context.run,
            self.event,
            hooks.project,
            tool=self.tool,
            server=self.server,
            arguments=self.arguments,
        )
        fired = [(call, fire(hooks, event)) for call, event in events]
        if not fired:
            # A guard that was never tried has not passed.
            return nothing_to_see(self._why_none(context), Status.INCONCLUSIVE)
        expected = decisions_named(self.expect)
        tally = Counter(firing.decision or "unknown" for _, firing in fired)
        got = ", ".join(f"{number:,} {decision}" for decision, number in tally.items())
        findings = (check_decision(each, expected, seqs([call])) for call, each in fired)
        finding = summed_up(findings, f"{count(len(fired), 'call')}: {got}")
        if finding.status is Status.PASS and not any(each.answers for _, each in fired):
            return nothing_to_see(f"no {self.event} hook matches any of the calls")
        return finding

    def _why_none(self, context: CheckContext) -> str:
        calls = context.run.tool_calls
        names = {
            name for call in calls for name in (call.tool, call.requested_as, claude_name(call))
        }
        if self.tool and self.tool not in names:
            return context.never_called(self.tool)
        return f"no tool call that fits would fire {self.event}"
