"""The `hook` kind of check."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from playhead.agent_config.hooks import config
from playhead.agent_config.hooks.expectations import decisions_named, judged
from playhead.agent_config.hooks.firing import fire
from playhead.agent_config.hooks.recorded import claude_name, events_of
from playhead_analysis.checks.calls import seqs
from playhead_analysis.checks.check import ToolCheck
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.verdicts import Finding, Status, nothing_to_see, summed_up
from playhead_core.config import Text, Texts
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import Json
from playhead_core.words import count

_Word = Literal["allow", "ask", "defer", "block", "deny", "none"]
_Words = Annotated[
    list[_Word],
    Field(min_length=1),
    BeforeValidator(
        lambda value: [word.strip() for word in value.split(",")] if type(value) is str else value,
        json_schema_input_type=list[_Word] | _Word,
    ),
]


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
        findings = (judged(each, expected, seqs([call])) for call, each in fired)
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
