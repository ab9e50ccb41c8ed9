"""`record`, `replay`, `doctor`, `serve` and `wrap`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playhead.cli import options
from playhead.engine.command import conclude
from playhead.project import paths
from playhead_core.errors import PlayheadError

if TYPE_CHECKING:
    from playhead.engine.result import Summary
    from playhead.project.settings import Settings


@options.with_shared
def record(
    context: typer.Context,
    cassette: options.CassetteName,
    command: options.Command,
    summary: options.SummaryFile = None,
    **shared: Any,
) -> None:
    """Run an agent, and record its traffic."""
    from playhead.engine.record import record

    conclude(
        "record", summary, lambda: record(paths.to_write(cassette), command, settings_of(context))
    )


@options.with_shared
def replay(
    context: typer.Context,
    cassette: options.CassetteName,
    command: options.Command,
    out: options.Out = None,
    allow_unplayed: options.AllowUnplayed = None,
    allow_drift: options.AllowDrift = None,
    exact: Annotated[
        bool | None,
        typer.Option("--exact", help="Count a different folder, date, id or duration as a miss."),
    ] = None,
    pace: options.Pace = None,
    isolate: options.Isolate = None,
    live: Annotated[
        list[str] | None,
        typer.Option(
            metavar="model|mcp|mcp:NAME|http", help="Send this kind of call to the real upstream."
        ),
    ] = None,
    live_from: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="SEQ",
            help="Go live from this exchange on. `playhead show` lists the numbers.",
        ),
    ] = None,
    record_misses: Annotated[
        bool, typer.Option("--record-misses", help="Send misses live, and update the cassette.")
    ] = False,
    summary: options.SummaryFile = None,
    **shared: Any,
) -> None:
    """Run an agent against a cassette, with no upstream."""
    from playhead.engine.replay import Replay, strictly
    from playhead_replayer.live.plan import LivePlan

    def run() -> "Summary":
        plan = LivePlan.parse(live or (), live_from, record_misses)
        replay = Replay(paths.to_read(cassette), command, settings_of(context), strictly, plan)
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
    """Find what varies between runs, and suggest settings for it.

    Replays offline, plays on past differences that look like noise, and prints the settings that
    would allow them. Changes no file. Exits 1 if anything varies.
    """
    from playhead.engine.doctor import doctor

    raise typer.Exit(doctor(paths.to_read(cassette), command, settings_of(context)))


@options.with_shared
def serve(
    context: typer.Context,
    cassette: options.CassetteName,
    record: Annotated[
        bool, typer.Option("--record", help="Record. The default is to replay.")
    ] = False,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Containers need 0.0.0.0.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 takes any free one.")
    ] = 0,
    token: options.Token = None,
    env_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also write the variables to this file, for docker run --env-file."
        ),
    ] = None,
    out: options.Out = None,
    allow_unplayed: options.AllowUnplayed = None,
    allow_drift: options.AllowDrift = None,
    pace: options.Pace = None,
    summary: options.SummaryFile = None,
    **shared: Any,
) -> None:
    """Replay or record for clients that you start yourself.

    For an IDE, a container or a test runner. Prints the environment variables that clients need,
    and ends on Ctrl-C or SIGTERM.
    """
    from playhead.engine.record import record as record_run
    from playhead.engine.replay import Replay, strictly
    from playhead.engine.session import Serving
    from playhead_recorder.endpoint import ListenOptions

    def run() -> "Summary":
        serving, settings = (
            Serving(ListenOptions(host, port, token), env_file),
            settings_of(context),
        )
        if record:
            return record_run(paths.to_write(cassette), serving, settings)
        replay = Replay(paths.to_read(cassette), serving, settings, strictly)
        return replay.run(paths.to_write(out) if out else None)

    conclude("record" if record else "replay", summary, run)


def wrap(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The server's name in cassettes.")],
    server: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- SERVER", help="The command that starts the server."),
    ] = None,
    record: Annotated[
        str | None, typer.Option(metavar="CASSETTE", help="Record only this server's traffic.")
    ] = None,
    replay: Annotated[
        str | None,
        typer.Option(
            metavar="CASSETTE", help="Answer from this cassette, and do not start the server."
        ),
    ] = None,
    allow_unplayed: options.AllowUnplayed = None,
) -> None:
    """Start a stdio MCP server so that Playhead sees its traffic.

    Use this as the server's command in the agent's configuration. Outside `playhead record` and
    `playhead replay` it only starts the server, unless you give --record or --replay.
    """
    from playhead_recorder import discovery
    from playhead_recorder.stdio import wrapper

    if record and replay:
        raise PlayheadError("give --record or --replay, not both")
    if not (server or replay):
        raise PlayheadError("give the server's command after --")
    # A run around the wrapper has the say, so that its replay cannot be taken live from a config.
    if not (record or replay) or discovery.named_run() or discovery.ancestral_run():
        wrapper.wrap(name, server or ["false"])
    from playhead.engine.standalone import record_alone, replay_alone

    words, settings = server or [], settings_of(context)
    if record:
        conclude(
            "record", None, lambda: record_alone(paths.to_write(record), name, words, settings)
        )
    conclude(
        "replay", None, lambda: replay_alone(paths.to_read(replay or ""), name, words, settings)
    )


def settings_of(context: typer.Context) -> "Settings":
    from playhead.project import settings

    flags: dict[str, Any] = dict(context.params)
    flags["tag"] = options.parse_tags(flags.get("tag"))
    flags["via"] = flags.get("via") and str(flags["via"])
    return settings.load(flags)
