"""Defines `playhead lint` and `playhead scrub`."""

from typing import TYPE_CHECKING, Annotated

import typer

from playhead.agent_config.lint.rules import LintFinding, SkillProfile
from playhead.cli import options
from playhead.cli.data import FormatOption, PathsArgument, emit, screen
from playhead.console import say
from playhead.project import paths
from playhead_analysis.render.rows import Format, Rows, Screen
from playhead_core.errors import Exit, PlayheadError
from playhead_core.words import comma_separated, count

if TYPE_CHECKING:
    from pathlib import Path

    from playhead.agent_config.lint.linting import Linted
    from playhead_core.personal import PersonalValues

_STYLES = {"error": "bold red", "warning": "yellow"}
_NAMES_NOT_FOUND = "names and addresses in free text are not found: give each with --value"

Personal = Annotated[
    bool,
    typer.Option("--personal", help="Also emails, and phone, card and account numbers."),
]
NamedValue = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="This is personal too, such as a name. Implies --personal."),
]
KeptValue = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="This address or number is not personal."),
]
Region = Annotated[
    list[str] | None,
    typer.Option(metavar="CODE", help="Read phone numbers without a + as this country's too: GB."),
]


def lint(
    path: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help="Files, cassettes, folders or globs. The default is the project's usual places.",
            show_default=False,
        ),
    ] = None,
    skill_profile: Annotated[
        SkillProfile | None,
        typer.Option(help="The rules to check SKILL.md against. By default its location decides."),
    ] = None,
    allow_tools: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL,...", help="The only tools that a sub-agent may have."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="RULE,...", help="Do not report these.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    secret: options.Secret = None,
    personal: Personal = False,
    value: NamedValue = None,
    keep: KeptValue = None,
    region: Region = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Find secrets in cassettes, and mistakes in an agent's files.

    Those files are .mcp.json, tool definitions, skills, sub-agents and hooks. Exits 1 if
    there is an error.
    """
    from playhead.agent_config.lint import linting
    from playhead.agent_config.lint.values import split_tools
    from playhead.project import settings
    from playhead_analysis.render.formats import render

    linted = linting.lint(
        path or (),
        skill_profile=skill_profile,
        allowed_tools=split_tools(",".join(allow_tools)) if allow_tools else None,
        ignored=(ignored := comma_separated(ignore)),
        settings=settings.load({"secret": secret}),
        personal=(values := _personal_values(personal, value, keep, region)),
    )
    if format is Format.TABLE:
        emit("".join(_line(finding, screen()) for finding in linted.findings))
    else:
        emit(render(Rows(LintFinding._fields, linted.findings), format, screen()))
    if values:
        is_found = any(each.rule == "personal-data" for each in linted.findings)
        say("`playhead scrub --personal` replaces these" if is_found else "no personal data found")
        say(_NAMES_NOT_FOUND)
    _sum_up(linted, sought_secrets="secret" not in ignored)
    fails = any(strict or finding.severity == "error" for finding in linted.findings)
    raise typer.Exit(Exit.ERROR if linted.failures else Exit.DIFFERS if fails else Exit.PASS)


def _personal_values(
    is_asked: bool, named: list[str] | None, kept: list[str] | None, regions: list[str] | None
) -> "PersonalValues | None":
    if not (is_asked or named):
        if kept or regions:
            raise PlayheadError("--keep and --region go only with --personal")
        return None
    from playhead_core.personal import PersonalValues

    return PersonalValues(named or (), kept or (), comma_separated(regions))


def _line(finding: LintFinding, screen: Screen) -> str:
    """Format a finding in the form that editors and CI logs turn into a link."""
    file, line, severity, rule, message = finding
    texts = (f"{file}:{line}:" if line else f"{file}:", f"{severity}:", message, f"[{rule}]")
    escaped = (text.replace("\n", "\\n") for text in texts)
    return " ".join(map(screen.paint, escaped, ("bold", _STYLES[severity], "none", "dim"))) + "\n"


def _sum_up(linted: "Linted", sought_secrets: bool) -> None:
    for failure in linted.failures:
        say(failure)
    cassettes = {str(path) for path, kind in linted.files.items() if kind == "cassette"}
    leaking = {each.file for each in linted.findings if each.rule == "secret"} & cassettes
    is_unsure = any(each.rule == "possible-secret" for each in linted.findings)
    if leaking:
        say(f"secrets in {count(len(leaking), 'cassette')}: `playhead scrub` removes them")
    elif cassettes and sought_secrets and not (linted.failures or is_unsure):
        say(f"no secrets found in {count(len(cassettes), 'cassette')}")
    severities: list[str] = [each.severity for each in linted.findings]
    counts = " and ".join(count(severities.count(each), each) for each in _STYLES)
    if severities or not linted.failures:
        say(f"{counts if severities else 'no problems'} in {count(len(linted.files), 'file')}")


def scrub(
    path: PathsArgument = None,
    secret: options.Secret = None,
    personal: Personal = False,
    value: NamedValue = None,
    keep: KeptValue = None,
    region: Region = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Remove secrets from cassettes, in place. They still replay.

    With --personal, also replace personal data with stand-ins, and print those.
    """
    from playhead.agent_config.lint.linting import secrets_for
    from playhead.project import settings
    from playhead_core.cassette import load, save
    from playhead_core.cassette.audit import leaks

    own, values = settings.load({"secret": secret}), _personal_values(personal, value, keep, region)
    files, leaked, code = [found.path for found in paths.find_all(path or [])], False, Exit.PASS
    for file in files:
        try:
            secrets = secrets_for(cassette := load(file), own)
            if found := [leak for leak in leaks(cassette, secrets) if leak.is_removed]:
                save(cassette, file.resolve(), secrets)
                say(f"scrubbed {count(len(found), 'secret')} from {file}")
                leaked = True
        except PlayheadError as error:
            say(str(error))
            code = Exit.ERROR
    if leaked:
        say("a secret that was ever committed is still in git's history: revoke it")
    elif not code:
        say(f"no secrets found in {count(len(files), 'cassette')}")
    if values and code:
        say("no personal data was replaced, since the stand-ins must agree in all the cassettes")
    elif values:
        _replace_personal(files, values, value or [], format)
    raise typer.Exit(code)


def _replace_personal(
    files: list["Path"], values: "PersonalValues", named: list[str], format: Format
) -> None:
    from playhead.checks.judge_scores import judge_path
    from playhead_analysis.render.formats import render
    from playhead_core.cassette import load, save
    from playhead_core.personal import learn, replaced

    # A judge was shown the run, so its cassette holds the same data.
    files = [*files, *(path for path in map(judge_path, files) if path.is_file())]
    for file in files:
        learn(load(file), values)
    rows = [(it.value.kind.value, it.hint, values.stand_in(it)) for it in values.sightings]
    # First, since a failure half-way would otherwise leave stand-ins that nobody was told.
    if rows or format is not Format.TABLE:
        emit(render(Rows(("kind", "was", "stand_in"), rows), format, screen()))
    for file in files if rows else ():
        if (after := replaced(before := load(file), values)) != before:
            save(after, file.resolve())
            say(f"replaced personal data in {file}")
    for each in values.sightings:
        if each.is_in_instructions:
            say(
                f"{each.hint} was in a system prompt or a tool's definition: "
                f"a replay must send {values.stand_in(each)} there"
            )
    for missing in sorted(set(named) - {each.written for each in values.sightings}):
        say(f"found no {missing!r}")
    say("give the agent these stand-ins when you replay" if rows else "no personal data found")
    say(_NAMES_NOT_FOUND)
