"""Defines findings and verdicts, and combines several into the worst."""

from collections.abc import Iterable

from msgspec import Struct, structs

from playhead_core.errors import Exit
from playhead_core.trial import Status as Status

# Worst first: a broken harness says nothing about the agent.
EXIT_CODES = {
    Status.INFRA_ERROR: Exit.ERROR,
    Status.FAIL: Exit.DIFFERS,
    Status.INCONCLUSIVE: Exit.INCONCLUSIVE,
    Status.PASS: Exit.PASS,
}


class Finding(Struct, frozen=True):
    status: Status
    message: str
    # The `seq` of each exchange that shows it.
    evidence: tuple[int, ...] = ()
    # It rests on what was seen, so no further traffic could overturn it.
    final: bool = False
    # There was nothing to look at.
    vacuous: bool = False
    # From 0 to 1, and the model that gave it.
    score: float | None = None
    labelled_by: str | None = None


class Verdict(Struct, frozen=True, kw_only=True):
    """One assertion on one run. The fields are the columns of every report."""

    run_id: str
    name: str
    position: int
    assertion: str
    kind: str
    required: bool
    verdict: Status
    vacuous: bool
    message: str
    evidence: tuple[int, ...]
    score: float | None = None
    labelled_by: str | None = None


def passed(message: str, evidence: Iterable[int] = (), *, final: bool = False) -> Finding:
    return Finding(Status.PASS, message, _in_order(evidence), final)


def failed(message: str, evidence: Iterable[int] = (), *, final: bool = False) -> Finding:
    return Finding(Status.FAIL, message, _in_order(evidence), final)


def undecided(message: str, evidence: Iterable[int] = ()) -> Finding:
    return Finding(Status.INCONCLUSIVE, message, _in_order(evidence))


def nothing_to_see(why: str, status: Status = Status.PASS) -> Finding:
    return Finding(status, f"nothing to look at: {why}", vacuous=True)


def worst(statuses: Iterable[Status]) -> Status:
    found = {Status.PASS, *statuses}
    return next(status for status in EXIT_CODES if status in found)


def overall(verdicts: Iterable[Verdict]) -> Status:
    return worst(each.verdict for each in verdicts if each.required)


def summed_up(findings: Iterable[Finding], if_all_pass: str) -> Finding:
    """Return the first of the worst findings, with the evidence of all that are as bad."""
    findings = list(findings)
    status = worst(each.status for each in findings)
    alike = [each for each in findings if each.status is status]
    evidence = _in_order(seq for each in alike for seq in each.evidence)
    if status is Status.PASS:
        return passed(if_all_pass, evidence)
    more = f" (and {len(alike) - 1:,} more)" if len(alike) > 1 else ""
    return structs.replace(alike[0], message=alike[0].message + more, evidence=evidence)


def _in_order(evidence: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted(set(evidence)))
