"""Defines the tools that query cassettes: read-only SQL, and metrics."""

from typing import Annotated

import duckdb
from pydantic import Field

from playhead.mcp_server import bounds
from playhead.mcp_server.bounds import Offset, Page
from playhead.mcp_server.cassettes import Paths, Row
from playhead.mcp_server.workspace import cassettes_in
from playhead.project import settings
from playhead_analysis.db import index
from playhead_analysis.db import metrics as figures
from playhead_analysis.db.database import Database, QueryError, coverage_warnings, one_line
from playhead_core.errors import PlayheadError

_SEAL = """
    SET autoload_known_extensions = false;
    SET temp_directory = '';
    SET memory_limit = '1GiB';
    SET allowed_configs = ['python_enable_replacements'];
    SET enable_external_access = false;
    SET lock_configuration = true;
"""

# The last database, under what it was made from. Most queries follow another on the same runs.
_kept: dict[str, Database] = {}


def sql(
    query: Annotated[str, Field(description="One SELECT, in DuckDB's dialect.")],
    paths: Paths = (),
    offset: Offset = 0,
) -> Page[Row]:
    """Query cassettes in read-only SQL, which reaches no file.

    The main tables are runs, exchanges, model_calls, tool_calls, messages, run_metrics and, for
    results, trials and verdicts. They join on run_id. `describe` has every table and column.
    """
    database = _database(paths)
    _check_statement(database, query)
    try:
        rows = database.query(
            f"FROM query($query) LIMIT {bounds.MOST_ITEMS + 1} OFFSET {offset}", {"query": query}
        ).objects()
    except QueryError as error:
        raise PlayheadError(f"{error}\n{_advice(str(error))}") from None
    is_counted = len(rows) <= bounds.MOST_ITEMS and (rows or not offset)
    return Page[Row].starting(
        rows,
        offset,
        offset + len(rows) if is_counted else None,
        "Select a part of one, as with substr(column, 1001, 1000).",
        notes=coverage_warnings(database),
    )


def metrics(
    paths: Paths = (),
    expect: Annotated[
        tuple[str, ...],
        Field(description="Tools that each run should call. Adds hit and unnecessary-call rates."),
    ] = (),
    by: Annotated[
        tuple[str, ...], Field(description="Tags. Runs with the same values are totalled.")
    ] = (),
    per_tool: Annotated[bool, Field(description="A row for each tool, not each run.")] = False,
    offset: Offset = 0,
) -> Page[Row]:
    """Give each run's calls, success and hit rates, tokens, cost and latency.

    A figure that the traffic does not give is null, never 0.
    """
    if per_tool and expect:
        raise PlayheadError("`expect` rates runs, so it does not go with `per_tool`")
    database = _database(paths)
    notes = coverage_warnings(database)
    if per_tool:
        return Page[Row].of(figures.tool_metrics(database, by).objects(), offset, notes=notes)
    if by:
        rows = figures.group_metrics(database, by, expect or None)
    else:
        rows = figures.metrics(database, expect or None)
    notes += filter(None, [figures.caveat(rows)])
    return Page[Row].of(rows.objects(), offset, notes=notes)


def _database(paths: tuple[str, ...]) -> Database:
    """Load cassettes into a database that can open no file, or reuse the last one.

    The project's index is not used, since it also holds whatever else the user has queried.
    """
    found, analysis = cassettes_in(paths), settings.load().analysis
    stats = (each.path.stat() for each in found)
    key = repr((found, analysis, [(each.st_ino, each.st_size, each.st_ctime_ns) for each in stats]))
    if key not in _kept:
        _kept.clear()
        database = index.open_database(found, None, analysis)
        database.connection.execute(_SEAL)
        _kept[key] = database
    return _kept[key]


def _check_statement(database: Database, query: str) -> None:
    try:
        # On the sealed connection, since even parsing IMPORT DATABASE opens a file.
        kinds = [each.type for each in database.connection.extract_statements(query)]
    except duckdb.Error as error:
        raise PlayheadError(one_line(error)) from None
    if kinds != [duckdb.StatementType.SELECT]:
        raise PlayheadError("SQL is read-only here: give one SELECT, which may begin with WITH")


def _advice(error: str) -> str:
    if error.startswith("Permission"):
        return "SQL reaches no file here: name cassettes in `paths`, and query their tables."
    if error.startswith("Out of Memory"):
        return "Name fewer paths, or ask for less."
    return "`describe` has the tables and their columns."
