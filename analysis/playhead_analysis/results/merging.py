"""Folders of results as one, where a case may be in several."""

from collections.abc import Iterable

from msgspec import structs

from playhead_analysis.results.outcome import TrialOutcome, grouped


def merged(outcomes: Iterable[TrialOutcome]) -> list[TrialOutcome]:
    """A later run replaces an earlier one, unless both are live samples of the same scenario.

    Those all count, under new repeat numbers, so that running again cannot hide a failure.
    """
    result = []
    for of_case in grouped(sorted(outcomes, key=_age), lambda each: each.case).values():
        current = [each for each in of_case if each.fingerprint == of_case[-1].fingerprint]
        repeats = grouped(current, lambda each: each.repeat)
        kept = [_still_counting(runs) for runs in repeats.values()]
        result += [runs[0] for runs in kept]
        further = [each for runs in kept for each in runs[1:]]
        result += [
            structs.replace(each, repeat=repeat)
            for repeat, each in enumerate(further, max(repeats) + 1)
        ]
    return result


def _age(outcome: TrialOutcome) -> float:
    return outcome.started_at.timestamp() if outcome.started_at else 0


def _still_counting(runs: list[TrialOutcome]) -> list[TrialOutcome]:
    if not runs[-1].is_sample:
        return runs[-1:]
    # Copies of one run began at the same time.
    return list({each.started_at: each for each in runs if each.is_sample}.values())
