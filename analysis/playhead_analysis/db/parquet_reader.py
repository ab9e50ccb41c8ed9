"""Opens a Parquet export as a database. The export's manifest lists its files, or *parts*."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import duckdb
import msgspec

from playhead_analysis.db.database import Database, one_line
from playhead_analysis.db.schema import RUN_ID, Column, quoted, sql_file, typed
from playhead_analysis.db.store import Store
from playhead_analysis.db.tables import TABLES
from playhead_analysis.db.tables.traffic import RUNS
from playhead_core.errors import PlayheadError
from playhead_core.files import replacing

# Spark, Trino and Arrow skip a name that begins so.
NAME = "_playhead.json"

# A table's folder, perhaps a partition's, and the file: never a way out of the export.
type _Part = Annotated[str, msgspec.Meta(pattern=r"^\w+/(\w+=[\w-]+/)?[\w-]+\.parquet$")]


class Manifest(msgspec.Struct):
    format: Literal[1]
    # False while one export takes the place of another. The parts are then those of both.
    complete: bool
    # With the size of each.
    parts: dict[_Part, int]

    def save(self, folder: Path) -> None:
        with replacing(folder / NAME) as file:
            file.write(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def is_export(folder: str | Path) -> bool:
    return os.path.isfile(os.path.join(folder, NAME))


def read(folder: Path) -> Manifest:
    try:
        return msgspec.json.decode((folder / NAME).read_bytes(), type=Manifest)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise PlayheadError(f"{folder / NAME} is damaged, or a later release's: {error}") from None


class ParquetDatabase(Database):
    def __init__(self, files: Mapping[str, Sequence[Path]]) -> None:
        """Create a view over each table's files. Without files it is empty, or computed.

        A column that the files lack is NULL, since an earlier release may have written them.
        """
        self.connection = Store().connection
        statements = ["CREATE SCHEMA internal"]
        for table in TABLES:
            if table.name in files:
                source = scan(files[table.name])
                stored = self.connection.sql(f"FROM {source}").columns
                if newer := [each for each in table.columns if each.name not in stored]:
                    source = f"(SELECT *, {_nulls(newer)} FROM {source})"
            elif RUN_ID in table.columns:
                source = f"(SELECT {_nulls(table.columns)} LIMIT 0)"
            else:
                source = f"({table.query})"
            select = f"SELECT {typed(table.columns)} FROM {source}"
            order = " ORDER BY name" if table is RUNS else ""
            statements.append(f"CREATE VIEW {table.name} AS {select}{order}")
        self.connection.execute(";".join([*statements, sql_file("macros")]))


def open_export(folder: Path) -> Database:
    """Open the parts that an export's manifest lists. Raise if one is missing or has changed."""
    listed = read(folder)
    files: dict[str, list[Path]] = {}
    try:
        if not listed.complete:
            raise PlayheadError("it is being replaced, or that was cut off")
        for name, size in listed.parts.items():
            if not (part := folder / name).is_file() or part.stat().st_size != size:
                raise PlayheadError(f"{name} is missing or has changed")
            files.setdefault(name.partition("/")[0], []).append(part)
        for table in TABLES:
            # A table that is newer than the export has left no parts either.
            parts = (folder / table.name).rglob("part-*.parquet")
            if table.name not in files and (table is RUNS or any(parts)):
                raise PlayheadError(f"{NAME} lists no table {table.name}")
        return ParquetDatabase(files)
    except (PlayheadError, duckdb.Error) as error:
        cause = one_line(error) if isinstance(error, duckdb.Error) else error
        raise PlayheadError(f"cannot read the export in {folder}: {cause}; export again") from None


def scan(files: Iterable[Path]) -> str:
    # Absolute and escaped, so that DuckDB sees no `~`, `s3:` or pattern of its own in a name.
    names = ", ".join(quoted(glob.escape(str(file.absolute()))) for file in files)
    return f"read_parquet([{names}], hive_partitioning = false)"


def _nulls(columns: Iterable[Column[Any]]) -> str:
    return ", ".join(f'NULL AS "{each.name}"' for each in columns)
