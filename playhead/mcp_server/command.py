"""Defines `playhead mcp-server`."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from playhead_core.errors import PlayheadError


def mcp_server(
    workspace: Annotated[
        Path,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="The project's folder. Paths outside it are refused.",
        ),
    ] = Path(),
    pass_env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,...", help="Variables that runs may inherit, by name or glob."),
    ] = None,
    allow_record: Annotated[
        bool, typer.Option("--allow-record", help="Let runs call live models, and record.")
    ] = False,
) -> None:
    """Let a coding agent use Playhead, as an MCP server on stdio.

    Its tools read cassettes, run SQL, and draft and run scenarios.
    """
    from playhead_core.words import comma_separated

    allowed = comma_separated(pass_env)
    if any("=" in name for name in allowed):
        raise PlayheadError("--pass-env takes names, not values: set the variable for the server")
    from playhead.mcp_server.server import Server

    # A thread waits on stdin, and would keep Ctrl-C from ending this. Children see it go.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Server(workspace, os.environ, allowed, allow_record).run()
