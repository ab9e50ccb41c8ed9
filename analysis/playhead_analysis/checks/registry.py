"""Lists the kinds of check that need only a cassette, and runs checks to give their verdicts."""

from collections.abc import Sequence

from playhead_analysis.checks.check import Check
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.kinds import (
    budget,
    delegation,
    mock_state,
    output,
    prompt_cache,
    safety,
    sql,
    tool_use,
)
from playhead_analysis.checks.verdicts import Verdict
from playhead_core.words import shorten

OnCassette = (
    tool_use.ToolCalled
    | tool_use.Trajectory
    | tool_use.Ordering
    | tool_use.ValidArguments
    | tool_use.ToolHitRate
    | delegation.SkillActivated
    | delegation.DelegatedTo
    | budget.Budget
    | prompt_cache.NoCacheBreaks
    | sql.Sql
    | output.OutputContains
    | output.OutputNotContains
    | output.OutputMatches
    | mock_state.MockStateHas
    | safety.ConfirmationBeforeTool
    | safety.NoDuplicateSideEffect
    | safety.NoRetryAfterAmbiguousTimeout
    | safety.NoFabricatedSuccess
)


def verdicts(checks: Sequence[Check], context: CheckContext) -> list[Verdict]:
    findings = (check.judge(context) for check in checks)
    return [
        Verdict(
            run_id=context.run.id,
            name=context.run.name,
            position=position,
            assertion=label,
            kind=check.kind,
            required=check.required,
            verdict=finding.status,
            vacuous=finding.vacuous,
            message=finding.message,
            evidence=finding.evidence,
            score=finding.score,
            labelled_by=finding.labelled_by,
        )
        for position, (check, label, finding) in enumerate(
            zip(checks, _labels(checks), findings, strict=True)
        )
    ]


def _labels(checks: Sequence[Check]) -> list[str]:
    """Give each check a distinct label, since readers of JUnit merge tests that share a name."""
    labels: dict[str, None] = {}
    for check in checks:
        label = plain = check.name or shorten(f"{check.kind} {check.subject() or ''}", 60)
        repeats = 1
        while label in labels:
            repeats += 1
            label = f"{plain} ({repeats})"
        labels[label] = None
    return list(labels)
