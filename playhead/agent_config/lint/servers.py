"""Lints the MCP servers that `.mcp.json` or a sub-agent declares."""

import os
import re
import shutil

from playhead.agent_config.agent_file import AgentFile, Steps
from playhead.agent_config.lint import values
from playhead.agent_config.lint.values import LintedProject
from playhead_core.words import did_you_mean, shorten
from playhead_recorder.mcp.config import expand

_HTTP = ("http://", "https://")
_SCHEMES = {"http": _HTTP, "streamable-http": _HTTP, "sse": _HTTP, "ws": ("ws://", "wss://")}
_KEYS = ("type", "command", "args", "env", "url", "headers", "headersHelper", "oauth", "timeout")
_RESERVED = ("workspace", "claude-in-chrome", "computer-use", "Claude Preview", "Claude Browser")
_NEEDED_VARIABLE = re.compile(r"\$\{(\w+)\}")


def check_mcp_config(file: AgentFile, project: LintedProject) -> None:
    document = file.typed((), dict) or {}
    # Plug-ins list their servers at the top level, and VS Code under `servers`.
    steps: Steps = next(((key,) for key in ("mcpServers", "servers") if key in document), ())
    for name, server in (file.typed(steps, dict) or {}).items() if document else ():
        if not steps and not (isinstance(server, dict) and server.keys() & _KEYS):
            if name[:1] not in "$_/":
                message = f"{name} is not a server{did_you_mean(name, ['mcpServers'])}"
                file.report((name,), "shape", message)
            continue
        if name in _RESERVED and file.path.name == ".mcp.json":
            message = f"Claude Code keeps the name {name} for itself, and skips this server"
            file.report((*steps, name), "invalid-name", message)
        check_server(file, (*steps, name), project)


def check_server(file: AgentFile, steps: Steps, project: LintedProject) -> None:
    if (server := file.typed(steps, dict, required=True)) is None:
        return
    values.check_keys(file, steps, _KEYS)
    kind = file.typed((*steps, "type"), str)
    if kind is None and "url" in server and "command" not in server:
        kind = "http"
        # Other programs, with other names for the file, go by the URL alone.
        if file.path.name == ".mcp.json":
            message = f'{steps[-1]} has a url and no type, so it is skipped: add "type": "http"'
            file.report((*steps, "url"), "transport", message)
    if kind in (None, "stdio"):
        _check_command(file, steps, project)
    elif kind in _SCHEMES:
        _check_url(file, (*steps, "url"), _SCHEMES[kind], project)
    else:
        known = ("stdio", *_SCHEMES)
        hint = did_you_mean(kind, known) or f"; it can be {', '.join(known)}"
        message = f"there is no transport {shorten(kind, 60)!r}{hint}"
        file.report((*steps, "type"), "transport", message)
    for key in ("env", "headers"):
        for name, value in file.texts((*steps, key), dict).items():
            _check_text(file, (*steps, key, name), name, value, project)


def _check_command(file: AgentFile, steps: Steps, project: LintedProject) -> None:
    command = file.typed(place := (*steps, "command"), str, required=True)
    arguments = file.texts((*steps, "args"), list)
    for at, word in arguments.items():
        before = arguments.get(at - 1, "")
        # As `--token=VALUE`, `NAME=VALUE`, `Header: VALUE`, or `--token VALUE`.
        pair = re.fullmatch(r"([\w-]+)(?:=|:(?!//) ?)(.+)", word)
        name, value = pair.groups() if pair else (before if before[:1] == "-" else "", word)
        _check_text(file, (*steps, "args", at), name, value, project)
    if not command:
        return
    _check_text(file, place, "", command, project)
    known = dict(os.environ) | project.folders
    words = [
        expand(word, known) if known.keys() >= set(_NEEDED_VARIABLE.findall(word)) else word
        for word in (command, *arguments.values())
    ]
    if re.match(r"[\w.-]+\s", words[0]) and not (
        shutil.which(words[0]) or os.path.isfile(words[0])
    ):
        file.report(place, "invalid-value", "command names one program: put the rest in args")
    else:
        # A script's path may start in a folder of the server's own.
        values.check_words(file, place, words[:1] if file.at((*steps, "cwd")) else words, project)


def _check_url(
    file: AgentFile, steps: Steps, schemes: tuple[str, ...], project: LintedProject
) -> None:
    # An empty one is how a plug-in leaves a server to be set up later.
    if file.at(steps) == "" or not (url := file.typed(steps, str, required=True)):
        return
    _check_text(file, steps, "", url, project)
    if "${" not in url and not url.strip().lower().startswith(schemes):
        file.report(steps, "transport", f"the url must start with {' or '.join(schemes)}")


def _check_text(
    file: AgentFile, steps: Steps, name: str, value: str, project: LintedProject
) -> None:
    for variable in dict.fromkeys(_NEEDED_VARIABLE.findall(value)):
        is_given = variable.startswith("CLAUDE_PLUGIN_") or (
            project.plugin and variable == "CLAUDE_PROJECT_DIR"
        )
        if variable not in os.environ and not is_given:
            message = f"{variable} is not set, and has no default as in ${{{variable}:-value}}"
            file.report(steps, "unset-variable", message)
    values.check_credential(
        file, steps, name, expand(value, {}) if ":-" in value else value, project
    )
