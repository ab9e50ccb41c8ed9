"""Lints values that several kinds of file hold: commands, keys, tool names and credentials."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from rapidfuzz.distance import OSA

from playhead.agent_config.agent_file import AgentFile, Steps, owner, plugin_root
from playhead.agent_config.hooks.matching import (
    BUILT_IN,
    as_name_part,
    commands_in,
    covers,
    parse_rule,
)
from playhead.project.settings import Settings
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import format_path, mapping
from playhead_core.secrets import Secrets
from playhead_core.secrets.recogniser import Place
from playhead_core.secrets.values import SHORTEST_SECRET, is_random
from playhead_core.words import did_you_mean, shorten

_VARIABLE = re.compile(r"\$\{(\w+)(?::-[^}]*)?\}|\$(\w+)")
_INTERPRETER = re.compile(r"python[\d.]*|node|bun|deno|tsx|ruby|perl|php|(?:ba|z|da)?sh|uv")
_SCRIPT = re.compile(r".+\.(?:py|[cm]?[jt]s|rb|pl|php|(?:ba|z)?sh)")
_PLAIN_BUILT_INS = (
    *("echo", "printf", "true", "false", ":", "export", "set", "read", "umask", "pwd", "kill"),
    *("declare", "typeset", "readonly", "let", "shopt", "mapfile", "readarray", "disown"),
)
# After one of these, what runs and where depends on more than the text.
_CONTROL_WORDS = re.compile(
    r"if|for|while|until|case|function|test|cd|pushd|command|type|which|hash|eval|exit|source|trap"
    r"|unset|wait|time|ulimit|shift|local|alias|return|builtin|[.!{\[]+"
)
# These come with an install or a build, and not with a clone.
_MADE_LATER = {"node_modules", ".venv", "venv", "vendor", "dist", "build", "out", "target", "bin"}
_INSTALLED = ("/usr/", "/opt/", "/Applications/", "/nix/", "/snap/", "/home/", "/Users/", "/root/")
_ENTRY = re.compile(r"(?:[^\s,(]|\((?:[^()]|\([^()]*\))*+\)|\()+")
# Servers that Claude Code, an account or a plug-in brings.
_BUILT_IN_SERVERS = re.compile(r"plugin_.*|claude[_-].*|ide|computer-use|workspace|.*\*.*")


class LintedProject:
    def __init__(self, path: Path, folder: Path, settings: Settings) -> None:
        """Find the project or plug-in that a file belongs to. The default is `folder`."""
        self.plugin = plugin_root(path)
        beside = path.absolute().parent if path.name == ".mcp.json" else folder.absolute()
        self.root = owner(path) or beside
        self.settings = settings

    @cached_property
    def folders(self) -> dict[str, str]:
        """Map the folder variables to their values. A plug-in's project is not known."""
        if self.plugin:
            return {"CLAUDE_PLUGIN_ROOT": str(self.plugin)}
        return {"CLAUDE_PROJECT_DIR": str(self.root)}

    @cached_property
    def servers(self) -> set[str]:
        """Return the servers in `.mcp.json`, spelled as they are in tools' names."""
        with suppress(PlayheadError, OSError):
            declared = mapping(AgentFile((self.plugin or self.root) / ".mcp.json").value)
            return set(map(as_name_part, mapping(declared.get("mcpServers", declared))))
        return set()


def check_line(file: AgentFile, steps: Steps, line: str, project: LintedProject) -> None:
    """Check that the programs and scripts of a shell line exist.

    A line with `||` is skipped, since it handles a missing command itself.
    """
    for words in () if re.search(r"\|\||\(\)|\$\(|`|PATH=", line) else commands_in(line) or ():
        words = words[1:] if words[0] == "exec" else words
        if not words or _CONTROL_WORDS.fullmatch(words[0]):
            return
        # The line may write a script, and then run it.
        is_made_here = any(re.search(rf">\s*[\"']?{re.escape(word)}", line) for word in words[:2])
        if words[0] not in _PLAIN_BUILT_INS and not is_made_here:
            check_words(file, steps, words, project)


def check_words(
    file: AgentFile, steps: Steps, words: Sequence[str], project: LintedProject
) -> None:
    program, *arguments = words
    if "/" in program:
        _check_path(file, steps, program, project, must_run=True)
    elif not re.search(r"[$\\]", program) and not shutil.which(program):
        file.report(steps, "missing-command", f"{program} is not on PATH")
    name = program.rpartition("/")[2]
    # Any other option may take a value, or change the folder.
    rest = [word for word in arguments if word not in ("run", "-u", "--script", "--quiet")]
    if _INTERPRETER.fullmatch(name) and rest and _SCRIPT.fullmatch(rest[0]) and rest[0][0] != "-":
        _check_path(file, steps, rest[0], project, must_run=False)


def _check_path(
    file: AgentFile, steps: Steps, word: str, project: LintedProject, must_run: bool
) -> None:
    known = project.folders | {"HOME": "~"}
    text = _VARIABLE.sub(lambda found: known.get(found[1] or found[2], "$"), word)
    if re.search(r"[$*?{\\]|^\w:/", text.removeprefix(str(project.plugin or project.root))):
        return
    if project.plugin and not text.startswith(("/", "~")):
        return
    path = project.root / os.path.expanduser(text)
    if os.path.isfile(path):
        if must_run and not os.access(path, os.X_OK):
            file.report(steps, "not-executable", f"{word} is not executable: chmod +x it")
    elif _is_installed_or_built(text, path, project.plugin or project.root):
        file.report(steps, "missing-command", f"{word} is not installed or built here")
    else:
        file.report(steps, "missing-script", f"there is no file {word}")


def _is_installed_or_built(text: str, path: Path, root: Path) -> bool:
    if not path.is_relative_to(root):
        return text.startswith(("~", *_INSTALLED)) or not _MADE_LATER.isdisjoint(path.parts)
    return not {"..", *_MADE_LATER}.isdisjoint(path.relative_to(root).parts)


def likely_meant(word: str, known: Collection[str]) -> str | None:
    """Return the known word that differs from `word` only in case, punctuation or one letter."""

    def distance(other: str) -> int:
        return OSA.distance(*("".join(filter(str.isalnum, each.lower())) for each in (word, other)))

    nearest = min(sorted(known), key=distance, default=None)
    return nearest if nearest and distance(nearest) <= (len(nearest) > 3) else None


def check_keys(file: AgentFile, steps: Steps, known: Collection[str]) -> None:
    """Report keys that look like misspellings. Other unknown keys may be another program's."""
    given = mapping(file.at(steps))
    for key in given:
        if key not in known and (meant := likely_meant(key, known)) and meant not in given:
            message = f"the key {shorten(key, 60)!r} is ignored; did you mean {meant}?"
            file.report((*steps, key), "unknown-key", message)


def check_choice(file: AgentFile, steps: Steps, known: Collection[str]) -> None:
    if (value := file.at(steps)) is not None and str(value) not in known:
        hint = did_you_mean(str(value), known) or f"; it can be {', '.join(known)}"
        file.report(steps, "unknown-value", f"{steps[-1]} is {shorten(str(value), 60)!r}{hint}")


def split_tools(text: str) -> list[str]:
    """Split a list of tools at the commas and spaces outside brackets."""
    return _ENTRY.findall(text)


def tools_at(file: AgentFile, key: str) -> list[tuple[Steps, str]]:
    """Return the tools listed under a key, whether as a list or as one string."""
    if isinstance(value := file.at((key,)), str):
        # A list that is not YAML as it stands has been read as text.
        text = value[1:-1] if value[:1] + value[-1:] == "[]" else value
        return [((key,), entry.strip("'\"")) for entry in split_tools(text)]
    items = file.texts((key,), list)
    return [((key, at), entry) for at, item in items.items() for entry in split_tools(item)]


def check_tool(file: AgentFile, steps: Steps, entry: str, servers: Collection[str]) -> None:
    tool = entry.partition("(")[0]
    if entry.count("(") > entry.count(")"):
        file.report(steps, "invalid-value", f"{shorten(entry, 60)} lacks a closing bracket")
    elif tool.startswith("mcp__"):
        rest = tool.removeprefix("mcp__")
        server = rest.partition("__")[0]
        if not (
            _BUILT_IN_SERVERS.fullmatch(server)
            or any(f"{rest}__".startswith(f"{each}__") for each in servers)
        ):
            message = f".mcp.json declares no server {server}{did_you_mean(server, servers)}"
            file.report(steps, "undeclared-server", message)
    elif tool in BUILT_IN or "*" in tool:
        return
    elif meant := likely_meant(tool, BUILT_IN):
        file.report(steps, "misspelt-tool", f"there is no tool {tool}; did you mean {meant}?")
    else:
        file.report(steps, "unknown-tool", f"{shorten(tool, 60)} is not a tool of Claude Code's")


def is_within(entry: str, allowed: Sequence[str]) -> bool:
    """Tell whether an allowed rule covers an entry, as `Bash` covers `Bash(git *)`."""
    tool, scope = parse_rule(entry) or (entry, None)
    rules = filter(None, map(parse_rule, allowed))
    # `mcp__shop` and `mcp__shop__*` are the same.
    tool += "__*" if tool.startswith("mcp__") and tool.count("__") == 1 else ""
    return any(covers(named, tool) and limit in (None, "*", scope) for named, limit in rules)


def check_credential(
    file: AgentFile, steps: Steps, name: str, value: str, project: LintedProject
) -> None:
    """Report a credential in a value that stands under `name`. The value is never shown."""
    secrets = Secrets(None, project.settings.secret, project.settings.not_secret)
    spans = secrets.spans(value, Place.FIELD)
    bare = re.sub(r"^(?:Bearer|Basic|Token) ", "", value, flags=re.I)
    is_named = secrets.verdict(name, bare, Place.VARIABLE) and not re.search(r"\s|\$\{", bare)
    if not (spans or is_named) or _is_private(file.path):
        return
    if spans or is_random(bare, SHORTEST_SECRET):
        message = f"{format_path(steps)} holds a credential: take it from a variable, and revoke it"
        file.report(steps, "secret", message)
    elif any(map(str.isdigit, bare)):
        message = f"{format_path(steps)} may hold a credential: if so, take it from a variable"
        file.report(steps, "possible-secret", message)


def _is_private(path: Path) -> bool:
    if path.name == "settings.local.json":
        return True
    with suppress(OSError):
        command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "-q", "--", path.name]
        return subprocess.run(command, cwd=path.parent, capture_output=True).returncode == 0
    return False
