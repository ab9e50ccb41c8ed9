"""`playhead metrics`."""

from typing import Annotated

import typer

from playhead.cli.data import FormatOption, PathsArgument, emit, load_run, screen
from playhead.console import say
from playhead_analysis.output.rows import Format


def metrics(
    paths: PathsArgument = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TOOL,...",
            help="The tools that each run should call. Adds the hit and unnecessary-call rates.",
        ),
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print each run's calls, success and hit rates, tokens and cost."""
    from playhead.paths import find_all
    from playhead_analysis import metrics as figures
    from playhead_analysis.database import Database
    from playhead_analysis.output.formats import render

    expected = [name.strip() for name in ",".join(expect or []).split(",") if name.strip()]
    database = Database(load_run(*found) for found in find_all(paths or []))
    rows = figures.metrics(database, expected if expect else None)
    for_people = format in (Format.TABLE, Format.MARKDOWN)
    emit(render(figures.for_reading(rows) if for_people else rows, format, screen()))
    if caveat := figures.caveat(rows):
        say(caveat)
