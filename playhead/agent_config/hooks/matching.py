"""Decides whether a hook applies to an event, by its `matcher` and its `if`.

A matcher is `*`, a list of exact names, or an unanchored JavaScript regex, which is translated for
Python. An `if` is one permission rule such as `Bash(git *)`. To apply it, a shell line is split
into its commands, and none of them is run.
"""

import os
import re
import shlex
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from playhead.agent_config.hooks.events import EVENTS, TOOL_EVENTS
from playhead_core.jsonvalue import JsonObject

_TOKEN = re.compile(
    r"""(?P<skipped>[^\S\n]+|\\\n|\#[^\n]*)
    |(?P<redirection>(?:\d*[<>]|&>)[<>&|]*[ \t]*)
    |(?P<operator>\$\(|[;&|()`\n])
    |(?P<word>(?:\$(?!\()|[^\s;&|()<>`'"\\$]++|\\.|'[^']*+'|"(?:\\.|[^"\\]++)*+")++)""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# With those of earlier versions, which settings still name.
BUILT_IN = frozenset(
    re.findall(
        r"\w+",
        """Agent Artifact AskUserQuestion Bash CronCreate CronDelete CronList Edit EndConversation
        EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree Glob Grep ListAgents
        ListMcpResourcesTool LSP Monitor NotebookEdit PowerShell PushNotification Read
        ReadMcpResourceTool RemoteTrigger ReportFindings ScheduleWakeup SendMessage SendUserFile
        ShareOnboardingGuide Skill TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate
        TodoWrite ToolSearch WaitForMcpServers WebFetch WebSearch Workflow Write
        BashOutput KillBash KillShell LS MultiEdit NotebookRead SlashCommand Task TeamCreate
        TeamDelete TodoRead""",
    )
)
_RENAMED = ("Task", "Agent")
_RULE = re.compile(r"([\w*.:-]+)(?:\((.*)\))?", re.DOTALL)
_NAMES = re.compile(r"[A-Za-z0-9_\- ,|]+")
_ESCAPE = r"\\(?:k<\w+>|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)"
_PIECE = re.compile(
    rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|<\w+>|[ims]*(?:-[ims]+)?:)?"
    r"|(?:[*+?]|\{\d+(?:,\d*)?\})\+?|.",
    re.DOTALL,
)
# Where Python would read the same characters otherwise.
_IN_PYTHON = {"$": r"\Z", "{": r"\{", "[]": "(?!)", "[^]": "(?s:.)"}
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


_NARROW_NAMES, _NARROW_EVENTS = re.compile(r"[A-Za-z0-9_|]+"), ("FileChanged", "StopFailure")


class UnsupportedError(Exception):
    """Signals a regex that JavaScript accepts and Python cannot run."""


def exact_names(matcher: str, event: str) -> list[str] | None:
    """Return the names that a matcher lists, or None if it is a regex."""
    if not (_NARROW_NAMES if event in _NARROW_EVENTS else _NAMES).fullmatch(matcher):
        return None
    return [name.strip() for name in re.split("[|,]", matcher) if name.strip()]


def is_used(matcher: str, event: str) -> bool:
    return matcher not in ("", "*") and EVENTS[event].matched is not None


def matches(matcher: str, event: JsonObject) -> bool:
    name = event["hook_event_name"]
    if not is_used(matcher, name):
        return True
    value = str(event.get(EVENTS[name].matched or "", ""))
    if name == "FileChanged":
        value = PurePath(value).name
    values = aliases(value) if name in TOOL_EVENTS else (value,)
    if (names := exact_names(matcher, name)) is not None:
        return any(each in names for each in values)
    return any(map(javascript_regex(matcher).search, values))


@lru_cache(maxsize=256)
def javascript_regex(source: str) -> re.Pattern[str]:
    """Compile a JavaScript regex for Python.

    Raises `re.error` if JavaScript would refuse it too, and otherwise `UnsupportedError`.
    """
    try:
        return re.compile("".join(map(_translated, _PIECE.findall(source))), re.ASCII)
    except re.error as error:
        if re.search("look-behind|group reference|open group|unknown group", error.msg):
            raise UnsupportedError(error.msg) from None
        raise
    except (OverflowError, RecursionError):
        raise UnsupportedError("it is too large") from None


def _translated(piece: str) -> str:
    if piece in _IN_PYTHON:
        return _IN_PYTHON[piece]
    if piece == "(?":
        raise re.error("JavaScript has no such (?...) group")
    if re.fullmatch(r"[*+?{].*\+", piece):
        raise re.error("nothing to repeat")
    if named := re.fullmatch(r"\(\?<(\w+)>|\\k<(\w+)>", piece):
        return f"(?P<{named[1]}>" if named[1] else f"(?P={named[2]})"
    if len(piece) > 1 and piece[0] == "[":
        # A hyphen beside a class such as \w is no range.
        inside = re.sub(r"(?<=\\[dDsSwW])-|(?<!\\)-(?=\\[dDsSwW])", r"\\-", piece[1:-1])
        return f"[{re.sub(rf'{_ESCAPE}|[\[&~|]', lambda found: _literal(found[0]), inside)}]"
    return _literal(piece) if len(piece) > 1 and piece[0] == "\\" else piece


def _literal(escape: str) -> str:
    """Translate an escape. JavaScript takes one that it does not know for the letter itself."""
    is_known = len(escape) > 2 or escape[-1] in "bBdDsSwWfnrtv0123456789"
    return escape if is_known else re.escape(escape[-1])


def holds(condition: str, event: JsonObject, project: Path) -> bool | None:
    """Tell whether a tool call meets a hook's `if`, or return None if that cannot be known."""
    tool, arguments = event.get("tool_name"), event.get("tool_input")
    if not isinstance(tool, str) or not (rule := parse_rule(condition)):
        return False
    named, pattern = rule
    # Unlike in permissions, a glob or a whole server's name takes in no tool.
    if named not in aliases(tool):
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
    """Match a path as .gitignore would. A leading `//` is the root, and one `/` the project."""
    anchors = {"//": Path("/"), "~/": Path.home(), "/": project, "./": project}
    lead = next((lead for lead in anchors if pattern.startswith(lead)), "")
    glob = pattern.removeprefix(lead).rstrip("/")
    parts = glob.split("/") if "/" in glob or lead not in ("", "./") else ["**", glob]
    whole, anchor = Path(os.path.normpath(project / path)), anchors.get(lead, project)
    return whole.is_relative_to(anchor) and _leads_to(parts, whole.relative_to(anchor).parts)


def _leads_to(glob: list[str], parts: tuple[str, ...]) -> bool:
    """Tell whether a glob names a path, or a folder above it."""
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


def commands_in(line: str) -> list[list[str]] | None:
    """Split a shell line into the words of each command, or return None if in doubt.

    Quotes, redirections and leading assignments are left out.
    """
    commands: list[list[str]] = [[]]
    at, is_target = 0, False
    while at < len(line):
        if not (token := _TOKEN.match(line, at)) or token[0].strip() == "<<":
            return None
        at = token.end()
        if token.lastgroup == "operator":
            commands.append([])
        elif token.lastgroup == "word" and not is_target:
            commands[-1] += shlex.split(token[0]) if commands[-1] or _is_name(token[0]) else []
        is_target = token.lastgroup == "redirection"
    return [words for words in commands if words]


def _is_name(word: str) -> bool:
    return not _ASSIGNMENT.match(word)


def aliases(tool: str) -> tuple[str, ...]:
    return _RENAMED if tool in _RENAMED else (tool,)


def as_name_part(text: str) -> str:
    """Spell a server's or a tool's name as it appears in `mcp__SERVER__TOOL`."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)


def parse_rule(rule: str) -> tuple[str, str | None] | None:
    """Split a permission rule such as `Bash(git *)` into its tool and its pattern."""
    found = _RULE.fullmatch(rule.strip())
    return (found[1], found[2]) if found else None


def covers(named: str, tool: str) -> bool:
    """Tell whether a rule's tool, which may be a glob or a whole server, includes a tool."""
    if named.startswith("mcp__") and tool.startswith(f"{named}__") and named.count("__") == 1:
        return True
    return any(fits_glob(named, each) for each in aliases(tool))


def fits_glob(glob: str, text: str) -> bool:
    """Match text against a glob in which only `*` is special."""
    first, *rest = map(re.escape, glob.split("*"))
    # Each middle part is taken at its first place, so that long recorded text cannot stall it.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return bool(re.fullmatch(first + middle + (f".*{rest[-1]}" if rest else ""), text, re.DOTALL))
