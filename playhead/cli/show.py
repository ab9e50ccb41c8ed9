"""`playhead show`."""

from typing import Annotated

import typer

from playhead.cli.data import FormatOption, emit, load_one, screen
from playhead_analysis.render.rows import Format
from playhead_core.errors import PlayheadError


def show(
    cassette: Annotated[str, typer.Argument(metavar="CASSETTE", help="A name, a file or @last.")],
    seq: Annotated[
        int | None, typer.Argument(metavar="SEQ", help="The exchange to print in full.")
    ] = None,
    transcript: Annotated[
        bool,
        typer.Option(
            "--transcript", help="Print all that was said, without timings or ids, for git diff."
        ),
    ] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print a run's timeline, or one exchange in full."""
    from playhead_analysis.render.show import one_exchange, timeline

    if transcript and (seq is not None or format is not Format.TABLE):
        raise PlayheadError("--transcript is the whole run as text, so takes no SEQ or --format")
    run = load_one(cassette)
    if transcript:
        from playhead_analysis.render.transcript import transcript as transcript_of

        emit(transcript_of(run))
    elif seq is None:
        emit(timeline(run, format, screen()))
    else:
        emit(one_exchange(run, seq, format, screen()))
