"""The trials that need explaining, and the commands that follow them up."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from playhead_analysis.checks.calls import listed
from playhead_analysis.checks.verdicts import EXIT_CODES
from playhead_analysis.results.outcome import TrialOutcome, grouped
from playhead_analysis.results.tally import Results
from playhead_core.trial import Checked, Status


class CaseProblem(NamedTuple):
    """The repeats of a case that went wrong in the same way, as the first of them shows it."""

    verdict: Status
    heading: str
    checks: Sequence[Checked]
    command: str


def problems(results: Results) -> list[CaseProblem]:
    """Worst first. A trial that passed is among them if an optional check did not."""
    wrong = [
        each for each in results.outcomes if each.objections or each.verdict is not Status.PASS
    ]
    found = [
        CaseProblem(
            alike[0].verdict,
            _heading(alike, len(results.cases[alike[0].case])),
            causes(alike[0]),
            show_command(alike[0]),
        )
        for alike in grouped(wrong, _manner).values()
    ]
    return sorted(found, key=lambda each: list(EXIT_CODES).index(each.verdict))


def causes(outcome: TrialOutcome) -> list[Checked]:
    """Required checks first, and without those that a miss has left undecided."""
    found = sorted(outcome.objections, key=lambda each: not each.required)
    if any(each.kind == "replay" for each in found):
        return [c for c in found if c.kind == "replay" or c.verdict is not Status.INCONCLUSIVE]
    return found


def show_command(outcome: TrialOutcome) -> str:
    """Empty where there is no traffic to show."""
    if not outcome.exchanges:
        return ""
    path = str(outcome.path)
    return shlex.join(["playhead", "show", f"./{path}" if path.startswith(("-", "@")) else path])


def _manner(outcome: TrialOutcome) -> tuple[object, ...]:
    checks = tuple((each.assertion, each.verdict) for each in outcome.objections)
    return outcome.case, outcome.verdict, outcome.is_stale, checks


def _heading(alike: Sequence[TrialOutcome], repeats: int) -> str:
    heading = str(alike[0].case)
    if repeats > 1:
        numbers = listed(str(each.repeat) for each in alike)
        which = f"repeat {numbers}" if len(alike) == 1 else f"repeats {numbers}"
        heading += f", {'every repeat' if len(alike) == repeats else which}"
    return heading + (", stale" if alike[0].is_stale else "")
