from collections.abc import Iterable
from typing import Literal

from msgspec import structs

from playhead_analysis.checks.calls import CallPattern, Counted, described, is_named, listed, seqs
from playhead_analysis.checks.check import ToolCheck
from playhead_analysis.checks.context import Context
from playhead_analysis.checks.verdicts import Finding, failed, nothing_to_see


class ToolCalled(Counted, CallPattern, ToolCheck):
    """A tool was called, so many times."""

    kind: Literal["tool_called"]

    def named_tools(self) -> Iterable[str]:
        return [self.tool]

    def decide(self, context: Context) -> Finding:
        named = [call for call in context.run.tool_calls if is_named(call, self.tool)]
        fitting = [call for call in named if self.fits(call)]
        what = f"{self.described()} was called"
        if fitting:
            return self.counted(fitting, what)
        if not named and self.tool not in context.known_tools:
            why = context.never_called(self.tool)
            return failed(why) if self.fewest else nothing_to_see(why)
        if not named:
            return self.counted([], what)
        others = (
            described(call) + (f" on {call.server or 'no server'}" if self.server else "")
            for call in named
        )
        finding = self.counted([], what, f"; the run has {listed(dict.fromkeys(others))}")
        return structs.replace(finding, evidence=tuple(sorted(set(seqs(named)))))
