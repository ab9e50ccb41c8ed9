"""What a diff is made of."""

from typing import Literal, NamedTuple

from msgspec import Struct, field

from playhead_analysis.diff.totals import Total
from playhead_core.jsonvalue import Json

type ChangeKind = Literal["tools", "arguments", "schemas", "errors", "results", "prompts", "text"]
type Action = Literal["added", "removed", "changed", "moved"]


class WordEdit(NamedTuple):
    """Words that changed in a text."""

    # Where `after` stands in the candidate's text.
    at: int
    before: str
    after: str


class Change(Struct):
    kind: ChangeKind
    action: Action
    # The part of the step, such as a JSON path. Empty for the step as a whole.
    where: str = ""
    before: Json = None
    after: Json = None
    # Between two texts: the differences that no rule of equivalence explains.
    edits: list[WordEdit] = field(default_factory=list)
    # Of a tool's definition: a caller written for the baseline's may now fail.
    breaking: bool = False
    # Why it breaks callers, or why the step failed.
    note: str | None = None
    # In a result that the user has called volatile: it is listed, and never fails the diff.
    allowed: bool = False


class StepDiff(Struct):
    step: str
    baseline_seq: int | None
    candidate_seq: int | None
    changes: list[Change]


class RunDiff(Struct):
    name: str
    # Paths; None where a folder lacks the cassette.
    baseline: str | None
    candidate: str | None
    # Only those that changed, the first divergence first.
    steps: list[StepDiff]
    # Each measure in the baseline and in the candidate. Empty unless there are both.
    totals: dict[str, tuple[Total, Total]] = field(default_factory=dict)

    @property
    def changes(self) -> list[Change]:
        return [change for step in self.steps for change in step.changes]

    @property
    def is_paired(self) -> bool:
        return self.baseline is not None and self.candidate is not None


def one_sided(kind: ChangeKind, action: Action, where: str, value: Json) -> Change:
    """Something added or removed."""
    return Change(kind, action, where, *((None, value) if action == "added" else (value, None)))
