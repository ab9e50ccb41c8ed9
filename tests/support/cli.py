"""Every command, for typer's `CliRunner`."""

from playhead.cli import application

app = application()
