"""Applies the lint rules to each file, and collects the findings."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from playhead.agent_config.agent_file import AgentFile, Problem, UnreadableError
from playhead.agent_config.lint import discovery, front_matter, hook_settings, servers, tools
from playhead.agent_config.lint.discovery import FileKind
from playhead.agent_config.lint.rules import RULES, LintFinding, SkillProfile
from playhead.agent_config.lint.values import LintedProject
from playhead.project.secrets import project_secrets
from playhead.project.settings import Settings
from playhead_core.cassette import Cassette, load
from playhead_core.cassette.audit import leaks
from playhead_core.errors import PlayheadError
from playhead_core.secrets import Secrets
from playhead_core.words import did_you_mean

if TYPE_CHECKING:
    from playhead_core.personal import PersonalValues

_DEFAULTS = Settings()


class Linted(NamedTuple):
    files: dict[Path, FileKind]
    findings: list[LintFinding]
    # Why each file that could not be looked at could not. One does not stop the rest.
    failures: list[str]


def lint(
    given: Sequence[str] = (),
    folder: Path = Path(),
    *,
    skill_profile: SkillProfile | None = None,
    allowed_tools: Sequence[str] | None = None,
    ignored: Collection[str] = (),
    settings: Settings = _DEFAULTS,
    personal: "PersonalValues | None" = None,
) -> Linted:
    """Lint the given paths or, with none, the usual places of the project in `folder`."""
    for rule in ignored:
        if rule not in RULES:
            raise PlayheadError(f"there is no rule {rule!r}{did_you_mean(rule, RULES)}")
    linted = Linted(discovery.find(given, folder), [], [])
    if allowed_tools is not None and "sub-agent" not in linted.files.values():
        linted.failures.append("there is no sub-agent to hold to the allowed tools")
    named: dict[tuple[Path, str], Path] = {}
    for path, kind in linted.files.items():
        try:
            if kind == "cassette":
                problems = list(_in_cassette(cassette := load(path), settings))
                problems += _personal_data(cassette, personal) if personal else []
            else:
                file, project = AgentFile(path), LintedProject(path, folder, settings)
                _check(file, kind, project, skill_profile, allowed_tools)
                if kind == "sub-agent":
                    _check_unique(file, project, named)
                problems = sorted(dict.fromkeys(file.problems), key=lambda each: each.line or 0)
        except UnreadableError as error:
            problems = [error.problem]
        except (PlayheadError, OSError) as error:
            linted.failures.append(str(error))
            continue
        linted.findings.extend(
            LintFinding(str(path), line, RULES[rule], rule, message)
            for line, rule, message in problems
            if rule not in ignored
        )
    return linted


def secrets_for(cassette: Cassette, settings: Settings) -> Secrets:
    return project_secrets(settings, patterns=cassette.header.setup.secrets)


def _in_cassette(cassette: Cassette, settings: Settings) -> Iterator[Problem]:
    for place, kind, is_removed in leaks(cassette, secrets_for(cassette, settings)):
        if is_removed:
            yield Problem(None, "secret", f"{kind} in {place}")
        else:
            advice = "if it is a secret, give `playhead scrub` a --secret pattern"
            yield Problem(None, "possible-secret", f"{kind} in {place}: {advice}")
    yield from tools.recorded_problems(cassette)


def _personal_data(cassette: Cassette, values: "PersonalValues") -> list[Problem]:
    from playhead_core.personal import learn

    return [
        Problem(None, "personal-data", f"{value.kind} in {place}")
        for value, place in learn(cassette, values).items()
        if values.sighting(value)
    ]


def _check(
    file: AgentFile,
    kind: FileKind,
    project: LintedProject,
    profile: SkillProfile | None,
    allowed_tools: Sequence[str] | None,
) -> None:
    is_claude_codes = project.plugin or re.search(
        r"/\.claude/(?!worktrees/)", str(file.path.absolute())
    )
    match kind:
        case "servers":
            servers.check_mcp_config(file, project)
        case "settings":
            hook_settings.check_settings(file, project)
        case "tools":
            tools.check_tool_file(file)
        case "sub-agent":
            front_matter.check_sub_agent(file, project, allowed_tools)
        case _ if profile == SkillProfile.CLAUDE_CODE or (not profile and is_claude_codes):
            front_matter.check_for_claude_code(file, project)
        case _:
            front_matter.check_by_specification(file)


def _check_unique(
    file: AgentFile, project: LintedProject, named: dict[tuple[Path, str], Path]
) -> None:
    if isinstance(name := file.at(("name",)), str) and name:
        first = named.setdefault((project.plugin or project.root, name), file.path)
        if first != file.path:
            file.report(
                ("name",), "duplicate-name", f"{first} has this name too, and only one loads"
            )
