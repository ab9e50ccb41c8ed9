"""Reads hooks from settings, a plug-in's hooks.json, or front matter."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from playhead.agent_config.agent_file import AgentFile, Steps, is_home, owner, plugin_root
from playhead.agent_config.hooks import matching
from playhead.agent_config.hooks.events import EVENTS, no_such_event
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import JsonObject, format_path
from playhead_core.words import did_you_mean, shorten

# The weaker first.
PROJECT_SETTINGS = (Path(".claude/settings.json"), Path(".claude/settings.local.json"))
# Each type of hook, and the keys that it needs.
NEEDED_KEYS = {
    "command": ("command",),
    "http": ("url",),
    "mcp_tool": ("server", "tool"),
    "prompt": ("prompt",),
    "agent": ("prompt",),
}
# Claude Code loads a file that has these.
_HARMLESS = ("duplicate-key", "loose-yaml", "unknown-event")


class Hook(NamedTuple):
    file: AgentFile
    steps: Steps
    event: str
    matcher: str
    # As it was written, and known to be well formed.
    handler: JsonObject

    @property
    def place(self) -> str:
        return f"{self.file.path}:{self.file.line(self.steps)}"

    @property
    def plugin(self) -> Path | None:
        return plugin_root(self.file.path)


class Hooks(NamedTuple):
    # `$CLAUDE_PROJECT_DIR`, and where hooks run.
    project: Path
    hooks: list[Hook]
    # What the settings add to the environment.
    env: dict[str, str]
    # What is amiss, though the hooks can be used.
    warnings: list[str]


def load(folder: Path, settings: Sequence[Path] = ()) -> Hooks:
    """Read the hooks in the given settings files, or else in the project's own."""
    paths = [folder / path for path in settings] or _project_settings(folder)
    hooks: list[Hook] = []
    env: dict[str, str] = {}
    warnings: list[str] = []
    disabled = False
    for path in paths:
        if not path.is_file():
            raise PlayheadError(f"there is no settings file {path}")
        file = AgentFile(path)
        hooks += hooks_in(file)
        for line, rule, message in file.problems:
            warnings.append(f"{path}, line {line}: {message}")
            if rule not in _HARMLESS:
                raise PlayheadError(warnings[-1])
        env |= {name: str(value) for name, value in (file.typed(("env",), dict) or {}).items()}
        if isinstance(switch := file.at(("disableAllHooks",)), bool):
            disabled = switch
    if disabled:
        hooks, warnings = [], [*warnings, "disableAllHooks is set, so no hook runs"]
    return Hooks((owner(paths[0]) or folder).resolve(), hooks, env, warnings)


def _project_settings(folder: Path) -> list[Path]:
    if is_home(folder):
        raise PlayheadError("the home folder's settings are read only if they are named")
    if paths := [folder / path for path in PROJECT_SETTINGS if (folder / path).is_file()]:
        return paths
    raise PlayheadError(f"there is no {folder / PROJECT_SETTINGS[0]}: name a settings file")


def hooks_in(file: AgentFile) -> Iterator[Hook]:
    """Yield a file's well-formed hooks, and report the others as its problems."""
    for key in file.typed((), dict) or ():
        if key in EVENTS:
            file.report((key,), "shape", f'{key} must be inside "hooks"')
    for event in file.typed(("hooks",), dict) or ():
        if event not in EVENTS:
            file.report(("hooks", event), "unknown-event", no_such_event(event))
            continue
        for at, _ in enumerate(file.typed(("hooks", event), list) or ()):
            yield from _group(file, ("hooks", event, at), event)


def _group(file: AgentFile, steps: Steps, event: str) -> Iterator[Hook]:
    if file.typed(steps, dict, required=True) is None:
        return
    matcher = file.typed((*steps, "matcher"), str) or ""
    if matching.is_used(matcher, event) and matching.exact_names(matcher, event) is None:
        try:
            matching.javascript_regex(matcher)
        except re.error as error:
            fault = f"{shorten(matcher, 60)!r} is not a JavaScript regular expression: {error.msg}"
            # FileChanged takes its matcher for the names of files too.
            if event != "FileChanged":
                file.report((*steps, "matcher"), "invalid-matcher", fault)
        except matching.UnsupportedError:
            pass
    is_sub_agent = file.is_markdown and file.path.name != "SKILL.md"
    fired_as = "SubagentStop" if is_sub_agent and event == "Stop" else event
    for at, handler in enumerate(file.typed((*steps, "hooks"), list, required=True) or ()):
        known = len(file.problems)
        _check_handler(file, (*steps, "hooks", at))
        if len(file.problems) == known:
            yield Hook(file, (*steps, "hooks", at), fired_as, matcher, handler)


def _check_handler(file: AgentFile, steps: Steps) -> None:
    if file.typed(steps, dict, required=True) is None:
        return
    kind = file.typed((*steps, "type"), str, required=True)
    if kind and kind not in NEEDED_KEYS:
        hint = did_you_mean(kind, NEEDED_KEYS) or f"; it can be {', '.join(NEEDED_KEYS)}"
        message = f"there is no type of hook {shorten(kind, 60)!r}{hint}"
        file.report((*steps, "type"), "invalid-value", message)
    for key in NEEDED_KEYS.get(kind, ()):
        file.typed((*steps, key), str, required=True)
    for key, wanted in {"if": str, "async": bool, "asyncRewake": bool}.items():
        file.typed((*steps, key), wanted)
    file.texts((*steps, "args"), list)
    timeout = file.at(steps := (*steps, "timeout"))
    if timeout is not None and not (type(timeout) in (int, float) and 0 < timeout < 2**53):
        file.report(steps, "invalid-value", f"{format_path(steps)} must be seconds, above 0")
