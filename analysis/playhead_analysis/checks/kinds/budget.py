"""Checks a run's tokens, cost, time and number of calls against limits."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, Self

from pydantic import NonNegativeFloat, NonNegativeInt, model_validator

from playhead_analysis.checks.check import Check, seqs
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.verdicts import Finding, failed, passed, summed_up, undecided
from playhead_analysis.render.cells import as_text
from playhead_analysis.run import AnalysedRun, input_tokens, last_heard_ms, output_tokens
from playhead_core.protocols import mcp
from playhead_core.protocols.dialects.base import bare_url


class Budget(Check):
    """The run stayed within its limits."""

    kind: Literal["budget"]
    max_tokens: NonNegativeInt | None = None
    """Input and output together, cached input included."""
    max_cost_usd: NonNegativeFloat | None = None
    """What the model calls cost when they were live."""
    max_seconds: NonNegativeFloat | None = None
    """How long the run took; a replay counts its recorded timings."""
    max_turns: NonNegativeInt | None = None
    """Model calls that were answered."""
    max_tool_calls: NonNegativeInt | None = None
    """Tool calls, failed ones included."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self._limits():
            raise ValueError(f"needs one of {', '.join(_MEASURES)}")
        return self

    def decide(self, context: CheckContext) -> Finding:
        findings = [_compare(key, limit, context.run) for key, limit in self._limits().items()]
        return summed_up(findings, ", ".join(each.message for each in findings))

    def _limits(self) -> dict[str, float]:
        return self.model_dump(include=set(_MEASURES), exclude_none=True)


class _Spent(NamedTuple):
    amount: float
    evidence: Iterable[int]
    # Why the true amount may be higher.
    doubt: str | None = None


def _compare(key: str, limit: float, run: AnalysedRun) -> Finding:
    amount, evidence, doubt = _MEASURES[key](run)
    # Rounded, so that the noise of binary fractions cannot exceed a limit that is just met.
    amount = round(amount, 12)
    name, shown, most = key.removeprefix("max_"), as_text(amount), as_text(limit)
    if amount > limit:
        return failed(f"{name} {shown} is over the limit of {most}", evidence, final=True)
    if doubt:
        return undecided(f"{name} is not known: {doubt}", evidence)
    return passed(f"{name} {shown} of {most}", evidence)


def _model_doubt(run: AnalysedRun, is_partial: bool = False, why: str = "") -> str | None:
    if run.undecoded:
        first = run.exchanges[min(run.undecoded)].request
        return f"{bare_url(first.url)} may be billed, and was not decoded"
    if not run.model_calls:
        return "the run has no model traffic"
    return why if is_partial else None


def _tokens(run: AnalysedRun) -> _Spent:
    read, written = run.billed(input_tokens), run.billed(output_tokens)
    counts = [*read.values(), *written.values()]
    doubt = _model_doubt(run, None in counts, "a model call reports no usage")
    return _Spent(sum(each or 0 for each in counts), read, doubt)


def _cost(run: AnalysedRun) -> _Spent:
    costs = run.billed(run.cost_usd)
    why = "a model call has no usage, or no price (set one in playhead.toml)"
    doubt = _model_doubt(run, None in run.costs, why)
    return _Spent(sum(cost or 0 for cost in costs.values()), costs, doubt)


def _seconds(run: AnalysedRun) -> _Spent:
    if not run.cassette.header.timed:
        return _Spent(0, [], "the cassette has no timings")
    waits = [
        each
        for each in run.exchanges
        if not (each.traits.is_mcp and mcp.is_listening(each.request))
    ]
    # A replay is over sooner than its recorded timings, so those are laid end to end again.
    start = longest = 0.0
    running: list[tuple[int, float]] = []
    for each in waits:
        start = max([start, *(end for until, end in running if until < each.seq)])
        running = [(until, end) for until, end in running if until >= each.seq]
        until = each.seq + each.ending.overlaps if each.ending else len(run.exchanges)
        begun = start if run.cassette.header.mode == "replay" else each.at_ms
        running.append((until, begun + last_heard_ms(each)))
        longest = max(longest, running[-1][1])
    footer = run.cassette.footer
    elapsed = max(longest, (footer.duration_ms if footer else None) or 0)
    return _Spent(round(elapsed / 1000, 3), [each.seq for each in waits])


def _turns(run: AnalysedRun) -> _Spent:
    # A trace may count a reply's tokens, and leave out what it said.
    unsaid = (seq for seq, call in run.model_calls.items() if call.reply.usage.output_tokens)
    said = {*run.parts.reply_ids, *(unsaid if run.cassette.header.trace else ())}
    answered = [seq for seq in sorted(said) if not run.outcomes[seq].failure]
    turns = sum(run.model_calls[seq].reply.turns for seq in answered)
    return _Spent(turns, answered, _model_doubt(run))


def _tool_calls(run: AnalysedRun) -> _Spent:
    doubt = "the trace leaves out what the model said" if run.hiding_tool_calls else None
    return _Spent(len(run.tool_calls), seqs(run.tool_calls), doubt)


_MEASURES: dict[str, Callable[[AnalysedRun], _Spent]] = {
    "max_tokens": _tokens,
    "max_cost_usd": _cost,
    "max_seconds": _seconds,
    "max_turns": _turns,
    "max_tool_calls": _tool_calls,
}
