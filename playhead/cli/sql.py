"""`playhead sql`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from playhead.cli.data import FormatOption, PathsArgument, emit, load_database, screen
from playhead_analysis.render.rows import Format


def sql(
    query: Annotated[
        str | None,
        typer.Argument(
            metavar="QUERY", help="In DuckDB's SQL. Without one, the tables are listed."
        ),
    ] = None,
    paths: PathsArgument = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Query cassettes in SQL.

    \b
        playhead sql
        playhead sql "select tool, count(*) from tool_calls group by all"
        playhead sql "select model, sum(cost_usd) from model_calls group by all" runs/
    """
    from playhead_analysis.render.formats import render

    if query is None:
        from playhead_analysis.db.tables.reference import listing

        emit(listing(format, screen()))
        return
    database = load_database(paths)
    with _ending_on_ctrl_c():
        rows = database.query(query)
    emit(render(rows, format, screen()))


@contextmanager
def _ending_on_ctrl_c() -> Iterator[None]:
    """DuckDB can go a long time without looking at Python's signals."""
    earlier = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)
