from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import structs

from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.checks.calls import CallPattern, Counted, described, is_named, listed, seqs
from playhead_analysis.checks.check import ToolCheck
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.spelling import misspelt
from playhead_analysis.checks.verdicts import Finding, failed
from playhead_core.protocols.dialects.shapes import mapping


class ToolCalled(Counted, CallPattern, ToolCheck):
    """A tool was called, so many times."""

    kind: Literal["tool_called"]

    def named_tools(self) -> Iterable[str]:
        return [self.tool]

    def decide(self, context: CheckContext) -> Finding:
        named = [call for call in context.run.tool_calls if is_named(call, self.tool)]
        fitting = [call for call in named if self.fits(call)]
        what = f"{self.described()} was called"
        if fitting:
            return self.counted(fitting, what)
        if not named and self.tool not in context.known_tools:
            if self.fewest:
                return failed(context.never_called(self.tool))
            return context.unused(self.tool)
        if not named:
            return self.counted([], what)
        others = (
            described(call) + (f" on {call.server or 'no server'}" if self.server else "")
            for call in named
        )
        finding = self.counted([], what, f"; the run has {listed(dict.fromkeys(others))}")
        if not self.fewest:
            finding = self._misspelt_filter(named) or finding
        return structs.replace(finding, evidence=tuple(sorted(set(seqs(named)))))

    def _misspelt_filter(self, calls: Sequence[ToolCall]) -> Finding | None:
        keys = {key for call in calls for key in mapping(call.arguments)}
        doubts = [misspelt(key, keys) for key in self.arguments or ()]
        if self.server:
            doubts.append(misspelt(self.server, {call.server for call in calls if call.server}))
        return next(filter(None, doubts), None)
