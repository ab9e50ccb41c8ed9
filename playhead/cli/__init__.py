"""The command line. A command imports what it needs when it runs, so that each starts quickly."""

import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from playhead.cli import plain_help, plain_values
from playhead.console import exiting_on_error

# Each is a function or a group of commands, as `MODULE.NAME` in this package.
COMMANDS = {
    "record": "runs.record",
    "replay": "runs.replay",
    "doctor": "runs.doctor",
    "noise": "noise.noise",
    "wrap": "runs.wrap",
    "serve": "runs.serve",
    "show": "show.show",
    "sql": "sql.sql",
    "metrics": "metrics.metrics",
    "diff": "diff.diff",
    "check": "check.check",
    "report": "report.report",
    "init": "init.init",
    "test": "suite.suite",
    "results": "results.results",
    "baseline": "baseline.baseline",
    "mock": "mock.mock",
    "verify": "verify.verify",
    "import": "import_.import_",
    "export": "export.export",
    "lint": "lint.lint",
    "scrub": "lint.scrub",
    "hook": "hook.hook",
    "schema": "schema.schema",
    "mcp-server": "mcp_server.mcp_server",
    "demo": "demo.demo",
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"playhead {version('playhead')}")
        raise typer.Exit


def playhead(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Record an AI agent's model and MCP traffic, replay it in CI, and query it in SQL."""


def application(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=plain_values.Group,
        callback=playhead,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in names:
        module, _, attribute = COMMANDS[name].partition(".")
        command = getattr(import_module(f"{__name__}.{module}"), attribute)
        if isinstance(command, typer.Typer):
            for each in command.registered_commands:
                each.cls = plain_help.Command
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=plain_help.Command)(command)
    return app


def main() -> None:
    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    with exiting_on_error():
        application(asked or COMMANDS)(prog_name="playhead")
