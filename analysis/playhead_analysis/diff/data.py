"""Diffs for programs. These shapes are public: docs/diff.md describes them."""

from collections.abc import Iterator, Sequence

from playhead_analysis.diff.changes import RunDiff
from playhead_analysis.diff.gate import DiffGate
from playhead_analysis.render.rows import Rows
from playhead_core.jsonvalue import JsonObject

_CSV_COLUMNS = (
    *("name", "step", "baseline_seq", "candidate_seq", "kind", "action", "where"),
    *("before", "after", "breaking", "note", "fails"),
)


def document(diffs: Sequence[RunDiff], gate: DiffGate) -> JsonObject:
    return {"verdict": gate.verdict(diffs), "runs": [_run(diff, gate) for diff in diffs]}


def rows(diffs: Sequence[RunDiff], gate: DiffGate) -> Rows:
    changes = ({"name": diff.name} | each for diff in diffs for each in _changes(diff, gate))
    return Rows(_CSV_COLUMNS, [[change[name] for name in _CSV_COLUMNS] for change in changes])


def _run(diff: RunDiff, gate: DiffGate) -> JsonObject:
    return {
        "name": diff.name,
        "baseline": diff.baseline,
        "candidate": diff.candidate,
        "verdict": gate.verdict([diff]),
        "changes": list(_changes(diff, gate)),
        "totals": {
            name: {
                "baseline": before.value,
                "candidate": after.value,
                "baseline_unknown": before.unknown,
                "candidate_unknown": after.unknown,
            }
            for name, (before, after) in diff.totals.items()
        },
        "limits": [finding._asdict() for finding in gate.findings(diff)],
    }


def _changes(diff: RunDiff, gate: DiffGate) -> Iterator[JsonObject]:
    for step in diff.steps:
        for change in step.changes:
            yield {
                "step": step.step,
                "baseline_seq": step.baseline_seq,
                "candidate_seq": step.candidate_seq,
                "kind": change.kind,
                "action": change.action,
                "where": change.where,
                "before": change.before,
                "after": change.after,
                "edits": [edit._asdict() for edit in change.edits],
                "breaking": change.breaking,
                "note": change.note,
                "fails": gate.fails(diff, change),
            }
