"""`playhead export`."""

from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playhead.cli.data import ClusterOption, PathsArgument, load_database, load_run, progress
from playhead.console import say
from playhead_analysis.export import Target
from playhead_core.errors import PlayheadError
from playhead_core.words import count

if TYPE_CHECKING:
    from playhead.paths import Found


def export(
    to: Annotated[Target, typer.Option(help="The format. cassette is the way back from jsonl.")],
    out: Annotated[
        str,
        typer.Option(metavar="PATH", help="A file if it has an extension, and otherwise a folder."),
    ],
    paths: PathsArgument = None,
    cluster: ClusterOption = None,
) -> None:
    """Write cassettes as JSON lines, HAR, Parquet tables or OpenTelemetry spans."""
    from playhead.paths import find_all
    from playhead_analysis.export import writing

    if not out:
        raise PlayheadError("--out is empty: give a file or a folder")
    if cluster is not None and to is not Target.PARQUET:
        raise PlayheadError("--cluster goes only with --to parquet")
    cassettes = find_all(paths or [])
    if to is Target.PARQUET:
        _to_parquet(cassettes, Path(out), cluster)
    else:
        writer = writing.WRITERS[to]
        files = writing.plan(cassettes, writer, out)
        # The files take the cassettes in this same order.
        with closing(load_run(*found) for found in progress(cassettes)) as runs:
            for file, held in files.items():
                writer.write(islice(runs, len(held)), file)
    say(f"exported {count(len(cassettes), 'run')} to {out}")


def _to_parquet(cassettes: list["Found"], folder: Path, address: str | None) -> None:
    from playhead import api, settings
    from playhead.executors import local
    from playhead_analysis.export import parquet, parquet_folder

    batches = parquet.batches(cassettes)
    with ExitStack() as stack:
        draft = stack.enter_context(parquet_folder.drafting(folder))
        if address is None and len(batches) == 1:
            # The index may have their rows already.
            pieces = parquet.pieces_of(api.open_cassettes(cassettes, progress), draft)
            parts = parquet.parts_of(pieces, draft, local.Inline())
        else:
            prices = settings.load().prices
            if address is None:
                executor = stack.enter_context(local.processes())
            else:
                from playhead.executors.cluster import cluster

                ends = {cassettes[0].path.parent, cassettes[-1].path.parent}
                executor = stack.enter_context(cluster(address, ends, [folder]))
            pieces = parquet.pieces_of_batches(batches, prices, draft, executor, progress)
            parts = parquet.parts_of(pieces, draft, executor)
        parquet_folder.publish(parts, draft, folder)
    # For its warnings of what the tables leave out.
    load_database([str(folder)])
