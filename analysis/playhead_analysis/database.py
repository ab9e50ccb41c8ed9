"""Runs as DuckDB tables, in memory."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import duckdb
import msgspec

from playhead_analysis.output.rows import Rows
from playhead_analysis.run import Run
from playhead_analysis.schema import Table
from playhead_analysis.tables import TABLES
from playhead_core import jsonvalue
from playhead_core.errors import PlayheadError
from playhead_core.limits import MIB

# Rows go in as JSON lines, many to a statement: DuckDB takes Python values one slow call each.
_INSERT = "INSERT INTO {} SELECT unnest(from_json(line, ?)) FROM unnest(split(?, chr(10))) _(line)"
_BATCH_BYTES = 16 * MIB
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_QUOTED_QUERY = re.compile(r"\n\s*LINE \d+:.*", re.DOTALL)


class QueryError(PlayheadError):
    pass


class Database:
    def __init__(self, runs: Iterable[Run] = ()) -> None:
        """Keeps no run once its rows are made, so give it many through a generator."""
        self._connection = duckdb.connect()
        # Without the last, a mistyped table name could find a Python variable.
        self._connection.execute(
            "SET TimeZone = 'UTC'; SET enable_progress_bar = false;"
            "SET autoinstall_known_extensions = false; SET python_enable_replacements = false"
        )
        for table in TABLES:
            self._connection.execute(table.definition())
        self._run_ids: set[str] = set()
        self._waiting = {table.name: bytearray() for table in TABLES}
        for run in runs:
            self.add(run)

    def add(self, run: Run) -> None:
        if run.id in self._run_ids:
            return
        self._run_ids.add(run.id)
        for table in TABLES:
            for row in table.rows(run):
                self._waiting[table.name] += _json_line(row)
                if len(self._waiting[table.name]) > _BATCH_BYTES:
                    self._insert_waiting(table)

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        for table in TABLES:
            self._insert_waiting(table)
        return self._connection

    def query(self, sql: str, parameters: Mapping[str, object] | None = None) -> Rows:
        """The rows of the last statement, with JSON columns parsed."""
        connection = self.connection
        try:
            if not connection.extract_statements(sql):
                raise QueryError("the query is empty")
            described = connection.execute(sql, parameters).description
            fetched = connection.fetchall()
        except duckdb.Error as error:
            # Later lines hold suggestions, and then the query again.
            raise QueryError(" ".join(_QUOTED_QUERY.sub("", str(error)).split())) from None
        is_json = [str(column[1]) == "JSON" for column in described]
        if any(is_json):
            fetched = [tuple(map(_parsed, row, is_json)) for row in fetched]
        return Rows([column[0] for column in described], fetched)

    def _insert_waiting(self, table: Table[Any]) -> None:
        if lines := self._waiting[table.name]:
            types = json.dumps({column.name: column.type for column in table.columns})
            self._connection.execute(_INSERT.format(table.name), [types, lines.decode().rstrip()])
            lines.clear()


def _json_line(row: dict[str, object]) -> bytes:
    try:
        return msgspec.json.encode(row) + b"\n"
    except UnicodeEncodeError:
        # Half an emoji, as JavaScript clients leave when they cut a string. DuckDB refuses it.
        text = json.dumps(msgspec.to_builtins(row), ensure_ascii=False)
        return _SURROGATE.sub("\ufffd", text).encode() + b"\n"


def _parsed(value: Any, is_json: bool) -> object:
    try:
        return jsonvalue.parse(value) if is_json and value is not None else value
    except ValueError:
        return value
