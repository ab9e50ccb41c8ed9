"""`playhead show`."""

from typing import Annotated

import typer

from playhead.cli.data import FormatOption, emit, load_one, screen
from playhead_analysis.output.rows import Format


def show(
    cassette: Annotated[str, typer.Argument(metavar="CASSETTE", help="A name, a file or @last.")],
    seq: Annotated[
        int | None, typer.Argument(metavar="SEQ", help="The exchange to print in full.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print a run's timeline, or one exchange in full."""
    from playhead_analysis.show import one_exchange, timeline

    run = load_one(cassette)
    if seq is None:
        emit(timeline(run, format, screen()))
    else:
        emit(one_exchange(run, seq, format, screen()))
