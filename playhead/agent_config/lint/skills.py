"""`SKILL.md`, by the Agent Skills specification or as Claude Code takes it."""

import re
import unicodedata

from playhead.agent_config.agent_file import AgentFile
from playhead.agent_config.lint.hook_settings import check_hooks
from playhead.agent_config.lint.keys import check_choice, check_keys
from playhead.agent_config.lint.project import LintedProject
from playhead.agent_config.lint.tool_lists import check_tool, tools_at
from playhead_core.words import shorten

EFFORTS = ("low", "medium", "high", "xhigh", "max")
_SPECIFIED = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_LIMITS = {"name": 64, "description": 1024, "compatibility": 500}
_SWITCHES = ("disable-model-invocation", "user-invocable", "background")
_CLAUDE_CODE = (
    *_SPECIFIED,
    *_SWITCHES,
    *("when_to_use", "argument-hint", "arguments", "disallowed-tools", "model", "effort"),
    *("context", "agent", "hooks", "paths", "shell"),
)
# Claude Code shows the model no more of a skill than this.
_LISTED = 1536


def check_by_specification(file: AgentFile) -> None:
    # Other agents' parsers do not try again.
    file.problems[:] = [
        each._replace(rule="syntax") if each.rule == "loose-yaml" else each
        for each in file.problems
    ]
    if file.value is None:
        file.report((), "missing-key", "the file must start with front matter, between --- lines")
    if (matter := file.typed((), dict)) is None:
        return
    for key, most in _LIMITS.items():
        text = file.typed((key,), str, required=key != "compatibility")
        if text and (length := len(text.strip())) > most:
            file.report(
                (key,), "too-long", f"{key} has {length:,} characters; the most is {most:,}"
            )
    if isinstance(name := matter.get("name"), str) and name.strip():
        _check_name(file, unicodedata.normalize("NFKC", name.strip()))
    file.typed(("metadata",), dict)
    tools_at(file, "allowed-tools")
    for key in (key for key in matter if key not in _SPECIFIED):
        file.report((key,), "unknown-key", f"the specification has no key {shorten(key, 60)!r}")


def _check_name(file: AgentFile, name: str) -> None:
    folder = unicodedata.normalize("NFKC", file.path.absolute().parent.name)
    if name != name.lower() or not re.fullmatch(r"[^\W_]+(?:-[^\W_]+)*", name):
        message = "name must be lower-case letters and digits, with single hyphens between"
        file.report(("name",), "invalid-name", message)
    elif name != folder:
        file.report(("name",), "invalid-name", f"name must be that of its folder, {folder}")


def check_for_claude_code(file: AgentFile, project: LintedProject) -> None:
    if (matter := {} if file.value is None else file.typed((), dict)) is None:
        return
    check_keys(file, (), _CLAUDE_CODE)
    shown = [str(matter.get(key) or "").strip() for key in ("description", "when_to_use")]
    if not shown[0]:
        message = "with no description, the model chooses this skill by its first paragraph"
        file.report(("description",), "description", message)
    elif (length := sum(map(len, shown))) > _LISTED:
        message = f"the model is shown only {_LISTED:,} of these {length:,} characters"
        file.report(("description",), "description", message)
    for key in _SWITCHES:
        check_switch(file, key)
    for key, known in {
        "effort": EFFORTS,
        "context": ("fork", "inline"),
        "shell": ("bash", "powershell"),
    }.items():
        check_choice(file, (key,), known)
    for key in ("model", "agent"):
        file.typed((key,), str)
    for steps, entry in tools_at(file, "allowed-tools") + tools_at(file, "disallowed-tools"):
        check_tool(file, steps, entry, project.servers)
    check_hooks(file, project)


def check_switch(file: AgentFile, key: str) -> None:
    words = ("true", "false", "yes", "no", "on", "off", "1", "0")
    if (value := file.at((key,))) is not None and str(value).lower() not in words:
        file.report((key,), "invalid-value", f"{key} must be true or false")
