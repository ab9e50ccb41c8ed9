"""`playhead sql`."""

from typing import Annotated

import typer

from playhead.cli.data import FormatOption, PathsArgument, emit, load_run, screen
from playhead_analysis.output.rows import Format


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="In DuckDB's SQL.")],
    paths: PathsArgument = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Query cassettes in SQL.

    The tables are runs, exchanges, model_calls, tool_calls and run_metrics. For example:

    \b
        playhead sql "select tool, count(*) from tool_calls group by all"
        playhead sql "describe model_calls"
    """
    from playhead.paths import find_all
    from playhead_analysis.database import Database
    from playhead_analysis.output.formats import render

    database = Database(load_run(*found) for found in find_all(paths or []))
    emit(render(database.query(query), format, screen()))
