"""The command line. A command imports what it needs when it runs, so that each starts quickly."""

import os
import sys
from typing import Annotated

import typer

from playhead.cli import (
    check,
    demo,
    diff,
    export,
    hygiene,
    import_,
    metrics,
    runs,
    show,
    sql,
    verify,
)
from playhead.console import say
from playhead_core.errors import Exit, PlayheadError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"playhead {version('playhead')}")
        raise typer.Exit


@app.callback()
def playhead(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Record an AI agent's model and MCP traffic, replay it in CI, and query it in SQL."""


for command in (
    runs.record,
    runs.replay,
    runs.doctor,
    runs.wrap,
    runs.serve,
    show.show,
    sql.sql,
    metrics.metrics,
    diff.diff,
    check.check,
    verify.verify,
    export.export,
    hygiene.lint,
    hygiene.scrub,
    demo.demo,
):
    app.command()(command)
app.command("import")(import_.import_)


def main() -> None:
    try:
        app(prog_name="playhead")
    except PlayheadError as error:
        say(str(error))
        sys.exit(Exit.ERROR)
    except OSError as error:
        say(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))
        sys.exit(Exit.ERROR)
