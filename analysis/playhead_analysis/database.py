"""What users query: views of the chosen runs in a store."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from playhead_analysis.output.rows import Rows
from playhead_analysis.schema import Table, sql_file, typed
from playhead_analysis.store import Store, json_line
from playhead_analysis.tables import INTERNAL, TABLES
from playhead_analysis.tables.traffic import RUNS
from playhead_core import jsonvalue
from playhead_core.errors import PlayheadError

if TYPE_CHECKING:
    from playhead_analysis.run import Run

_QUOTED_QUERY = re.compile(r"\n\s*LINE \d+:.*", re.DOTALL)
_SELECTED = {"run_id": "VARCHAR", "name": "VARCHAR", "path": "VARCHAR"}


class QueryError(PlayheadError):
    pass


class Database:
    def __init__(self, runs: Iterable["Run"] = (), *, store: Store | None = None) -> None:
        """Keeps no run once its rows are made, so give it many through a generator."""
        if store is None:
            store = Store()
            store.attach()
        self._store = store
        self._selected: set[str] = set()
        self._newly_selected = bytearray()
        store.connection.execute(
            "CREATE SCHEMA internal;"
            "CREATE TABLE internal.selected (run_id VARCHAR, name VARCHAR, path VARCHAR)"
        )
        for run in runs:
            self.add(run)

    def add(self, run: "Run") -> None:
        if run.id not in self._selected:
            self._store.add(run)
            self.select(run.id, run.name, run.path)

    def select(self, run_id: str, name: str, path: Path) -> None:
        """Let queries see a run that is in the store. Its name depends on how it was asked for."""
        self._selected.add(run_id)
        self._newly_selected += json_line({"run_id": run_id, "name": name, "path": str(path)})

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        self._store.flush()
        self._store.insert("internal.selected", _SELECTED, self._newly_selected)
        self._newly_selected.clear()
        return self._with_views

    def query(self, sql: str, parameters: Mapping[str, object] | None = None) -> Rows:
        """The rows of the last statement, with JSON columns parsed."""
        connection = self.connection
        # Otherwise a mistyped table name could find a Python variable.
        connection.execute("SET python_enable_replacements = false")
        try:
            if not connection.extract_statements(sql):
                raise QueryError("the query is empty")
            described = connection.execute(sql, parameters).description
            fetched = connection.fetchall()
        except duckdb.Error as error:
            raise QueryError(one_line(error)) from None
        is_json = [str(column[1]) == "JSON" for column in described]
        if any(is_json):
            fetched = [tuple(map(_parsed, row, is_json)) for row in fetched]
        return Rows([column[0] for column in described], fetched)

    @cached_property
    def _with_views(self) -> duckdb.DuckDBPyConnection:
        views = [f"CREATE VIEW internal.{table.name} AS {_view(table)};" for table in INTERNAL]
        views += [f"CREATE VIEW {table.name} AS {_view(table)};" for table in TABLES]
        self._store.connection.execute("".join(views) + sql_file("macros"))
        return self._store.connection


def one_line(error: duckdb.Error) -> str:
    # Later lines hold suggestions, and then the query again.
    return " ".join(_QUOTED_QUERY.sub("", str(error)).split())


def _view(table: Table[Any]) -> str:
    if table.query:
        return f"SELECT {typed(table.columns)} FROM ({table.query})"
    if table is RUNS:
        return (
            "SELECT selected.*, runs.* EXCLUDE (run_id, name, path)"
            " FROM internal.selected JOIN stored.runs USING (run_id) ORDER BY selected.name"
        )
    return f"FROM stored.{table.name} WHERE run_id IN (SELECT run_id FROM internal.selected)"


def _parsed(value: Any, is_json: bool) -> object:
    try:
        return jsonvalue.parse(value) if is_json and value is not None else value
    except ValueError:
        return value
