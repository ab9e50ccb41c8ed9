"""What the checks on risky tools share: which calls they guard, and when they may fail one."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from playhead_analysis.checks.attempts import Attempt
from playhead_analysis.checks.calls import is_named, seqs
from playhead_analysis.checks.check import ToolCheck
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.risk import ToolFacts
from playhead_analysis.checks.verdicts import (
    Finding,
    Status,
    nothing_to_see,
    passed,
    summed_up,
    undecided,
)
from playhead_core.config import Text
from playhead_core.words import count


class RiskyToolCheck(ToolCheck):
    tool: Text | None = None
    """The tool to guard, whatever its risk. Without it, every tool with that risk."""

    # The fact that makes a tool guarded, and what is true of the calls if none breaks the rule.
    risk: ClassVar[str] = "state_changing"
    all_clear: ClassVar[str]

    @abstractmethod
    def inspect(self, attempt: Attempt, context: CheckContext) -> Finding | None:
        """None if the call keeps the rule."""

    def guards(self, facts: ToolFacts) -> bool | None:
        """None if nobody has said."""
        guarded: bool | None = getattr(facts, self.risk)
        return guarded

    def named_tools(self) -> Iterable[str]:
        return [self.tool] if self.tool else []

    def decide(self, context: CheckContext) -> Finding:
        findings = []
        for attempt in context.attempts:
            guarded = is_named(attempt.call, self.tool) if self.tool else self.guards(attempt.facts)
            if guarded is False:
                continue
            finding = self.inspect(attempt, context) or passed("", seqs([attempt.call]))
            if guarded is None and finding.status is Status.FAIL:
                doubt = f"say under tools whether {attempt.call.tool} is {self.risk}"
                finding = undecided(f"{finding.message}; {doubt}", finding.evidence)
            findings.append(finding)
        if misdeclared := context.misdeclared():
            findings.append(misdeclared)
        if findings:
            return summed_up(findings, f"{count(len(findings), 'call')}, {self.all_clear}")
        if self.tool:
            return context.unused(self.tool)
        return nothing_to_see(f"no {self.risk} tool was called")


class RepeatCheck(RiskyToolCheck):
    def guards(self, facts: ToolFacts) -> bool | None:
        return False if facts.idempotent else super().guards(facts)
