"""What a diff is made of."""

from typing import Literal

from msgspec import Struct, field

from playhead_core.jsonvalue import Json

type Kind = Literal["tools", "arguments", "schemas", "errors", "results", "prompts", "text"]
type Action = Literal["added", "removed", "changed", "moved"]

# Two live runs never share their wording, so the other kinds are shown and do not fail a diff.
FAILING: tuple[Kind, ...] = ("tools", "arguments", "schemas", "errors")


class Change(Struct):
    kind: Kind
    action: Action
    # The part of the step, such as a JSON path. Empty for the step as a whole.
    where: str = ""
    before: Json = None
    after: Json = None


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
    # Each figure in the baseline and in the candidate.
    totals: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)

    @property
    def changes(self) -> list[Change]:
        return [change for step in self.steps for change in step.changes]

    @property
    def fails(self) -> bool:
        return any(change.kind in FAILING for change in self.changes)
