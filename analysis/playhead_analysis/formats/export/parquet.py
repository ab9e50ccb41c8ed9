"""Writes the tables as Parquet, and replaces the last export so that no reader sees both.

Tasks turn *batches* of cassettes into small files (*pieces*), and join those into large *parts*.
Each attempt at a task writes under a new name in a *draft* folder, and counts only once it has
returned. So a task can be killed, or run twice at once.
"""

import fcntl
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from playhead_analysis.db import parquet_reader
from playhead_analysis.db.database import Database, one_line
from playhead_analysis.db.index import Progress
from playhead_analysis.db.parquet_reader import Manifest, ParquetDatabase, scan
from playhead_analysis.db.schema import RUN_ID, Table, quoted
from playhead_analysis.db.store import Store
from playhead_analysis.db.tables import TABLES
from playhead_analysis.settings import AnalysisSettings
from playhead_core.errors import PlayheadError
from playhead_core.limits import MIB

type _Named = tuple[str, Path]

PARTITION = "run_month"
PART_BYTES = 128 * MIB
# Of cassettes: the least is a second or two of work, and the most bounds a worker's memory.
LEAST_BATCH_BYTES = MIB
_MOST_BATCH_BYTES = 16 * MIB
_BATCHES_WANTED = 256
# Opening a cassette costs as much as reading so many bytes of one.
_OPENING_BYTES = 1024

_OPTIONS = "FORMAT parquet, PARQUET_VERSION V1, COMPRESSION zstd"
_MONTHS = (
    f"SELECT run_id, coalesce(strftime(started_at, '%Y-%m'), 'unknown') AS {PARTITION} FROM runs"
)


class Piece(NamedTuple):
    # Where its rows belong: the table's folder, and the partition's in that.
    place: Path
    file: Path
    size: int


def batches(cassettes: Sequence[_Named]) -> list[list[_Named]]:
    sizes = [path.stat().st_size + _OPENING_BYTES for _, path in cassettes]
    most = min(max(sum(sizes) // _BATCHES_WANTED, LEAST_BATCH_BYTES), _MOST_BATCH_BYTES)
    return list(_bundled(zip(cassettes, sizes, strict=True), most))


def parts_of_database(database: Database, draft: Path) -> list[Piece]:
    """Write every table of an open database into the draft, and return the files."""
    pieces = _pieces_of(database, draft)
    return [*pieces, *_rest_of(database, pieces, draft)]


def parts_of_batches(
    work: Sequence[Sequence[_Named]],
    settings: AnalysisSettings,
    draft: Path,
    executor: Executor,
    progress: Progress,
) -> list[Piece]:
    """Write every table of the batches on an executor, and return a few large files."""
    futures = [executor.submit(_read, batch, Path.cwd(), settings, draft) for batch in work]
    # Progress counts cassettes.
    steps = [future for future, batch in zip(futures, work, strict=True) for _ in batch]
    for future in progress(steps):
        future.result()
    pieces = [piece for future in futures for piece in future.result()]
    rest = executor.submit(_rest_from_files, pieces, draft)
    by_place: dict[Path, list[tuple[Piece, int]]] = {}
    for piece in pieces:
        by_place.setdefault(piece.place, []).append((piece, piece.size))
    bundles = [bundle for sized in by_place.values() for bundle in _bundled(sized, PART_BYTES)]
    joined = [executor.submit(_join, bundle, draft) for bundle in bundles if len(bundle) > 1]
    lone = [bundle[0] for bundle in bundles if len(bundle) == 1]
    return [*(future.result() for future in joined), *lone, *rest.result()]


def _read(
    batch: Sequence[_Named], base: Path, settings: AnalysisSettings, draft: Path
) -> list[Piece]:
    """Write the pieces for one batch of cassettes, whose paths are relative to `base`."""
    from playhead_analysis.run import AnalysedRun
    from playhead_core.cassette import load

    store, selected = Store(), []
    with store.connection:
        # The other cores have batches of their own.
        store.connection.execute("SET threads = 1")
        store.attach()
        for name, path in batch:
            store.add(run := AnalysedRun(name, base / path, load(base / path), settings))
            selected.append((run.id, name, path))
        store.flush()
        return _pieces_of(Database(store, selected), draft)


def _join(pieces: Sequence[Piece], draft: Path) -> Piece:
    with Store().connection as connection:
        # Lets row groups be cut by size, as long messages need. One thread keeps the order anyway.
        connection.execute("SET threads = 1; SET preserve_insertion_order = false")
        query = f"FROM {scan(piece.file for piece in pieces)}"
        file = _copy(connection, query, draft, "ROW_GROUP_SIZE_BYTES '64MiB'")
    return Piece(pieces[0].place, file, file.stat().st_size)


def _rest_from_files(pieces: Sequence[Piece], draft: Path) -> list[Piece]:
    files: dict[str, list[Path]] = {}
    for piece in pieces:
        files.setdefault(piece.place.parts[0], []).append(piece.file)
    database = ParquetDatabase(files)
    with database.connection:
        return list(_rest_of(database, pieces, draft))


def _pieces_of(database: Database, draft: Path) -> list[Piece]:
    """Write a piece for each month of each table that has a `run_id`."""
    pieces = []
    database.connection.execute(f"CREATE TEMP TABLE months AS {_MONTHS}")
    for table in filter(_is_by_run, TABLES):
        query = (
            f"SELECT {_portable(table)}, {PARTITION} FROM {table.name} JOIN months USING (run_id)"
        )
        folder = _copy(database.connection, query, draft, f"PARTITION_BY ({PARTITION})")
        for file in sorted(folder.glob("*/*")):
            pieces.append(Piece(Path(table.name, file.parent.name), file, file.stat().st_size))
    return pieces


def _rest_of(database: Database, pieces: Sequence[Piece], draft: Path) -> Iterator[Piece]:
    """Write the tables that total all runs, and the empty ones, whose columns readers need."""
    written = {piece.place.parts[0] for piece in pieces}
    for table in (each for each in TABLES if each.name not in written):
        file = _copy(database.connection, f"SELECT {_portable(table)} FROM {table.name}", draft)
        place = Path(table.name, pieces[0].place.name if _is_by_run(table) else "")
        yield Piece(place, file, file.stat().st_size)


def _copy(connection: duckdb.DuckDBPyConnection, query: str, draft: Path, *options: str) -> Path:
    # Fails if the export has been given up, where DuckDB might make the draft's folder again.
    (attempt := draft / os.urandom(8).hex()).mkdir()
    target = attempt / "rows"
    try:
        connection.execute(
            f"COPY ({query}) TO {quoted(target)} ({', '.join([_OPTIONS, *options])})"
        )
    except duckdb.Error as error:
        raise PlayheadError(f"cannot write Parquet: {one_line(error)}") from None
    return target


def _is_by_run(table: Table[Any]) -> bool:
    return RUN_ID in table.columns


def _portable(table: Table[Any]) -> str:
    """Return a select list that casts JSON columns to text, since Hive has no JSON type."""
    return ", ".join(
        f'"{each.name}"::{each.type.replace("JSON", "VARCHAR")} AS "{each.name}"'
        for each in table.columns
    )


def _bundled[Item](sized: Iterable[tuple[Item, int]], most: int) -> Iterator[list[Item]]:
    """Group items in order into lists of total size up to `most`. A larger item goes alone."""
    bundle: list[Item] = []
    total = 0
    for item, size in sized:
        if bundle and total + size > most:
            yield bundle
            bundle, total = [], 0
        bundle.append(item)
        total += size
    if bundle:
        yield bundle


_WORK = ".playhead-export"
# What readers of Hive's layout skip, such as `.DS_Store` and `_SUCCESS`.
_HIDDEN = (".", "_")


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Lock the export's folder, and yield an empty draft folder that is removed afterwards."""
    if folder.exists() and not folder.is_dir():
        raise PlayheadError(f"{folder} is a file, and Parquet needs a folder for its tables")
    is_new, work = not folder.exists(), folder.absolute() / _WORK
    work.mkdir(parents=True, exist_ok=True)
    with (work / "lock").open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last holder may have removed it since it was opened.
            os.stat(lock.name)
        except (BlockingIOError, FileNotFoundError):
            raise PlayheadError(f"another export is writing {folder}") from None
        try:
            for killed in work.glob("*/"):
                shutil.rmtree(killed, ignore_errors=True)
            _others_files(folder)
            (draft := work / os.urandom(4).hex()).mkdir()
            yield draft
        finally:
            _remove(work)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()


def publish(parts: Iterable[Piece], draft: Path, folder: Path) -> None:
    """Move the parts into the export, inside `drafting`. All the old tables are removed first."""
    new, old = draft / "new", draft / "old"
    sizes, numbers = {}, Counter[Path]()
    for part in parts:
        # With the draft's name, so that a reader of the last export cannot go on into this one.
        name = part.place / f"part-{numbers[part.place]:05}-{draft.name}.parquet"
        numbers[part.place] += 1
        sizes[name.as_posix()] = part.size
        (new / part.place).mkdir(parents=True, exist_ok=True)
        with part.file.replace(new / name).open("rb") as file:
            os.fsync(file.fileno())
    for name in _others_files(folder):
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / name, new / name, follow_symlinks=False)
    Manifest(1, complete=False, parts=_own_parts(folder) | sizes).save(folder)
    old.mkdir()
    for table in TABLES:
        with suppress(FileNotFoundError):
            (folder / table.name).rename(old / table.name)
    for table in TABLES:
        (new / table.name).rename(folder / table.name)
    Manifest(1, complete=True, parts=dict(sorted(sizes.items()))).save(folder)


def _own_parts(folder: Path) -> dict[str, int]:
    return parquet_reader.read(folder).parts if parquet_reader.is_export(folder) else {}


def _others_files(folder: Path) -> list[Path]:
    """List hidden files in the tables' folders. Raise on any other that no export wrote."""
    own, hidden = _own_parts(folder), []
    for path in (each for table in TABLES for each in _files_at(folder / table.name)):
        name = path.relative_to(folder)
        if any(step.startswith(_HIDDEN) for step in name.parts):
            hidden.append(name)
        elif name.as_posix() not in own:
            raise PlayheadError(
                f"{path} is in the way, and no export wrote it: move it, or choose another --out"
            )
    return hidden


def _files_at(path: Path) -> Iterator[Path]:
    """Yield every file at or below a path, counting a symbolic link as a file."""
    if path.is_symlink() or path.is_file():
        yield path
    elif path.is_dir():
        for each in sorted(path.iterdir()):
            yield from _files_at(each)


def _remove(work: Path) -> None:
    """Delete the work folder, renaming drafts first so that running tasks cannot add files."""
    for draft in list(work.glob("*/")):
        with suppress(OSError):
            draft.rename(draft.with_suffix(".over"))
    shutil.rmtree(work, ignore_errors=True)
