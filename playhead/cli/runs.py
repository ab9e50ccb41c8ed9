"""`record`, `replay`, `doctor` and `wrap`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from playhead import paths
from playhead.cli import options
from playhead_core.errors import Exit, PlayheadError

if TYPE_CHECKING:
    from playhead.run.summary import Summary
    from playhead.settings import Settings
    from playhead_core.run_info import Mode


@options.with_shared
def record(
    context: typer.Context,
    cassette: options.CassetteName,
    command: options.Command,
    summary: options.SummaryFile = None,
    **shared: Any,
) -> None:
    """Run an agent, and record its traffic."""
    from playhead.run.record import record

    conclude(
        "record", summary, lambda: record(paths.to_write(cassette), command, settings_of(context))
    )


@options.with_shared
def replay(
    context: typer.Context,
    cassette: options.CassetteName,
    command: options.Command,
    out: Annotated[
        str | None, typer.Option(metavar="CASSETTE", help="Keep this run here, and not as @last.")
    ] = None,
    allow_unplayed: Annotated[
        bool | None,
        typer.Option("--allow-unplayed", help="Pass even if recorded calls go unasked."),
    ] = None,
    exact: Annotated[
        bool | None, typer.Option("--exact", help="Let no folder, date or id differ.")
    ] = None,
    pace: Annotated[
        float | None, typer.Option(min=0, help="1 keeps the recorded timing; 0 answers at once.")
    ] = None,
    isolate: options.Isolate = None,
    live: Annotated[
        list[str] | None,
        typer.Option(metavar="model|mcp|mcp:NAME|http", help="Send these calls live."),
    ] = None,
    live_from: Annotated[
        int | None, typer.Option(min=0, metavar="SEQ", help="Replay up to here, then go live.")
    ] = None,
    record_misses: Annotated[
        bool, typer.Option("--record-misses", help="Send misses live, and update the cassette.")
    ] = False,
    summary: options.SummaryFile = None,
    **shared: Any,
) -> None:
    """Run an agent against a cassette, with no upstream."""
    from playhead.run.replay import Replay
    from playhead_replayer.live_plan import LivePlan
    from playhead_replayer.matching import Matcher

    def run() -> "Summary":
        plan = LivePlan.parse(live or (), live_from, record_misses)
        replay = Replay(paths.to_read(cassette), command, settings_of(context), Matcher, plan)
        return replay.run(paths.to_write(out) if out else None)

    conclude("replay", summary, run)


@options.with_shared
def doctor(
    context: typer.Context,
    cassette: options.CassetteName,
    command: options.Command,
    isolate: options.Isolate = None,
    **shared: Any,
) -> None:
    """Replay offline, and print settings for what varies by itself."""
    from playhead.run.doctor import doctor

    raise typer.Exit(doctor(paths.to_read(cassette), command, settings_of(context)))


def wrap(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What cassettes call the server.")],
    server: Annotated[list[str], typer.Argument(metavar="-- SERVER...", help="Its command.")],
) -> None:
    """Put a stdio MCP server on the timeline.

    Use this as the server's command. Outside a run it just starts the server.
    """
    from playhead_recorder.wrapper import wrap

    wrap(name, server)


def settings_of(context: typer.Context) -> "Settings":
    from playhead import settings

    flags: dict[str, Any] = dict(context.params)
    flags["tag"] = options.parse_tags(flags.get("tag"))
    flags["via"] = flags.get("via") and str(flags["via"])
    return settings.load(flags)


def conclude(mode: "Mode", summary_file: Path | None, run: Callable[[], "Summary"]) -> NoReturn:
    from playhead.run.summary import Summary

    try:
        summary = run()
    except PlayheadError as error:
        if summary_file:
            Summary(mode=mode, exit_code=Exit.ERROR, error=str(error)).write(summary_file)
        raise
    if summary_file:
        summary.write(summary_file)
    # Everything is on disk, and tearing the interpreter down would take a tenth of a short run.
    sys.stdout.flush()
    os._exit(summary.exit_code)
