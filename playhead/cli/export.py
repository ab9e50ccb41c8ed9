"""`playhead export`."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from playhead.cli.data import PathsArgument, load_database, load_run, progress
from playhead.console import say
from playhead_analysis.export import Target
from playhead_core.errors import PlayheadError
from playhead_core.words import count


def export(
    to: Annotated[Target, typer.Option(help="The format. cassette is the way back from jsonl.")],
    out: Annotated[
        str,
        typer.Option(metavar="PATH", help="A file if it has an extension, and otherwise a folder."),
    ],
    paths: PathsArgument = None,
) -> None:
    """Write cassettes as JSON lines, HAR, Parquet tables or OpenTelemetry spans."""
    from playhead.paths import find_all
    from playhead_analysis.export import parquet, writing

    if not out:
        raise PlayheadError("--out is empty: give a file or a folder")
    cassettes = find_all(paths or [])
    if to is Target.PARQUET:
        if Path(out).is_file():
            raise PlayheadError(f"{out} is a file, and Parquet needs a folder for its tables")
        writing.check_destinations(parquet.files_in(Path(out)).values(), cassettes)
        parquet.write(load_database(paths), Path(out))
    else:
        writer = writing.WRITERS[to]
        files = writing.plan(cassettes, writer, out)
        # The files take the cassettes in this same order.
        with closing(load_run(*found) for found in progress(cassettes)) as runs:
            for file, held in files.items():
                writer.write(islice(runs, len(held)), file)
    say(f"exported {count(len(cassettes), 'run')} to {out}")
