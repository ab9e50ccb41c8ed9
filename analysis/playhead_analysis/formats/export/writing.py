"""Decides which file each run goes to, and writes them."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from playhead_analysis.formats.export import ExportFormat, atif, har, otlp
from playhead_analysis.run import AnalysedRun
from playhead_core import cassette
from playhead_core.errors import PlayheadError
from playhead_core.forms import BINARY, JSON_LINES, TEXT

type Named = tuple[str, Path]


class Writer(NamedTuple):
    extension: str
    write: Callable[[Iterable[AnalysedRun], Path], None]
    # A cassette holds one run, and its extension decides its form.
    is_cassette: bool = False
    holds_one: bool = False


def _save(runs: Iterable[AnalysedRun], path: Path) -> None:
    [run] = runs
    cassette.save(run.cassette, path)


# Parquet is not here: it is written from the tables, and not run by run.
WRITERS = {
    ExportFormat.TEXT: Writer(TEXT, _save, is_cassette=True),
    ExportFormat.JSONL: Writer(JSON_LINES, _save, is_cassette=True),
    ExportFormat.CASSETTE: Writer(BINARY, _save, is_cassette=True),
    ExportFormat.HAR: Writer(".har", har.write),
    ExportFormat.OTLP: Writer(".json", otlp.write),
    ExportFormat.ATIF: Writer(".json", atif.write, holds_one=True),
}


def plan(cassettes: Sequence[Named], writer: Writer, out: str) -> dict[Path, list[Named]]:
    """Map each output file to the cassettes that go into it. Raise if data would be lost."""
    path = Path(out)
    if out.endswith(os.sep) or path.is_dir() or not (path.suffix or path.exists()):
        files = _one_each(cassettes, path, writer.extension)
    elif (writer.is_cassette or writer.holds_one) and len(cassettes) > 1:
        raise PlayheadError(f"{out} cannot hold {len(cassettes):,} runs: give a folder as --out")
    elif writer.is_cassette and path.suffix != writer.extension:
        raise PlayheadError(f"--out must end in {writer.extension}, or in / for a folder: {out}")
    else:
        files = {path: list(cassettes)}
    _check_destinations(files, cassettes)
    for file in () if writer.is_cassette else files:
        if file.suffix in (BINARY, TEXT):
            raise PlayheadError(f"{file} would not be a cassette: end it in {writer.extension}")
    return files


def _check_destinations(files: Iterable[Path], cassettes: Sequence[Named]) -> None:
    # By inode, to see through links and file systems that ignore case.
    inputs = {_identity(path) for _, path in cassettes}
    for file in filter(Path.exists, files):
        if _identity(file) in inputs:
            raise PlayheadError(f"{file} is one of the inputs: choose another --out")
        if not file.is_file():
            raise PlayheadError(f"{file} is in the way, and is not a file: choose another --out")


def _one_each(cassettes: Sequence[Named], folder: Path, extension: str) -> dict[Path, list[Named]]:
    files: dict[Path, list[Named]] = {}
    for name, path in cassettes:
        if (file := folder / f"{name}{extension}") in files:
            raise PlayheadError(f"{files[file][0][1]} and {path} would both become {file}")
        files[file] = [(name, path)]
    return files


def _identity(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_dev, found.st_ino
