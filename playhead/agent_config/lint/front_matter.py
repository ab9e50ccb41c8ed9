"""Lints the front matter of skills and sub-agents.

A skill is checked either by the Agent Skills specification or as Claude Code reads it.
"""

import re
import unicodedata
from collections.abc import Sequence

from playhead.agent_config.agent_file import AgentFile
from playhead.agent_config.hooks.matching import as_name_part
from playhead.agent_config.lint import values
from playhead.agent_config.lint.hook_settings import check_hooks
from playhead.agent_config.lint.servers import check_server
from playhead.agent_config.lint.values import LintedProject
from playhead_core.jsonvalue import mapping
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
_CHOICES = {
    "permissionMode": (
        "default",
        "manual",
        "acceptEdits",
        "auto",
        "dontAsk",
        "bypassPermissions",
        "plan",
    ),
    "memory": ("user", "project", "local"),
    "effort": EFFORTS,
}
_KEYS = (
    *_CHOICES,
    *("name", "description", "tools", "disallowedTools", "model", "maxTurns", "skills"),
    *("mcpServers", "hooks", "background", "isolation", "color", "initialPrompt"),
)
_NOT_FOR_PLUGINS = ("hooks", "mcpServers", "permissionMode")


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
    values.tools_at(file, "allowed-tools")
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
    values.check_keys(file, (), _CLAUDE_CODE)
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
        values.check_choice(file, (key,), known)
    for key in ("model", "agent"):
        file.typed((key,), str)
    for steps, entry in values.tools_at(file, "allowed-tools") + values.tools_at(
        file, "disallowed-tools"
    ):
        values.check_tool(file, steps, entry, project.servers)
    check_hooks(file, project)


def check_switch(file: AgentFile, key: str) -> None:
    words = ("true", "false", "yes", "no", "on", "off", "1", "0")
    if (value := file.at((key,))) is not None and str(value).lower() not in words:
        file.report((key,), "invalid-value", f"{key} must be true or false")


def check_sub_agent(file: AgentFile, project: LintedProject, allowed: Sequence[str] | None) -> None:
    if file.value is None:
        file.report((), "no-effect", "with no front matter on line 1, this defines no sub-agent")
    if (matter := file.typed((), dict)) is None:
        return
    values.check_keys(file, (), _KEYS)
    # A plug-in's sub-agent is named after its file, and loads whatever it lacks.
    name = file.typed(("name",), str, required=not project.plugin)
    file.typed(("description",), str, required=not project.plugin)
    if name and not project.plugin and (":" in name or name.startswith("-")):
        file.report(("name",), "invalid-name", "a name that has : or starts with - is skipped")
    _check_settings(file)
    servers = project.servers | _own_servers(file, project)
    for steps, entry in values.tools_at(file, "tools") + values.tools_at(file, "disallowedTools"):
        values.check_tool(file, steps, entry, servers)
    if allowed is not None:
        _check_allowed_tools(file, allowed)
    if project.plugin:
        for key in (key for key in _NOT_FOR_PLUGINS if key in matter):
            file.report((key,), "no-effect", f"{key} is ignored in a plug-in's sub-agent")
    check_hooks(file, project)


def _check_settings(file: AgentFile) -> None:
    for key, known in _CHOICES.items():
        values.check_choice(file, (key,), known)
    check_switch(file, "background")
    file.typed(("model",), str, required=file.at(("model",)) == "")
    if not isinstance(file.at(("skills",)), str):
        file.texts(("skills",), list)
    turns = file.at(("maxTurns",))
    if turns is not None and not str(turns).lstrip("0").isdigit():
        file.report(("maxTurns",), "invalid-value", "maxTurns must be a whole number, above 0")
    if file.at(("tools",)) is None:
        for key in ("allowed-tools", "allowedTools", "allowed_tools"):
            if file.at((key,)) is not None:
                message = f"{key} is ignored, so every tool is inherited; did you mean tools?"
                file.report((key,), "unknown-key", message)


def _own_servers(file: AgentFile, project: LintedProject) -> set[str]:
    names: list[str] = []
    for at, entry in enumerate(file.typed(("mcpServers",), list) or ()):
        names += [entry] if isinstance(entry, str) else mapping(entry)
        for name in mapping(entry):
            check_server(file, ("mcpServers", at, name), project)
    return set(map(as_name_part, names))


def _check_allowed_tools(file: AgentFile, allowed: Sequence[str]) -> None:
    if file.at(("tools",)) in (None, "") and not values.is_within("*", allowed):
        message = "with no tools key, this sub-agent inherits every tool"
        file.report(("tools",), "tool-not-allowed", message)
    denied = [entry for _, entry in values.tools_at(file, "disallowedTools")]
    for steps, entry in values.tools_at(file, "tools"):
        if not values.is_within(entry, [*allowed, *denied]):
            file.report(steps, "tool-not-allowed", f"{entry} is not among the allowed tools")
    # The servers that it declares for itself bring their tools along.
    for at, entry in enumerate(file.typed(("mcpServers",), list) or ()):
        for name in [entry] if isinstance(entry, str) else mapping(entry):
            if not values.is_within(tools := f"mcp__{as_name_part(name)}", [*allowed, *denied]):
                message = f"{tools} is not among the allowed tools"
                file.report(("mcpServers", at), "tool-not-allowed", message)
