"""Runs a check's query on one run's tables, where it can change nothing and reach no file."""

from weakref import WeakKeyDictionary

import duckdb

from playhead_analysis.db.database import Database, QueryError, one_line
from playhead_analysis.render.rows import Rows
from playhead_analysis.run import AnalysedRun

_MOST_ROWS = 100_000
_MOST_MILLISECONDS = 60_000
_LOCK_DOWN = f"""
    SET python_enable_replacements = false;
    SET autoload_known_extensions = false;
    SET temp_directory = '';
    SET max_execution_time = {_MOST_MILLISECONDS};
    SET enable_external_access = false;
    SET lock_configuration = true;
"""

# A run's checks share its database, which goes when the run does.
_databases: WeakKeyDictionary[AnalysedRun, Database] = WeakKeyDictionary()


def check_statement(query: str) -> None:
    """Raise `ValueError` unless the query is a single SELECT."""
    try:
        statements = duckdb.extract_statements(query)
    except duckdb.Error as error:
        raise ValueError(one_line(error)) from None
    if [each.type for each in statements] != [duckdb.StatementType.SELECT]:
        raise ValueError("must be one SELECT statement, since a check only reads")


def select(run: AnalysedRun, query: str) -> Rows:
    if run not in _databases:
        database = Database.of(run)
        database.connection.execute(_LOCK_DOWN)
        _databases[run] = database
    try:
        result = _databases[run].connection.execute(query)
        rows = Rows([column[0] for column in result.description], result.fetchmany(_MOST_ROWS + 1))
    except duckdb.Error as error:
        raise QueryError(one_line(error)) from None
    if len(rows.values) > _MOST_ROWS:
        raise QueryError(f"its result is over the limit of {_MOST_ROWS:,} rows")
    return rows
