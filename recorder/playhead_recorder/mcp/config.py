"""The servers that a project declares in `.mcp.json`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.jsonvalue import Json, JsonObject

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class Declared(NamedTuple):
    commands: dict[str, list[str]]
    urls: dict[str, str]


def read_mcp_config(path: Path, environ: Mapping[str, str]) -> Declared:
    """A broken file is an error, since a server that it hides would run for real in a replay."""
    if not path.is_file() or not (text := read_settings_text(path)).strip():
        return Declared({}, {})
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise PlayheadError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise PlayheadError(f"{path} is nested too deeply") from None
    # Plug-ins list their servers at the top level, and VS Code under `servers`.
    servers = (
        document.get("mcpServers", document.get("servers", document))
        if isinstance(document, dict)
        else None
    )
    if not isinstance(servers, dict):
        raise PlayheadError(f"{path} must hold an object of servers under mcpServers")
    return servers_in(servers, str(path), environ)


def servers_in(servers: JsonObject, source: str, environ: Mapping[str, str]) -> Declared:
    declared = Declared({}, {})
    for name, server in servers.items():
        match server:
            case {"command": str(command)} if isinstance(
                arguments := server.get("args") or [], list
            ):
                declared.commands[name] = [expand(word, environ) for word in (command, *arguments)]
            case {"type": "local", "command": [_, *_] as words}:
                declared.commands[name] = [expand(word, environ) for word in words]
            case {"command": _}:
                raise PlayheadError(
                    f"{source}: {name} needs a string for command and a list for args"
                )
            case {"url": str(url)} | {"httpUrl": str(url)}:
                declared.urls[name] = expand(url, environ)
    return declared


def expand(value: Json, environ: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: environ.get(found[1]) or found[2] or "", str(value))
