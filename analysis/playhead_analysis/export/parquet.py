"""The tables as Parquet: a folder for each, which is what Spark and Trino call a table."""

from pathlib import Path

import duckdb

from playhead_analysis.database import Database, one_line
from playhead_analysis.schema import quoted
from playhead_analysis.tables import TABLES
from playhead_core.errors import PlayheadError
from playhead_core.files import replacing

_OPTIONS = "FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false"


def files_in(folder: Path) -> dict[str, Path]:
    return {table.name: folder / table.name / "part-0.parquet" for table in TABLES}


def write(database: Database, folder: Path) -> None:
    for table, path in files_in(folder).items():
        with replacing(path) as draft:
            # Absolute, so that DuckDB takes no `~` or `s3:` for a place of its own.
            place = quoted(Path(draft.name).absolute())
            try:
                database.connection.execute(f"COPY {table} TO {place} ({_OPTIONS})")
            except duckdb.Error as error:
                raise PlayheadError(f"cannot write {path}: {one_line(error)}") from None
