"""Provides the options and the output functions of the commands that print data."""

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playhead.console import say
from playhead.project.loading import open_database, progress
from playhead_analysis.render.rows import Format, Screen
from playhead_core.errors import PlayheadError
from playhead_core.forms import EXTENSIONS

if TYPE_CHECKING:
    from playhead_analysis.db.database import Database

FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
PathsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="PATH",
        help="Cassettes, folders or globs. The default is cassettes/.",
        show_default=False,
    ),
]
ClusterOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]


def _check_junit_path(path: Path | None) -> Path | None:
    if path and (path.is_dir() or path.suffix in (".yaml", ".yml", *EXTENSIONS)):
        raise PlayheadError(f"--junit would overwrite {path}: give it a file such as junit.xml")
    return path


JunitOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", callback=_check_junit_path, help="Also write JUnit XML."),
]


def write_junit(path: Path | None, xml: bytes) -> None:
    from playhead_core.files import replacing

    if path:
        with replacing(path) as file:
            file.write(xml)


def load_database(given: list[str] | None) -> "Database":
    from playhead_analysis.db.database import coverage_warnings

    database = open_database(given or [], progress)
    for warning in coverage_warnings(database):
        say(warning)
    return database


def screen() -> Screen:
    if not sys.stdout.isatty():
        return Screen()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Screen(shutil.get_terminal_size().columns, colour)


def emit(text: str) -> None:
    """Print in UTF-8 whatever the locale, and ignore a reader that leaves early, such as `head`."""
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # Python flushes stdout again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
