"""The MCP servers that an agent's own configuration declares. Its files are only ever read."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.jsonvalue import Json, dig
from playhead_core.profiles.schema import Servers
from playhead_recorder.mcp_config import Declared, expand, servers_in

# Strings are matched too, so that what stands inside them is kept.
_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[]}}])")


def in_home(servers: Servers, environ: Mapping[str, str]) -> Declared:
    paths = (os.path.expanduser(expand(path, environ)) for path in servers.home_files)
    return _declared(servers, _files(paths), environ)


def in_project(servers: Servers, arguments: Sequence[str], environ: Mapping[str, str]) -> Declared:
    """In its files, and in what the command and its variables say."""
    documents = list(_files(servers.project_files))
    if servers.variable and environ.get(servers.variable):
        documents.append((servers.variable, parse(environ[servers.variable], servers.variable)))
    for option, value in _option_values(servers.options, arguments):
        if value.lstrip().startswith("{"):
            documents.append((option, parse(value, option)))
        elif value.startswith(f"{servers.key}."):
            documents.append((option, _assignment(value)))
        else:
            documents += _files([value.removeprefix("@")])
    return _declared(servers, documents, environ)


def parse(text: str, source: str) -> Json:
    """TOML, or JSON as editors allow it: with comments and trailing commas."""
    try:
        if source.endswith(".toml"):
            import tomllib

            return tomllib.loads(text)
        bare = _TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
        return json.loads(bare.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise PlayheadError(f"cannot read the MCP servers in {source}: {error}") from None


def merged(earlier: Json, later: Json) -> Json:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: merged(earlier.get(key), value) for key, value in later.items()}


def _assignment(text: str) -> Json:
    """`key.NAME.command=VALUE`, where a value that is not TOML is a string."""
    key, _, value = text.partition("=")
    try:
        return parse(text, ".toml")
    except PlayheadError:
        return parse(f"{key}={json.dumps(value)}", f"{key}.toml")


def _files(paths: Iterable[str]) -> Iterator[tuple[str, Json]]:
    for path in filter(os.path.isfile, paths):
        yield path, parse(read_settings_text(Path(path)), path)


def _option_values(options: Sequence[str], arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        option, equals, value = word.partition("=")
        if option in options:
            yield option, value if equals else following


def _declared(
    servers: Servers, documents: Iterable[tuple[str, Json]], environ: Mapping[str, str]
) -> Declared:
    table: Json = {}
    sources = []
    for source, document in documents:
        if isinstance(more := dig(document, servers.key), dict):
            table = merged(table, more)
            sources.append(source)
    enabled = {name: each for name, each in table.items() if dig(each, "enabled") is not False}
    return servers_in(enabled, " or ".join(sources), environ)
