"""Lints hooks that are well formed but will not do what they seem to."""

import re

from playhead.agent_config.agent_file import AgentFile
from playhead.agent_config.hooks import matching
from playhead.agent_config.hooks.config import NEEDED_KEYS, Hook, hooks_in
from playhead.agent_config.hooks.events import EVENTS, TOOL_EVENTS
from playhead.agent_config.hooks.matching import BUILT_IN, parse_rule
from playhead.agent_config.lint import values
from playhead.agent_config.lint.values import LintedProject
from playhead_core.jsonvalue import mapping

_KEYS = (
    *("type", "if", "timeout", "statusMessage", "once", "onFailure", "args", "async"),
    *("asyncRewake", "shell", "headers", "allowedEnvVars", "input", "model"),
    *(key for keys in NEEDED_KEYS.values() for key in keys),
)
_COMPACTIONS = ("manual", "auto")
_MATCHED_VALUES = {
    "SessionStart": ("startup", "resume", "clear", "compact", "fork"),
    "Setup": ("init", "maintenance"),
    "PreCompact": _COMPACTIONS,
    "PostCompact": _COMPACTIONS,
}
_SERVER = re.compile(r"mcp__(?:(?!__).)*(?:__)?")
# As `Bash(git *)` or `Edit(*.ts)`, and not a regex such as `Edit(.*)` or `Task(Get|List)`.
_PERMISSION_RULE = re.compile(r"(\w+)\((?!\.\*\)|\\w)[^|?]*[ :*/][^|?]*\)")
# From here on, it was probably meant in milliseconds.
_LONG_TIMEOUT = 5000


def check_settings(file: AgentFile, project: LintedProject) -> None:
    values.check_keys(file, (), ("hooks", "disableAllHooks"))
    check_hooks(file, project)
    for name, value in mapping(file.at(("env",))).items():
        values.check_credential(file, ("env", name), name, str(value), project)


def check_hooks(file: AgentFile, project: LintedProject) -> None:
    for hook in hooks_in(file):
        values.check_keys(file, hook.steps[:-2], ("matcher", "hooks"))
        values.check_keys(file, hook.steps, _KEYS)
        _check_matcher(hook, project)
        _check_condition(hook, project)
        _check_handler(hook, project)


def _check_matcher(hook: Hook, project: LintedProject) -> None:
    file, matcher, steps = hook.file, hook.matcher, (*hook.steps[:-2], "matcher")
    if matcher in ("", "*", ".*"):
        return
    names = matching.exact_names(matcher, hook.event) or []
    if EVENTS[hook.event].matched is None:
        file.report(steps, "no-effect", f"{hook.event} takes no matcher, and always fires")
    elif hook.event in TOOL_EVENTS:
        if (rule := _PERMISSION_RULE.fullmatch(matcher)) and rule[1] in BUILT_IN:
            message = f"a matcher sees only the tool's name: match {rule[1]}, and put this in if"
            file.report(steps, "never-runs", message)
        for name in names:
            if _SERVER.fullmatch(name):
                whole = f"{name.removesuffix('__')}__.*"
                file.report(steps, "never-runs", f"{name} is no tool's whole name: write {whole}")
            # A file that other agents read too has their spellings beside Claude Code's.
            elif name.startswith("mcp__") or values.likely_meant(name, BUILT_IN) not in names:
                values.check_tool(file, steps, name, project.servers)
    elif known := _MATCHED_VALUES.get(hook.event):
        for name in (name for name in names if name not in known):
            message = f"{hook.event} matches {', '.join(known)}, and never {name}"
            file.report(steps, "unknown-value", message)


def _check_condition(hook: Hook, project: LintedProject) -> None:
    file, steps = hook.file, (*hook.steps, "if")
    if not (condition := hook.handler.get("if")):
        return
    if hook.event not in TOOL_EVENTS:
        file.report(steps, "never-runs", f"{hook.event} has no tool, so a hook with if never runs")
    elif not parse_rule(condition) or re.search(r"\)\s*(?:&&|\|\|?|,)\s*[A-Z]\w+\(", condition):
        file.report(steps, "never-runs", "if takes one permission rule, such as Bash(git *)")
    elif "*" in (tool := condition.strip().partition("(")[0]) or _SERVER.fullmatch(tool):
        file.report(
            steps, "never-runs", "if takes one tool's whole name: use a matcher for several"
        )
    else:
        values.check_tool(file, steps, tool, project.servers)


def _check_handler(hook: Hook, project: LintedProject) -> None:
    file, handler, steps = hook.file, hook.handler, hook.steps
    if (timeout := handler.get("timeout") or 0) >= _LONG_TIMEOUT:
        message = f"timeout is in seconds, so {timeout:,} is {timeout / 3600:,.1f} hours"
        file.report((*steps, "timeout"), "long-timeout", message)
    values.check_choice(file, (*steps, "shell"), ("bash", "powershell"))
    for name, value in file.texts((*steps, "headers"), dict).items():
        values.check_credential(file, (*steps, "headers", name), name, value, project)
    for key in ("command", "url"):
        values.check_credential(file, (*steps, key), "", str(handler.get(key, "")), project)
    if handler["type"] == "http" and not re.match(r"https?://|\$", handler["url"], re.I):
        file.report((*steps, "url"), "invalid-value", "the url must start with http:// or https://")
    if handler["type"] != "command":
        return
    if handler.get("args") is not None:
        values.check_words(
            file, (*steps, "command"), [handler["command"], *handler["args"]], project
        )
    elif handler.get("shell") != "powershell":
        values.check_line(file, (*steps, "command"), handler["command"], project)
