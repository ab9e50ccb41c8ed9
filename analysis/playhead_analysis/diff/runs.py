"""The diffs of pairs of runs, with their totals."""

from collections.abc import Iterable

from playhead_analysis.database import Database
from playhead_analysis.diff.changes import Change, RunDiff, StepDiff
from playhead_analysis.diff.comparison import compare
from playhead_analysis.metrics import metrics
from playhead_analysis.run import Run

_TOTALS = (
    *("model_calls", "tool_calls", "input_tokens", "output_tokens"),
    *("cost_usd", "unpriced_calls"),
)


def diff_runs(pairs: Iterable[tuple[Run | None, Run | None]]) -> list[RunDiff]:
    """Takes baselines and candidates. A run that has no partner is a change."""
    database = Database()
    diffs: list[RunDiff] = []
    compared: list[tuple[RunDiff, str, str]] = []
    for old, new in pairs:
        if old and new:
            diffs.append(RunDiff(old.name, str(old.path), str(new.path), compare(old, new)))
            compared.append((diffs[-1], old.id, new.id))
            database.add(old)
            database.add(new)
        elif old:
            gone = StepDiff("cassette", None, None, [Change("tools", "removed")])
            diffs.append(RunDiff(old.name, str(old.path), None, [gone]))
        elif new:
            come = StepDiff("cassette", None, None, [Change("tools", "added")])
            diffs.append(RunDiff(new.name, None, str(new.path), [come]))
    figures = {row["run_id"]: row for row in metrics(database).objects()}
    for diff, old_id, new_id in compared:
        diff.totals = {name: (figures[old_id][name], figures[new_id][name]) for name in _TOTALS}
    return diffs
