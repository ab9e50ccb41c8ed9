"""The diff of a pair of runs, with its totals."""

from playhead_analysis.diff.changes import Change, RunDiff, StepDiff
from playhead_analysis.diff.comparison import compare
from playhead_analysis.diff.rules import DiffRules
from playhead_analysis.diff.totals import totals
from playhead_analysis.run import AnalysedRun


def diff_runs(
    name: str, old: AnalysedRun | None, new: AnalysedRun | None, rules: DiffRules
) -> RunDiff:
    """A run that has no partner is a change."""
    paths = (str(old.path) if old else None, str(new.path) if new else None)
    if not (old and new):
        change = Change("tools", "removed" if old else "added")
        return RunDiff(name, *paths, [StepDiff("cassette", None, None, [change])])
    before, after = totals(old), totals(new)
    sums = {measure: (before[measure], after[measure]) for measure in before}
    return RunDiff(name, *paths, compare(old, new, rules), sums)
