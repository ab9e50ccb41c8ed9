"""Figures for each run."""

from collections.abc import Callable, Sequence
from typing import Any

from playhead_analysis.database import Database
from playhead_analysis.output.rows import Rows
from playhead_analysis.schema import sql_file
from playhead_core.words import count

# By the end of a column's name.
_UNITS: dict[str, Callable[[Any], str]] = {
    "_rate": lambda rate: f"{rate:.1%}",
    "_usd": lambda usd: f"${usd:,.2f}" if usd >= 1 or not usd else f"${usd:.6f}",
    "_tokens": lambda tokens: f"{tokens:,}",
}


def metrics(database: Database, expected: Sequence[str] | None = None) -> Rows:
    """The `run_metrics` view, and given the tools that are expected, two rates more."""
    if expected is None:
        return database.query("FROM run_metrics ORDER BY name, run_id")
    return database.query(sql_file("metrics_with_expected"), {"expected": list(expected)})


def for_reading(rows: Rows) -> Rows:
    """With units, and without the columns that only a program needs."""
    columns = [name for name in rows.columns if name not in ("run_id", "unpriced_calls")]
    values = [[with_unit(name, run[name]) for name in columns] for run in rows.objects()]
    return Rows(columns, values, figures=frozenset(columns) - {"name"})


def with_unit(column: str, value: object) -> object:
    unit = next((unit for end, unit in _UNITS.items() if column.endswith(end)), None)
    return unit(value) if unit and value is not None else value


def caveat(rows: Rows) -> str | None:
    """What the totals leave out."""
    if unpriced := sum(run["unpriced_calls"] for run in rows.objects()):
        return f"totals leave out {count(unpriced, 'model call')} whose usage or price is unknown"
    return None
