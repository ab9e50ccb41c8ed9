"""Defines `playhead hook`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playhead.cli.data import FormatOption, emit, screen
from playhead.console import say
from playhead.project.loading import load_run
from playhead.project.paths import find_all
from playhead_analysis.render.rows import Format, Rows
from playhead_core.errors import Exit, PlayheadError
from playhead_core.words import comma_separated

if TYPE_CHECKING:
    from playhead.agent_config.hooks.firing import Decision, Firing
    from playhead_core.jsonvalue import JsonObject

# The run and the exchange that an event is from, if it is not made up.
type _Origin = tuple[str | None, int | None]

_COLUMNS = ("run", "seq", "event", "tool", "input", "decision", "reason", "hooks", "verdict")
_ONLY_AS_DATA = ("event", "hooks")


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def hook(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help="Cassettes, whose tool calls are fired. With none, one event is made up.",
            show_default=False,
        ),
    ] = None,
    event: Annotated[
        str | None,
        _option("NAME", "The default is PreToolUse, or what --prompt or --result implies."),
    ] = None,
    tool: Annotated[
        str | None, _option("NAME", "The event's tool. With a cassette, only calls to it.")
    ] = None,
    input: Annotated[
        str | None,
        _option(
            "JSON",
            "The tool's arguments; with no tool, the event's fields. "
            "With a cassette, only calls with these arguments.",
        ),
    ] = None,
    prompt: Annotated[str | None, _option("TEXT", "What the user typed.")] = None,
    result: Annotated[str | None, _option("TEXT|JSON", "What the tool gave back.")] = None,
    settings: Annotated[
        list[Path] | None, _option("FILE", "Take the hooks from here, not .claude/settings*.json.")
    ] = None,
    expect: Annotated[
        list[str] | None,
        _option(
            "DECISION,...", "Each event must get one of these: allow, ask, defer, block, none."
        ),
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Run Claude Code's command hooks, and show what they decide.

    The hooks really run. With --expect, exits 1 if a decision differs, 3 if it rests on a hook that
    was not run or there was nothing to fire, and 2 if a hook is broken.
    """
    from playhead.agent_config.hooks import config, events
    from playhead.agent_config.hooks.firing import decisions_named, fire
    from playhead_core import jsonvalue

    expected = decisions_named(comma_separated(expect))
    if expect and not expected:
        raise PlayheadError("--expect needs a decision, such as block")
    if not (paths or event or tool) and prompt is None:
        raise PlayheadError("give a cassette, or make up an event with --tool, --prompt or --event")
    if paths and (prompt, result) != (None, None):
        raise PlayheadError("--prompt and --result make up an event, so they take no cassette")
    name = event or events.implied_event(prompt, result)
    if name not in events.EVENTS:
        raise PlayheadError(events.no_such_event(name))
    given, hooks = _object(input), config.load(Path(), settings or ())
    for warning in hooks.warnings:
        say(warning)
    if paths:
        to_fire = list(_recorded(paths, name, hooks.project, tool, given))
    else:
        parsed = jsonvalue.parse_container(result) if result and name == "PostToolUse" else None
        returned = result if parsed is None else parsed
        made = events.make_event(name, tool=tool, input=given, prompt=prompt, result=returned)
        to_fire = [((None, None), made)]
    fired = [(origin, fire(hooks, each)) for origin, each in to_fire]
    raise typer.Exit(_report(fired, expected, format))


def _object(text: str | None) -> "JsonObject | None":
    from playhead_core import jsonvalue

    try:
        value = None if text is None else jsonvalue.parse(text)
    except ValueError as error:
        raise PlayheadError(f"--input is not JSON: {error}") from None
    if text is not None and not isinstance(value, dict):
        raise PlayheadError("""--input must be a JSON object, such as '{"command": "ls"}'""")
    return value


def _recorded(
    paths: list[str], name: str, project: Path, tool: str | None, arguments: "JsonObject | None"
) -> Iterator[tuple[_Origin, "JsonObject"]]:
    from playhead.agent_config.hooks.check import events_of

    for found in find_all(paths):
        for call, event in events_of(
            load_run(*found), name, project, tool=tool, arguments=arguments
        ):
            yield (found.name, call.seq), event


def _report(
    fired: list[tuple[_Origin, "Firing"]], expected: list["Decision"], format: Format
) -> Exit:
    from playhead.agent_config.hooks.firing import check_decision
    from playhead_analysis.checks.verdicts import EXIT_CODES, Status, summed_up
    from playhead_analysis.render.formats import render

    findings = [check_decision(firing, expected) for _, firing in fired]
    verdicts = [each.status if expected else None for each in findings]
    values = [
        (*origin, *_cells(each), verdict)
        for (origin, each), verdict in zip(fired, verdicts, strict=True)
    ]
    rows = Rows(_COLUMNS, values)
    if format in (Format.JSON, Format.CSV):
        emit(render(rows, format, screen()))
    elif fired:
        emit(render(_for_people(rows), format, screen()))
    if not fired:
        say("nothing to look at: no tool call that fits would fire this event")
        return Exit.INCONCLUSIVE if expected else Exit.PASS
    skipped = {
        each.place: each.reason
        for _, firing in fired
        for each in firing.answers
        if each.decision is None
    }
    for place, reason in skipped.items():
        say(f"{place}: {reason}")
    if not expected:
        return Exit.PASS
    if (finding := summed_up(findings, "")).status is not Status.PASS:
        say(finding.message)
    return EXIT_CODES[finding.status]


def _cells(firing: "Firing") -> tuple[object, ...]:
    event = firing.event
    return (
        event["hook_event_name"],
        event.get("tool_name"),
        event.get("tool_input", event.get("prompt")),
        firing.decision or "unknown",
        firing.reason,
        [each._asdict() for each in firing.answers],
    )


def _for_people(rows: Rows) -> Rows:
    kept = [
        at
        for at, name in enumerate(rows.columns)
        if name not in _ONLY_AS_DATA and any(row[at] not in (None, "") for row in rows.values)
    ]
    return Rows(
        [rows.columns[at] for at in kept], [[row[at] for at in kept] for row in rows.values]
    )
