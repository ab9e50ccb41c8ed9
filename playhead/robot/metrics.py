"""Defines the keywords that return a run's calls, metrics and rows, and trials' statistics."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from playhead.project.loading import open_database
from playhead.robot.robot_api import conclude, dotted, keyword, log
from playhead.robot.state import Keywords
from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.checks.check import is_named
from playhead_analysis.checks.verdicts import Status
from playhead_analysis.db.database import coverage_warnings
from playhead_analysis.results import tally
from playhead_core.errors import PlayheadError
from playhead_core.words import did_you_mean

_OF_EXPECTED = ("tool_hit_rate", "unnecessary_call_rate")
# Totals, and the counts of the calls that each leaves out.
_LEFT_OUT = {
    "cost_usd": "unpriced_calls",
    "spent_usd": "unpriced_calls",
    "input_tokens": "unmetered_calls",
    "output_tokens": "unmetered_calls",
}


class MetricKeywords(Keywords):
    @keyword("Get Answer", "metrics")
    def get_answer(self) -> str | None:
        """Returns the last text that a model gave in the user's conversation, or ``None``."""
        return self._state.run.answer

    @keyword("Get Tool Calls", "metrics")
    def get_tool_calls(self, tool: str | None = None) -> Any:
        """Returns the rows of ``tool_calls`` in order: all of them, or those of one ``tool``.

        | ${calls} =    Get Tool Calls    refund
        | Should Be Equal    ${calls[0].arguments.order_id}    A-1042
        """
        rows = map(asdict, self._state.run.tool_calls)
        return dotted(
            [row for row in rows if not tool or is_named(msgspec.convert(row, ToolCall), tool)]
        )

    @keyword("Get Model Calls", "metrics")
    def get_model_calls(self) -> Any:
        """Returns the rows of ``model_calls`` in order."""
        return dotted([asdict(each) for each in self._state.run.model_calls])

    @keyword("Get Metrics", "metrics")
    def get_metrics(self, *expected: str) -> Any:
        """Returns the row of ``run_metrics``.

        Given the tools that are ``expected``, it also has ``tool_hit_rate`` and
        ``unnecessary_call_rate``.
        """
        return dotted(self._state.run.metrics(expected or None))

    @keyword("Get Metric", "metrics")
    def get_metric(self, name: str, *expected: str) -> Any:
        """Returns one column of `Get Metrics`, or ``None`` if the traffic does not say.

        | ${rate} =    Get Metric    tool_hit_rate    lookup_order    refund
        """
        return self._with_metric(name, expected)[name]

    @keyword("Metric Should Be", "metrics")
    def metric_should_be(
        self,
        name: str,
        value: float | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        """Holds a column of ``run_metrics`` to a ``value``, or to limits.

        It is inconclusive if the figure is not known, or if it leaves out calls that could change
        the verdict. For the two rates there is `Expected Tools Should Have Been Called`.

        | Metric Should Be    tool_errors    0
        | Metric Should Be    prompt_cache_hit_rate    at_least=0.5
        """
        limits = {"": value, "at least ": at_least, "at most ": at_most}
        wanted = " and ".join(f"{how}{n:.15g}" for how, n in limits.items() if n is not None)
        if not wanted:
            raise PlayheadError("give a value, at_least or at_most")
        if any(n is not None and math.isnan(n) for n in limits.values()):
            raise PlayheadError("NaN is no limit, since every figure would meet it")
        self._state.raise_any_miss()
        row = self._with_metric(name, ())
        if (found := row[name]) is None:
            return conclude(Status.INCONCLUSIVE, f"{name} is not known for this run")
        if not isinstance(found, int | float):
            raise PlayheadError(f"{name} is not a number: use Get Metric")
        apart = [n for n in (value, at_least) if n is not None and not math.isclose(found, n)]
        is_under = any(found < n for n in apart)
        tops = [n for n in (value, at_most) if n is not None]
        is_over = any(found > n and not math.isclose(found, n) for n in tops)
        message = f"{name} is {found:.15g}, and should be {wanted}"
        if not is_over and (is_under or tops) and (left_out := row.get(_LEFT_OUT.get(name, ""))):
            return conclude(Status.INCONCLUSIVE, f"{message}, but {_LEFT_OUT[name]} is {left_out}")
        return conclude(Status.FAIL if is_over or is_under else Status.PASS, message)

    @keyword("Query Run", "metrics")
    def query_run(self, query: str, parameters: dict[str, Any] | None = None) -> Any:
        """Returns the rows of a query over the tables of the current run alone.

        Give values as ``parameters``, and call them ``$name`` in the query.

        | ${rows} =    Query Run    from tool_metrics where tool = $tool    {"tool": "refund"}
        """
        return dotted(self._state.run.sql(query, **(parameters or {})))

    @keyword("Query Cassettes", "metrics")
    def query_cassettes(
        self, query: str, *paths: str, parameters: dict[str, Any] | None = None
    ) -> Any:
        """As `Query Run`, over cassettes, folders or globs. The default is ``cassettes/``."""
        database = open_database(paths)
        log("\n".join(coverage_warnings(database)))
        return dotted(database.query(query, parameters).objects())

    @keyword("Get Pass At K", "statistics")
    def get_pass_at_k(self, trials: int, passed: int, k: int) -> float | None:
        """Returns pass@k, the chance that any of ``k`` trials passes, or ``None`` with too few.

        Only live trials are samples, since a replay says the same each time.

        | ${chance} =    Get Pass At K    trials=10    passed=7    k=3
        """
        return _estimate(tally.pass_at_k, trials, passed, k)

    @keyword("Get Pass Hat K", "statistics")
    def get_pass_hat_k(self, trials: int, passed: int, k: int) -> float | None:
        """Returns pass^k, the chance that all of ``k`` trials pass, or ``None`` with too few."""
        return _estimate(tally.pass_hat_k, trials, passed, k)

    @keyword("Get Wilson Interval", "statistics")
    def get_wilson_interval(self, trials: int, passed: int) -> tuple[float, float]:
        """Returns the ends of the 95% interval of a pass rate. With no trials, they are 0 and 1.

        | ${low}    ${high} =    Get Wilson Interval    trials=10    passed=8
        """
        return _estimate(tally.wilson, trials, passed)

    def _with_metric(self, name: str, expected: Sequence[str]) -> dict[str, Any]:
        if name in _OF_EXPECTED and not expected:
            raise PlayheadError(
                f"{name} needs the tools that are expected: give them to Get Metric, or use "
                "Expected Tools Should Have Been Called"
            )
        if name not in (row := self._state.run.metrics(expected or None)):
            hint = did_you_mean(name, [*row, *_OF_EXPECTED]) or f"; there are {', '.join(row)}"
            raise PlayheadError(f"there is no metric {name!r}{hint}")
        return row


def _estimate[Figure](formula: Callable[..., Figure], *counts: int) -> Figure:
    try:
        return formula(*counts)
    except ValueError as error:
        raise PlayheadError(str(error)) from None
