from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from playhead_analysis.checks.calls import ListedCall, listed, seqs
from playhead_analysis.checks.check import ToolCheck
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.verdicts import Finding, failed, passed

_Rate = Annotated[float, Field(ge=0, le=1)]


class ToolHitRate(ToolCheck):
    """Enough of the expected tools were called, and few enough others."""

    kind: Literal["tool_hit_rate"]
    expected: Annotated[list[ListedCall], Field(min_length=1)]
    """The tools that the run should call."""
    min_rate: _Rate = 1
    """The least share of them that it must call."""
    max_unnecessary_rate: _Rate | None = None
    """The greatest share of its calls that may be to anything else."""

    def named_tools(self) -> Iterable[str]:
        return [each.tool for each in self.expected]

    def decide(self, context: CheckContext) -> Finding:
        made = context.run.tool_calls
        expected = list({repr(each): each for each in self.expected}.values())
        missed = [each for each in expected if not any(map(each.fits, made))]
        others = [call for call in made if not any(each.fits(call) for each in expected)]
        hits = len(expected) - len(missed)
        message = f"hit {hits} of {len(expected)} ({hits / len(expected):.0%})"
        if hits / len(expected) < self.min_rate:
            names = listed(each.described() for each in missed)
            return failed(f"{message}, under {self.min_rate:.0%}; missed {names}", seqs(made))
        most = self.max_unnecessary_rate
        if most is not None and others and len(others) / len(made) > most:
            names = listed(dict.fromkeys(call.tool for call in others))
            share = f"{len(others)} of {len(made)} calls were unnecessary, over {most:.0%}"
            return failed(f"{share}: {names}", seqs(others))
        return passed(message, seqs(made), final=most is None and hits > 0)
