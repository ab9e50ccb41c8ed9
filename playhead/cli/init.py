"""`playhead init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from playhead.cli.data import emit, load_one


def init(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", file_okay=False, help="The project's folder.")
    ] = Path(),
    cassette: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="CASSETTE",
            help="Draft scenarios from this cassette in place of the examples.",
        ),
    ] = None,
) -> None:
    """Write a starter project for `playhead test`.

    It has an example agent, scenarios that pass with no key, a baseline and a CI workflow.
    """
    from playhead.scenarios import drafting, scaffold

    there = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    if cassette:
        files = drafting.draft(load_one(cassette), folder)
        scaffold.write_new(files)
        written = list(files)
        first = shlex.quote(str(written[0].relative_to(folder)))
        advice = f"Read them, and then: {there}playhead test {first}"
    else:
        written = scaffold.start_project(folder)
        advice = f"Next: {there}playhead test"
    emit("".join(f"Wrote {path}\n" for path in written) + f"{advice}\n")
