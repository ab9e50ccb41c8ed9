"""`playhead metrics`."""

from typing import Annotated

import typer

from playhead.cli.data import (
    FormatOption,
    PathsArgument,
    comma_separated,
    emit,
    load_database,
    screen,
)
from playhead.console import say
from playhead_analysis.render.rows import Format
from playhead_core.errors import PlayheadError


def metrics(
    paths: PathsArgument = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TOOL,...",
            help="The tools that each run should call. Adds the hit and unnecessary-call rates.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TAG,...", help="Total the runs that have the same values of these tags."
        ),
    ] = None,
    tools: Annotated[
        bool, typer.Option("--tools", help="A row for each tool, in place of each run.")
    ] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print each run's calls, hit rates, tokens, cost and latency."""
    from playhead_analysis.db import metrics as figures
    from playhead_analysis.render.formats import render
    from playhead_analysis.render.metrics_report import run_report, tool_report

    if tools and expect:
        raise PlayheadError("--expect rates runs, so it does not go with --tools")
    tags, expected = comma_separated(by), comma_separated(expect) if expect else None
    for_people = format in (Format.TABLE, Format.MARKDOWN)
    database = load_database(paths)
    if tools:
        rows = figures.tool_metrics(database, tags)
        emit((tool_report if for_people else render)(rows, format, screen()))
        return
    if tags:
        rows = figures.group_metrics(database, tags, expected)
    else:
        rows = figures.metrics(database, expected)
    if for_people:
        total = figures.group_metrics(database, [], expected) if len(rows.values) > 1 else None
        emit(run_report(rows, total, format, screen()))
    else:
        emit(render(rows, format, screen()))
    if caveat := figures.caveat(rows):
        say(caveat)
