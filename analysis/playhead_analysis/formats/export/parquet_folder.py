"""Puts a Parquet export in the place of the last, so that no reader sees rows of both."""

import fcntl
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from playhead_analysis.db.parquet import manifest
from playhead_analysis.db.parquet.manifest import Manifest
from playhead_analysis.db.tables import TABLES
from playhead_analysis.formats.export.parquet import Piece
from playhead_core.errors import PlayheadError

_WORK = ".playhead-export"
# What readers of Hive's layout skip, such as `.DS_Store` and `_SUCCESS`.
_HIDDEN = (".", "_")


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """As the folder's only writer. Gives an empty folder inside it, which ends with the block."""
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
    """Only while drafting. All the old tables leave before a new one comes, each in one step."""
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
    return manifest.read(folder).parts if manifest.is_export(folder) else {}


def _others_files(folder: Path) -> list[Path]:
    """The hidden ones in the tables' folders. Any other would be lost, or read as rows."""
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
    """A link counts as a file."""
    if path.is_symlink() or path.is_file():
        yield path
    elif path.is_dir():
        for each in sorted(path.iterdir()):
            yield from _files_at(each)


def _remove(work: Path) -> None:
    """Moved first, so that a task which is still running can begin no file there."""
    for draft in list(work.glob("*/")):
        with suppress(OSError):
            draft.rename(draft.with_suffix(".over"))
    shutil.rmtree(work, ignore_errors=True)
