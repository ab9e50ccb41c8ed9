"""A hook's `if`: one permission rule, which a tool call must fit for the hook to run."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from playhead.agent_config.hooks.shell import commands_in
from playhead.agent_config.hooks.tool_names import fits_glob, parse_rule, spellings
from playhead_core.jsonvalue import JsonObject

_PATH_KEYS = {
    **dict.fromkeys(("Read", "Edit", "Write", "MultiEdit"), "file_path"),
    "NotebookEdit": "notebook_path",
}
_NAME_KEYS = {"Agent": "subagent_type", "Task": "subagent_type", "Skill": "skill"}
# What may stand before the command that counts.
_LEAD_IN = re.compile(
    r"(?:(?:if|then|elif|else|while|until|do|!|\{|time|nice|nohup|stdbuf|command|builtin|noglob"
    r"|timeout|xargs)(?: -\S+| \d\S*)* )+"
)


def holds(condition: str, event: JsonObject, project: Path) -> bool | None:
    """None where Playhead cannot tell."""
    tool, arguments = event.get("tool_name"), event.get("tool_input")
    if not isinstance(tool, str) or not (rule := parse_rule(condition)):
        return False
    named, pattern = rule
    # Unlike in permissions, a glob or a whole server's name takes in no tool.
    if named not in spellings(tool):
        return False
    if not pattern or pattern == "*":
        return True
    arguments = arguments if isinstance(arguments, dict) else {}
    if tool == "Bash":
        return _fits_command(pattern, str(arguments.get("command", "")))
    if tool in _PATH_KEYS:
        return _fits_path(pattern, str(arguments.get(_PATH_KEYS[tool], "")), project)
    if tool == "WebFetch" and pattern.startswith("domain:"):
        return _fits_domain(pattern.removeprefix("domain:"), str(arguments.get("url", "")))
    if tool in _NAME_KEYS and arguments.get(_NAME_KEYS[tool]) == pattern:
        return True
    return None


def _fits_command(pattern: str, line: str) -> bool:
    pattern = re.sub(r":\*$", " *", pattern)
    # Claude Code runs the hook where it cannot know what the command will be.
    is_open = re.search(r"\$(?!HOME\b)[({\w]|`", re.sub(r"'[^']*'", "", line))
    names_only_a_program = re.fullmatch(r"[^\s*]+ ?\*", pattern)
    if (commands := commands_in(line)) is None or (is_open and not names_only_a_program):
        return True
    texts = [" ".join(words) for words in commands]
    texts += [text[lead.end() :] for text in texts if (lead := _LEAD_IN.match(text))]
    # What is substituted inside double quotes is still part of a word.
    texts += [inner for text in texts for inner in re.findall(r"(?:\$\(|`)\s*([^()`]*)", text)]
    return any(fits_glob(pattern, text) or f"{text} *" == pattern for text in texts)


def _fits_path(pattern: str, path: str, project: Path) -> bool:
    """As in a .gitignore file. `//` is the root, and one `/` the project."""
    anchors = {"//": Path("/"), "~/": Path.home(), "/": project, "./": project}
    lead = next((lead for lead in anchors if pattern.startswith(lead)), "")
    glob = pattern.removeprefix(lead).rstrip("/")
    parts = glob.split("/") if "/" in glob or lead not in ("", "./") else ["**", glob]
    whole, anchor = Path(os.path.normpath(project / path)), anchors.get(lead, project)
    return whole.is_relative_to(anchor) and _leads_to(parts, whole.relative_to(anchor).parts)


def _leads_to(glob: list[str], parts: tuple[str, ...]) -> bool:
    """Whether it names the path, or a folder above it."""
    if not glob:
        return True
    if glob[0] == "**":
        return any(_leads_to(glob[1:], parts[at:]) for at in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], glob[0]) and _leads_to(glob[1:], parts[1:])


def _fits_domain(glob: str, url: str) -> bool:
    try:
        labels = (urlsplit(url).hostname or "").rstrip(".").split(".")
    except ValueError:
        return False
    wanted = glob.lower().rstrip(".").split(".")
    if wanted[0] == "*":
        wanted[:1] = ["*"] * max(1, len(labels) - len(wanted) + 1)
    return len(wanted) == len(labels) and all(map(fits_glob, wanted, labels))
