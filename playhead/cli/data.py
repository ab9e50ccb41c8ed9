"""What the commands that print data share: their arguments, loading runs, and stdout."""

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playhead.console import say_cut_off
from playhead_analysis.output.rows import Format, Screen

if TYPE_CHECKING:
    from playhead_analysis.run import Run

FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
PathsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="PATH",
        help="Cassettes, folders or globs. The default is cassettes/.",
        show_default=False,
    ),
]


def load_run(name: str, path: Path) -> "Run":
    from playhead_analysis.run import Run
    from playhead_core.cassette import load

    cassette = load(path)
    if cassette.closing is None:
        say_cut_off(path)
    return Run(name, path, cassette)


def load_one(given: str) -> "Run":
    from playhead import paths

    return load_run(*paths.find_all([str(paths.to_read(given))])[0])


def screen() -> Screen:
    if not sys.stdout.isatty():
        return Screen()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Screen(shutil.get_terminal_size().columns, colour)


def emit(text: str) -> None:
    """Print in UTF-8, whatever the locale. A reader that leaves early, as `head` does, may."""
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # Python flushes stdout again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
