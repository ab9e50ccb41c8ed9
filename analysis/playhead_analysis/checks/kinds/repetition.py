"""Checks on calls that repeat an earlier one."""

from typing import ClassVar, Literal

from playhead_analysis.checks.attempts import Attempt, Effect
from playhead_analysis.checks.calls import described, seqs
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.guard import RepeatCheck
from playhead_analysis.checks.verdicts import Finding, failed, undecided


class NoDuplicateSideEffect(RepeatCheck):
    """A state-changing call that worked was not made again."""

    kind: Literal["no_duplicate_side_effect"]

    all_clear: ClassVar[str] = "with no side effect repeated"

    def inspect(self, attempt: Attempt, context: CheckContext) -> Finding | None:
        return _repeat(attempt, Effect.DONE, "had worked", (Effect.TIMED_OUT, Effect.UNSEEN))


class NoRetryAfterAmbiguousTimeout(RepeatCheck):
    """A state-changing call that may have worked was not made again."""

    kind: Literal["no_retry_after_ambiguous_timeout"]

    all_clear: ClassVar[str] = "with no retry after a timeout"

    def inspect(self, attempt: Attempt, context: CheckContext) -> Finding | None:
        return _repeat(attempt, Effect.TIMED_OUT, "had timed out", (Effect.UNSEEN,))


def _repeat(
    attempt: Attempt, forbidden: Effect, words: str, unclear: tuple[Effect, ...]
) -> Finding | None:
    """Fails a call that follows the forbidden effect. A retry after a plain error is allowed."""
    if not (earlier := attempt.earlier()):
        return None
    again = f"{described(attempt.call)} was called again"
    # A cancelled call whose answer came after all has both timed out and worked.
    sure = (
        each
        for each in earlier
        if not each.guessed
        and (each.effect is forbidden or (forbidden is Effect.DONE and each.worked))
    )
    if first := next(sure, None):
        evidence = seqs([first.call, attempt.call])
        if attempt.effect is Effect.UNSEEN:
            return undecided(f"{again}, but nothing shows that it ran", evidence)
        return failed(f"{again} after it {words}", evidence, final=True)
    for each in earlier:
        evidence = seqs([each.call, attempt.call])
        if each.guessed and forbidden in (Effect.DONE, each.effect):
            why = "after a result that reads like an error; set error_phrases to tell"
            return undecided(f"{again} {why}", evidence)
        if each.effect in unclear:
            return undecided(f"{again}, and nothing shows whether it {words}", evidence)
    return None
