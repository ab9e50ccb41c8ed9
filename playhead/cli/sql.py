"""`playhead sql`."""

from typing import Annotated

import typer

from playhead.cli.data import FormatOption, PathsArgument, emit, load_database, screen
from playhead_analysis.output.rows import Format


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
    from playhead_analysis.output.formats import render

    if query is None:
        from playhead_analysis.tables.reference import listing

        emit(listing(format, screen()))
    else:
        emit(render(load_database(paths).query(query), format, screen()))
