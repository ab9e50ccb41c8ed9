"""Puts the hook in the place of an agent's shell, and tells its commands from its other scripts."""

import os
import pwd
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from playhead_core.errors import PlayheadError
from playhead_core.profiles import Shell
from playhead_recorder import discovery
from playhead_recorder.endpoint import ProxyEndpoint

# How the hook begins a connection.
GREETING = b"SHELL "

_KNOWN_SHELLS = ("bash", "zsh")
_PROGRAM = """\
#!/bin/sh
[ -n "${mark}" ] || exec {real} "$@"
{restore}
{hook} {real} "$@"
"""
# For an agent that starts bash by its path. Bash reads this before it runs its script. One that
# asks for the variable, as Codex does to decide on reading `.bashrc`, sees the user's own.
_START_UP = """\
case ${{{mark}:+marked}}:${{BASH_EXECUTION_STRING-}} in
    : | marked:{preludes}) ;;
    marked:*)
        {restore}
        shopt -q login_shell && set -- -lc || set -- -c
        {hook} "$BASH" "$1" "$BASH_EXECUTION_STRING";;
    *'${{BASH_ENV'*) {restore};;
esac
[ ! -r {users} ] || . {users}
"""


class Command(NamedTuple):
    tool: str
    text: str
    folder: str
    # Where the agent reads which folder the command ended in, and which jobs it left running.
    folder_file: str | None = None
    jobs_file: str | None = None

    def read_ending(self) -> tuple[str, list[int]]:
        """Return the folder that the command ended in, and its jobs' process ids."""
        folder, jobs = _read(self.folder_file).rstrip("\n"), _read(self.jobs_file).split()
        return folder or self.folder, [int(each) for each in jobs if each.isdecimal()]

    def write_ending(self, folder: str | None, jobs: Sequence[int]) -> None:
        if self.folder_file and folder:
            Path(self.folder_file).write_bytes(os.fsencode(os.path.normpath(folder)) + b"\n")
        if self.jobs_file:
            Path(self.jobs_file).write_text("".join(f"{each}\n" for each in jobs))


def install(
    endpoint: ProxyEndpoint, shell: Shell, environ: Mapping[str, str], hooks_folder: str
) -> dict[str, str]:
    """Write the shim for an agent's shell, and return the variable that leads the agent to it."""
    if not (variable := shell.variable):
        return {}
    if shell.is_login_shell and not (own := pwd.getpwuid(os.getuid()).pw_shell).endswith("/bash"):
        raise PlayheadError(f"--tools needs bash as the login shell for this agent, and not {own}")
    real, before = _real_shell(environ, variable), environ.get(variable)
    # Agents tell the kind of shell by its name.
    shim = endpoint.folder / "shell" / os.path.basename(real)
    program = shlex.join([sys.executable, "-I", "-S", os.path.join(hooks_folder, "shell.py")])
    hook = f"PLAYHEAD_SHELL={endpoint.base_url} PLAYHEAD_LC_CTYPE=${{LC_CTYPE-}} exec {program}"
    # Putting the variable back keeps the hook from the shells that a command starts.
    restore = f"{variable}={shlex.quote(before)}" if before else f"unset {variable}"
    if variable == "PATH":
        first = f"{shim.parent}{os.pathsep}"
        restore, value = f"PATH=${{PATH#{shlex.quote(first)}}}", first + (before or os.defpath)
    else:
        value = str(shim)
    script = (_START_UP if variable == "BASH_ENV" else _PROGRAM).format(
        mark=shell.marked_by,
        preludes="".join(f" | marked:{shlex.quote(each)}*" for each in shell.preludes),
        restore=restore,
        hook=hook,
        real=shlex.quote(real),
        users=shlex.quote(before or os.devnull),
    )
    shim.parent.mkdir(exist_ok=True)
    shim.write_text(script)
    shim.chmod(0o700)
    return {variable: value}


def command_in(shell: Shell, arguments: Sequence[str], folder: str) -> Command | None:
    """Return the tool's command among a shell's arguments, or None if it is the agent's own."""
    options = [each for each in arguments[:-1] if re.fullmatch("-[a-z]*c[a-z]*", each)]
    if not (options and (found := re.fullmatch(shell.script, arguments[-1], re.DOTALL))):
        return None
    parts = found.groupdict()
    text = parts["command"] if parts.get("quoted") is None else _unquoted(parts["quoted"])
    files = (parts.get(name) for name in ("folder_file", "jobs_file"))
    return Command(shell.tool, text, folder, *(each and _unquoted(each) for each in files))


def holds(arguments: Sequence[str], command: str) -> bool:
    """Tell whether a shell's script has a command in it, as a quoted word or as whole lines."""
    script = "\n".join(["", *arguments[-1:], ""])
    quoted = (command.replace("'", each) for each in ("'\"'\"'", "'\\''"))
    return f"\n{command}\n" in script or any(f"'{each}'" in script for each in quoted)


def _read(path: str | None) -> str:
    try:
        return os.fsdecode(Path(path).read_bytes()) if path else ""
    except OSError:
        return ""


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word))


def _real_shell(environ: Mapping[str, str], variable: str) -> str:
    path = environ.get("PATH", os.defpath).split(os.pathsep)
    outside_runs = os.pathsep.join(each for each in path if discovery.FOLDER_PREFIX not in each)
    named = [] if variable in ("PATH", "BASH_ENV") else [variable, "SHELL"]
    for name in (*(environ.get(each, "") for each in named), "bash", "/bin/bash", "zsh"):
        real = shutil.which(name, path=outside_runs)
        if real and os.path.basename(name) in _KNOWN_SHELLS:
            return os.path.abspath(real)
    raise PlayheadError("--tools needs bash or zsh to run this agent's commands, and found neither")
