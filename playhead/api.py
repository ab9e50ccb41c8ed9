"""The Python interface. Users reach it as `playhead.connect`."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection

from playhead.project import settings
from playhead.project.paths import INDEX, Found, find_all, make_state
from playhead_analysis.db import gaps, index
from playhead_analysis.db.database import Database
from playhead_analysis.db.parquet.manifest import is_export
from playhead_analysis.db.parquet.reading import open_export
from playhead_core.errors import PlayheadError

type _Path = str | os.PathLike[str]


def connect(paths: _Path | Iterable[_Path] | None = None) -> DuckDBPyConnection:
    """A DuckDB connection with the tables and macros of `playhead sql`.

    Each path is a cassette, a folder or a glob; the default is `cassettes/`. A lone path may be a
    Parquet export. The tables are read-only, and show the cassettes as they are now. Raises
    `PlayheadError` if one is missing or damaged, and warns of what the tables leave out.
    """
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    database = open_database([os.fspath(path) for path in paths or ()])
    for warning in gaps.describe(database):
        warnings.warn(warning, stacklevel=2)
    return database.connection


def open_database(given: Sequence[str], progress: index.Progress | None = None) -> Database:
    for path in filter(is_export, given):
        if len(given) > 1:
            raise PlayheadError(f"{path} is a Parquet export, and must be the only PATH")
        return open_export(Path(path))
    return open_cassettes(find_all(given), progress)


def open_cassettes(found: Iterable[Found], progress: index.Progress | None = None) -> Database:
    return index.open_database(found, _index_folder(), settings.load().prices, progress)


def _index_folder() -> Path | None:
    try:
        # The index makes its own folder, which only its owner may read.
        return make_state() / INDEX
    except OSError:
        return None
