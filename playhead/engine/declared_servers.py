"""Reads a coding agent's own configuration: the MCP servers that it declares, and its settings."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from playhead.project.root import repository_of
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import Json, dig
from playhead_core.profiles import ConfigPlaces, ServerConfig
from playhead_recorder.mcp.config import DeclaredServers, expand, servers_in

# Strings are matched too, so that what stands inside them is kept.
_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[]}}])")
_ASSIGNMENT = re.compile(r"[\w-]+\.[^=]+=")

# Where it came from, and what it says.
type _Document = tuple[str, Json]


def find(
    servers: ServerConfig, arguments: Sequence[str], environ: Mapping[str, str]
) -> tuple[DeclaredServers, list[str]]:
    """Return the declared servers, and the names of the stdio ones from the user's home."""
    home, project = _in_home(servers, environ), _in_project(servers, arguments, environ)
    found = _declared(servers, home + project, environ)
    shared = _declared(servers, project, environ).commands
    return found, [name for name in found.commands if name not in shared]


def documents_in(
    places: ConfigPlaces, arguments: Sequence[str], environ: Mapping[str, str]
) -> list[_Document]:
    """Return each document of the configuration with its source. A later one wins."""
    return _in_home(places, environ) + _in_project(places, arguments, environ)


def _in_home(places: ConfigPlaces, environ: Mapping[str, str]) -> list[_Document]:
    paths = (os.path.expanduser(expand(path, environ)) for path in places.home_files)
    documents = list(_files(paths))
    if key := places.projects_key:
        # The agent files a project under the root of its repository, which may be further up.
        root = repository_of(Path()) or Path.cwd()
        documents += [(path, dig(whole, key, str(root))) for path, whole in documents]
    return documents


def _in_project(
    places: ConfigPlaces, arguments: Sequence[str], environ: Mapping[str, str]
) -> list[_Document]:
    """Read the configuration in the project's files, the agent's variable and its arguments."""
    documents = list(_files(places.project_files))
    if places.variable and environ.get(places.variable):
        documents.append((places.variable, parse(environ[places.variable], places.variable)))
    for option, value in _option_values(places.options, arguments):
        if value.lstrip().startswith("{"):
            documents.append((option, parse(value, option)))
        elif _ASSIGNMENT.match(value):
            documents.append((option, _assignment(value)))
        else:
            documents += _files([value.removeprefix("@")])
    return documents


def parse(text: str, source: str) -> Json:
    """Parse TOML, or JSON as editors allow it: with comments and trailing commas."""
    try:
        if source.endswith(".toml"):
            import tomllib

            return tomllib.loads(text)
        with suppress(ValueError):
            return json.loads(text)
        bare = _TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
        return json.loads(bare.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise PlayheadError(f"cannot read the configuration in {source}: {error}") from None


def merged(earlier: Json, later: Json) -> Json:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: merged(earlier.get(key), value) for key, value in later.items()}


def _assignment(text: str) -> Json:
    """Parse `dotted.key=VALUE`, where a value that is not TOML is a string."""
    key, _, value = text.partition("=")
    try:
        return parse(text, ".toml")
    except PlayheadError:
        return parse(f"{key}={json.dumps(value)}", f"{key}.toml")


def _files(paths: Iterable[str]) -> Iterator[_Document]:
    for path in filter(os.path.isfile, paths):
        # Not held to the size of a settings file: an agent may keep its history in the same one.
        try:
            text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise PlayheadError(f"cannot read {path}: {error.strerror}") from None
        yield path, parse(text, path)


def _option_values(options: Sequence[str], arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    for at, word in enumerate(arguments):
        option, equals, value = word.partition("=")
        if option in options and equals:
            yield option, value
        elif option in options:
            more_files = takewhile(lambda each: each.endswith(".json"), arguments[at + 2 :])
            yield from ((option, each) for each in (*arguments[at + 1 : at + 2], *more_files))


def _declared(
    servers: ServerConfig, documents: Iterable[_Document], environ: Mapping[str, str]
) -> DeclaredServers:
    table: Json = {}
    sources = []
    for source, document in documents:
        if isinstance(more := dig(document, servers.key), dict):
            table = merged(table, more)
            sources.append(source)
    enabled = {name: each for name, each in table.items() if dig(each, "enabled") is not False}
    return servers_in(enabled, " or ".join(dict.fromkeys(sources)), environ)
