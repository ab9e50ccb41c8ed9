from collections.abc import Iterable, Sequence
from typing import Literal

from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.checks.calls import is_named, seqs
from playhead_analysis.checks.check import ToolCheck
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.verdicts import Finding, failed, passed, summed_up, undecided
from playhead_analysis.run import AnalysedRun
from playhead_core.config import Text


class Ordering(ToolCheck):
    """A tool was chosen only once another's result was in."""

    kind: Literal["ordering"]
    tool: Text
    """The tool that must wait."""
    required_before: Text
    """The tool whose result it must wait for."""

    def named_tools(self) -> Iterable[str]:
        return [self.required_before, self.tool]

    def decide(self, context: CheckContext) -> Finding:
        made = context.run.tool_calls
        firsts = [call for call in made if is_named(call, self.required_before)]
        calls = [call for call in made if is_named(call, self.tool)]
        if not calls:
            return context.unused(self.tool)
        findings = (self._inspect(call, firsts, context) for call in calls)
        return summed_up(findings, f"{self.tool} waited for the result of {self.required_before}")

    def _inspect(
        self, call: ToolCall, firsts: Sequence[ToolCall], context: CheckContext
    ) -> Finding:
        if not firsts:
            why = context.never_called(self.required_before)
            return failed(f"{self.tool} was called, and {why}", seqs([call]))
        if first := next((each for each in firsts if _is_in(each, call, context.run)), None):
            return passed("", seqs([first, call]))
        evidence = seqs([firsts[0], call])
        if any(each.seq < call.seq and each.mcp_seq is None for each in firsts):
            return undecided(f"the traffic holds no result of {self.required_before}", evidence)
        message = f"{self.tool} was chosen before a result of {self.required_before} was in"
        return failed(message, evidence)


def _is_in(first: ToolCall, call: ToolCall, run: AnalysedRun) -> bool:
    if first.outcome == "unanswered" or first.position >= call.position:
        return False
    if first.mcp_seq is not None:
        ending = run.exchanges[first.mcp_seq].ending
        return first.mcp_seq + (ending.overlaps if ending else 0) < call.seq
    # A provider runs its own tools in the middle of a reply.
    return first.seq < call.seq or first.kind == "hosted"
