"""Defines the keywords that lint an agent's configuration files and fire their hooks."""

from pathlib import Path
from typing import Any

from playhead.agent_config.hooks import config, events
from playhead.agent_config.hooks.firing import Firing, check_decision, decisions_named, fire
from playhead.agent_config.lint.linting import lint
from playhead.agent_config.lint.rules import SkillProfile
from playhead.agent_config.lint.values import split_tools
from playhead.project import settings
from playhead.robot.arguments import container, dictionary, texts
from playhead.robot.robot_api import conclude, dotted, keyword, log
from playhead_core.config.models import as_list
from playhead_core.errors import PlayheadError
from playhead_core.words import comma_separated


class AgentFileKeywords:
    @keyword("Lint Files", "files and hooks")
    def lint_files(
        self,
        *paths: str,
        skill_profile: SkillProfile | None = None,
        allow_tools: list[str] | str | None = None,
        ignore: list[str] | str | None = None,
    ) -> Any:
        """Returns what ``playhead lint`` finds in cassettes and in an agent's own files.

        Each finding has ``file``, ``line``, ``severity``, ``rule`` and ``message``. The default
        ``paths`` are the project's usual places, and the other arguments are that command's flags.
        """
        linted = lint(
            paths,
            skill_profile=skill_profile,
            allowed_tools=split_tools(",".join(_each(allow_tools))) if allow_tools else None,
            ignored=comma_separated(_each(ignore)),
            settings=settings.load(),
        )
        if linted.failures:
            raise PlayheadError("\n".join(linted.failures))
        return dotted([each._asdict() for each in linted.findings])

    @keyword("Files Should Pass Lint", "files and hooks")
    def files_should_pass_lint(
        self,
        *paths: str,
        strict: bool = False,
        skill_profile: SkillProfile | None = None,
        allow_tools: list[str] | str | None = None,
        ignore: list[str] | str | None = None,
    ) -> None:
        """As `Lint Files`, but fails on an error, or with ``strict`` on a warning too.

        | Files Should Pass Lint    .claude/agents    allow_tools=Read,Grep
        """
        found = self.lint_files(
            *paths, skill_profile=skill_profile, allow_tools=allow_tools, ignore=ignore
        )
        lines = "\n".join(
            f"{each.file}{f':{each.line}' if each.line else ''}: "
            f"{each.severity}: {each.message} [{each.rule}]"
            for each in found
        )
        if any(strict or each.severity == "error" for each in found):
            raise AssertionError(lines)
        log(lines)

    @keyword("Fire Hooks", "files and hooks")
    def fire_hooks(
        self,
        tool: str | None = None,
        input: Any = None,
        *,
        event: str | None = None,
        prompt: str | None = None,
        result: Any = None,
        settings: list[str] | str | None = None,
    ) -> Any:
        """Fires a made-up event at Claude Code's command hooks, as ``playhead hook`` does.

        ``input`` is a dictionary or JSON. ``event`` is ``PreToolUse``, or what ``prompt`` or
        ``result`` implies. ``settings`` are files to take the hooks from, in place of the
        project's. Returns the ``decision``, its ``reason``, and each of the ``hooks`` that matched.
        """
        firing = _fired(tool, input, event, prompt, result, settings)
        hooks = [
            each._asdict() | {"decision": str(each.decision or "unknown")}
            for each in firing.answers
        ]
        decision = str(firing.decision or "unknown")
        return dotted({"decision": decision, "reason": firing.reason, "hooks": hooks})

    @keyword("Hooks Should Decide", "files and hooks")
    def hooks_should_decide(
        self,
        decision: str,
        tool: str | None = None,
        input: Any = None,
        *,
        event: str | None = None,
        prompt: str | None = None,
        result: Any = None,
        settings: list[str] | str | None = None,
    ) -> None:
        """As `Fire Hooks`, but fails on another decision, or if a hook is broken or was not run.

        ``decision`` is ``block``, ``defer``, ``ask``, ``allow`` or ``none``, or a few with commas.
        For the calls of a run there is `Hooks Should Decide On Calls`.

        | Hooks Should Decide    block    mcp__orders__refund    {"amount": 500}
        """
        if not (expected := decisions_named(comma_separated([decision]))):
            raise PlayheadError("give a decision, such as block")
        finding = check_decision(_fired(tool, input, event, prompt, result, settings), expected)
        conclude(finding.status, finding.message)


def _each(given: list[str] | str | None) -> list[str]:
    return list(as_list(texts(given))) if given else []


def _fired(
    tool: str | None,
    input: Any,
    event: str | None,
    prompt: str | None,
    result: Any,
    settings: list[str] | str | None,
) -> Firing:
    name = event or events.implied_event(prompt, result)
    made = events.make_event(
        name,
        tool=tool,
        input=None if input is None else dictionary(input, "input"),
        prompt=prompt,
        result=container(result) if name == "PostToolUse" else result,
    )
    hooks = config.load(Path(), [*map(Path, _each(settings))])
    log("\n".join(hooks.warnings))
    return fire(hooks, made)
