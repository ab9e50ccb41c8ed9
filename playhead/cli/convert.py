"""Defines `playhead export` and `playhead import`."""

from contextlib import AbstractContextManager, closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playhead.cli.data import ClusterOption, PathsArgument
from playhead.console import say
from playhead.project.loading import load_run, progress
from playhead_analysis.formats.export import ExportFormat
from playhead_core.errors import Exit, PlayheadError
from playhead_core.words import count

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from playhead.project.paths import Found


def export(
    to: Annotated[ExportFormat, typer.Option(help="The format. cassette is the binary form.")],
    out: Annotated[
        str,
        typer.Option(metavar="PATH", help="A file if it has an extension, and otherwise a folder."),
    ],
    paths: PathsArgument = None,
    cluster: ClusterOption = None,
) -> None:
    """Write cassettes as text, HAR, Parquet, OTLP or ATIF."""
    from playhead.project.paths import find_all
    from playhead_analysis.formats.export import writing

    if not out:
        raise PlayheadError("--out is empty: give a file or a folder")
    if cluster is not None and to is not ExportFormat.PARQUET:
        raise PlayheadError("--cluster goes only with --to parquet")
    cassettes = find_all(paths or [])
    if to is ExportFormat.PARQUET:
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
    from playhead.project import loading, settings
    from playhead_analysis.db.database import coverage_warnings
    from playhead_analysis.db.parquet_reader import open_export
    from playhead_analysis.formats.export import parquet

    batches, database = parquet.batches(cassettes), None
    with parquet.drafting(folder) as draft:
        if address is None and len(batches) == 1:
            # It would be over before a process had started, and the index may have the rows.
            database = loading.open_cassettes(cassettes, progress)
            parts = parquet.parts_of_database(database, draft)
        else:
            analysis = settings.load().analysis
            with _executor(address, cassettes, folder) as executor:
                parts = parquet.parts_of_batches(batches, analysis, draft, executor, progress)
        parquet.publish(parts, draft, folder)
        warnings = coverage_warnings(database or open_export(folder))
    for warning in warnings:
        say(warning)


def _executor(
    address: str | None, cassettes: list["Found"], folder: Path
) -> AbstractContextManager["Executor"]:
    if address is None:
        from playhead.executors.local import processes

        return processes()
    from playhead.executors.cluster import cluster

    return cluster(address, {cassettes[0].path.parent, cassettes[-1].path.parent}, [folder])


def import_(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Files, folders or globs.")],
    out: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="The folder for the cassettes.")
    ] = Path("cassettes"),
    force: Annotated[
        bool, typer.Option("--force", help="Replace cassettes that were not made by an import.")
    ] = False,
    split: Annotated[
        bool,
        typer.Option(
            "--split",
            help="Make NAME-N.cassette of each top-level conversation N. PATH may be a cassette.",
        ),
    ] = False,
) -> None:
    """Import other tools' recordings, and agents' logs and traces.

    It reads VCR.py, Ruby VCR, HAR and mitmproxy; and Claude Code, Codex, OpenTelemetry, Langfuse,
    ATIF and tau-bench, whose runs can be analysed but not replayed.

    NAME.yaml becomes DIR/NAME.cassette, and a folder's tree is kept. Credentials are scrubbed.
    A file that cannot be read is named, the rest are imported, and the exit code is 2.
    """
    from playhead.executors.local import processes
    from playhead.project import settings
    from playhead.project.importing import Importer

    importer = Importer(out, settings.load(), processes, force=force, split=split)
    importer.import_all(paths)
    if importer.failures:
        raise typer.Exit(Exit.ERROR)
