"""Whether the program that a server or a hook starts is there, and its script."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from playhead.agent_config.agent_file import AgentFile, Steps
from playhead.agent_config.hooks.shell import commands_in
from playhead.agent_config.lint.project import LintedProject

_VARIABLE = re.compile(r"\$\{(\w+)(?::-[^}]*)?\}|\$(\w+)")
_INTERPRETER = re.compile(r"python[\d.]*|node|bun|deno|tsx|ruby|perl|php|(?:ba|z|da)?sh|uv")
_SCRIPT = re.compile(r".+\.(?:py|[cm]?[jt]s|rb|pl|php|(?:ba|z)?sh)")
_PLAIN_BUILT_INS = (
    *("echo", "printf", "true", "false", ":", "export", "set", "read", "umask", "pwd", "kill"),
    *("declare", "typeset", "readonly", "let", "shopt", "mapfile", "readarray", "disown"),
)
# After one of these, what runs and where depends on more than the text.
_TURNS = re.compile(
    r"if|for|while|until|case|function|test|cd|pushd|command|type|which|hash|eval|exit|source|trap"
    r"|unset|wait|time|ulimit|shift|local|alias|return|builtin|[.!{\[]+"
)
# These come with an install or a build, and not with a clone.
_MADE_LATER = {"node_modules", ".venv", "venv", "vendor", "dist", "build", "out", "target", "bin"}
_INSTALLED = ("/usr/", "/opt/", "/Applications/", "/nix/", "/snap/", "/home/", "/Users/", "/root/")


def check_line(file: AgentFile, steps: Steps, line: str, project: LintedProject) -> None:
    """A line for a shell. One with `||` has its own answer to a command that is missing."""
    for words in () if re.search(r"\|\||\(\)|\$\(|`|PATH=", line) else commands_in(line) or ():
        words = words[1:] if words[0] == "exec" else words
        if not words or _TURNS.fullmatch(words[0]):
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
    elif _is_this_machines(text, path, project.plugin or project.root):
        file.report(steps, "missing-command", f"{word} is not installed or built here")
    else:
        file.report(steps, "missing-script", f"there is no file {word}")


def _is_this_machines(text: str, path: Path, root: Path) -> bool:
    if not path.is_relative_to(root):
        return text.startswith(("~", *_INSTALLED)) or not _MADE_LATER.isdisjoint(path.parts)
    return not {"..", *_MADE_LATER}.isdisjoint(path.relative_to(root).parts)
