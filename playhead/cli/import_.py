"""`playhead import`."""

from pathlib import Path
from typing import Annotated

import typer

from playhead_core.errors import Exit


def import_(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Recordings, folders or globs.")
    ],
    out: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="The folder for the cassettes.")
    ] = Path("cassettes"),
    force: Annotated[
        bool, typer.Option("--force", help="Replace cassettes that were not made by an import.")
    ] = False,
) -> None:
    """Import VCR.py, Ruby VCR, HAR and mitmproxy recordings.

    NAME.yaml becomes DIR/NAME.cassette, and a folder's tree is kept. Credentials are scrubbed.
    A file that cannot be read is named, the rest are imported, and the exit code is 2.
    """
    from playhead.imports import Importer
    from playhead.project import settings

    importer = Importer(out, settings.load().secret, force=force)
    importer.import_all(paths)
    if importer.failures:
        raise typer.Exit(Exit.ERROR)
