"""Checks a run with a SQL query over its tables."""

from typing import TYPE_CHECKING, Literal

from pydantic import field_validator

from playhead_analysis.checks.check import Check
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.verdicts import (
    Finding,
    Status,
    failed,
    nothing_to_see,
    passed,
    undecided,
)
from playhead_analysis.render.cells import as_json
from playhead_core.config import Text
from playhead_core.errors import PlayheadError
from playhead_core.words import count, shorten

if TYPE_CHECKING:
    from playhead_analysis.render.rows import Rows

_EVIDENCE_COLUMNS = ("seq", "model_seq", "mcp_seq")


class Sql(Check):
    """A query over this one run finds nothing wrong."""

    kind: Literal["sql"]
    query: Text
    """One SELECT over the tables of `playhead sql`."""
    expect: Literal["no_rows", True] = "no_rows"
    """`no_rows`: each row is a violation. `true`: the first column is true in each row."""

    @field_validator("query")
    @classmethod
    def _only_reads(cls, query: str) -> str:
        from playhead_analysis.db.database import check_statement

        check_statement(query)
        return query

    def subject(self) -> str:
        return self.query

    def decide(self, context: CheckContext) -> Finding:
        from playhead_analysis.db.database import select

        try:
            rows = select(context.run, self.query)
        except PlayheadError as error:
            return Finding(Status.INFRA_ERROR, f"the query failed: {error}", final=True)
        if self.expect is True:
            return _all_true(rows, context)
        if not (found := rows.objects()):
            return passed("the query found no rows")
        is_condition = len(found) == len(rows.columns) == 1 and rows.values[0][0] is True
        hint = "; if that is a pass, add `expect: true`" if is_condition else ""
        message = f"the query found {count(len(found), 'row')}: {_shown(found[0])}{hint}"
        # A row that cites no exchange may stand for one that is missing.
        evidence = _evidence(found, context)
        return failed(message, evidence, final=bool(evidence))


def _all_true(rows: "Rows", context: CheckContext) -> Finding:
    if not (found := rows.objects()):
        return nothing_to_see("the query found no rows", Status.INCONCLUSIVE)
    first = rows.columns[0]
    if not all(isinstance(row[first], bool | None) for row in found):
        message = f"the query's first column, {first}, is not true or false"
        return Finding(Status.INFRA_ERROR, message, final=True)
    if false := [row for row in found if row[first] is False]:
        message = f"false in {count(len(false), 'row')}: {_shown(false[0])}"
        return failed(message, _evidence(false, context))
    if null := [row for row in found if row[first] is None]:
        return undecided(f"NULL in {count(len(null), 'row')}", _evidence(null, context))
    return passed(f"true in {count(len(found), 'row')}", _evidence(found, context))


def _shown(row: dict[str, object]) -> str:
    return shorten(as_json(row), 160)


def _evidence(rows: list[dict[str, object]], context: CheckContext) -> list[int]:
    values = (row.get(column) for row in rows for column in _EVIDENCE_COLUMNS)
    return [seq for seq in values if type(seq) is int and 0 <= seq < len(context.run.exchanges)]
