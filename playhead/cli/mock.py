"""`playhead mock serve` and `playhead mock draft`."""

from pathlib import Path
from typing import Annotated

import typer

from playhead.cli import options
from playhead.console import say

mock = typer.Typer(
    help="Serve a stateful MCP mock, or draft one from a cassette.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@mock.command()
def serve(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A mock's file, or its folder.")],
    http: Annotated[
        bool, typer.Option("--http", help="Listen on loopback, and print the URL.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Implies --http. The default is any free port."),
    ] = None,
    token: options.Token = None,
) -> None:
    """Run a mock as an MCP server, over stdio or HTTP."""
    from playhead.mocking import serving

    raise typer.Exit(serving.serve(path, (port or 0) if http else port, token))


@mock.command()
def draft(
    cassette: options.CassetteName,
    server: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this one of the cassette's servers.")
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Write DIR/NAME/mock.yaml for each server.")
    ] = Path("mocks"),
    force: Annotated[bool, typer.Option("--force", help="Replace mocks that exist.")] = False,
) -> None:
    """Write a mock of a cassette's server, with its real schemas."""
    from playhead.cli.data import load_one
    from playhead.mocking.drafting import write_drafts

    for path in write_drafts(load_one(cassette), server, out, force=force):
        say(f"wrote {path}")
