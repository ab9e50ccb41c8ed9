"""Reads the MCP servers that a project declares in `.mcp.json`, and finds a request's server."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from playhead_core.errors import PlayheadError
from playhead_core.exchange import Request
from playhead_core.files import read_settings_text
from playhead_core.hosts import address
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.run_info import Setup

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class DeclaredServers(NamedTuple):
    commands: dict[str, list[str]]
    urls: dict[str, str]


def read_mcp_config(path: Path, environ: Mapping[str, str]) -> DeclaredServers:
    """Read the servers in a config file. A missing or empty file declares none.

    A broken file is an error, since a server that it hides would run for real in a replay.
    """
    if not path.is_file() or not (text := read_settings_text(path)).strip():
        return DeclaredServers({}, {})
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


def servers_in(servers: JsonObject, source: str, environ: Mapping[str, str]) -> DeclaredServers:
    declared = DeclaredServers({}, {})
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


def mock_url(name: str) -> str:
    """Return the URL that a mock is recorded under. It never changes, and its host cannot exist."""
    return f"http://mock.invalid/{name}"


class ServerNames:
    """Finds the name of the MCP server that a request is for."""

    def __init__(self, setup: Setup) -> None:
        urls = [*setup.mcp_urls.items(), *((name, mock_url(name)) for name in setup.mocks)]
        # Where two names share a URL, the mock's comes last and wins.
        urls.sort(key=lambda named: named[0] in setup.mocks)
        self._by_url = {_normalised(url): name for name, url in urls}

    def of(self, request: Request) -> str | None:
        return request.named_server or self._by_url.get(_normalised(request.url))


def _normalised(url: str) -> str:
    target = address(url)
    return target.origin + target.path.rstrip("/")
