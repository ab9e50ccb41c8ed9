"""Writing a baseline: all of a run, or only the scenarios that the user names."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from playhead_analysis.checks.calls import listed
from playhead_analysis.results.baseline.comparison import CaseChange, Category, compare
from playhead_analysis.results.baseline.file import Entry, as_text
from playhead_analysis.results.outcome import TrialOutcome
from playhead_analysis.results.tally import RECORD_STALE
from playhead_core.errors import PlayheadError
from playhead_core.words import did_you_mean

_NEVER_ACCEPTED = {
    Category.INFRA_ERROR: "an infrastructure error is never baselined; mend {}",
    Category.UNEXPLAINED_FAILURE: "a failure that no check explains is never baselined: {}",
    Category.STALE: f"a stale cassette is never baselined; `{RECORD_STALE}` records {{}}",
}


class Accepted(NamedTuple):
    # Of the new file.
    text: str
    # What differs from the old one.
    changes: list[CaseChange]


def create_baseline(outcomes: Iterable[TrialOutcome]) -> str:
    return accept(compare(outcomes, [])).text


def accept(changes: Sequence[CaseChange], scenarios: Collection[str] | None = None) -> Accepted:
    """Take the changes to these scenarios, or to all. A renamed one answers to both its names."""
    known = {name for each in changes for name in _names(each)}
    for name in scenarios or ():
        if name not in known:
            hint = did_you_mean(name, known)
            raise PlayheadError(f"neither the results nor the baseline has {name!r}{hint}")
    taken: list[CaseChange] = []
    kept: list[Entry] = []
    for each in changes:
        if scenarios is None or not _names(each).isdisjoint(scenarios):
            taken.append(each)
        elif each.before:
            kept.append(each.before)
    for category, refusal in _NEVER_ACCEPTED.items():
        if cases := [str(each.case) for each in taken if each.category is category]:
            raise PlayheadError(refusal.format(listed(cases)))
    entries = {each.case: each for each in (*kept, *(c.after for c in taken if c.after))}
    return Accepted(as_text(entries.values()), [c for c in taken if c.before != c.after])


def _names(change: CaseChange) -> set[str]:
    return {change.case.scenario, (change.before or change.case).scenario}
