"""Builds a mock's server from its files, or reports the first error in them."""

import json
import os
from pathlib import Path

from playhead_core import config
from playhead_core.config.document import YamlDocument
from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.jsonvalue import Json, JsonPath, dig, format_path
from playhead_core.words import did_you_mean, shorten
from playhead_replayer.mocks.file import MockFile
from playhead_replayer.mocks.handlers import Handler, load_handlers
from playhead_replayer.mocks.rules import ResponseRules
from playhead_replayer.mocks.server import MockServer, Responder, ToolCalls
from playhead_replayer.mocks.tools import MockError, Tool, typo_hint


def load(path: Path) -> MockServer:
    try:
        path = _file_at(path)
        file, text = config.load(path, MockFile), read_settings_text(path)

        def explain(error: MockError) -> str:
            return _explain(error, path, text)

        try:
            name = file.name or Path(os.path.abspath(path)).parent.name
            tools = _tools(file, path.parent)
            responders = _responders(file, path.parent, name, tools)
        except MockError as error:
            raise PlayheadError(explain(error)) from None
    except OSError as error:
        raise PlayheadError(f"{error.filename or path}: {error.strerror}") from None
    return MockServer(name, file.instructions, ToolCalls(name, file, tools, responders, explain))


def _file_at(path: Path) -> Path:
    if not path.is_dir():
        return path
    found = [each for each in (path / "mock.yaml", path / "mock.yml") if each.exists()]
    if len(found) != 1:
        raise PlayheadError(f"{path} has {'both mock.yml and' if found else 'no'} mock.yaml")
    return found[0]


def _explain(error: MockError, path: Path, text: str) -> str:
    places = YamlDocument(text).locate(error.place)
    # A tool from another file is known by its place there.
    keys = error.place[1:] if error.place[:1] == ("schema",) else [each.key for each in places]
    where = shorten(format_path(keys), 100) or "the file"
    return f"{path}, line {places[-1].line if places else 1}: {where}: {error}"


def _tools(file: MockFile, folder: Path) -> dict[str, Tool]:
    place: JsonPath = ("tools",)
    definitions = file.tools
    if file.schema and not definitions:
        place, definitions = ("schema", file.schema), _listed_in(folder / file.schema)
    if not definitions:
        raise MockError("needs at least one tool, in `tools` or in the file that `schema` names")
    tools: dict[str, Tool] = {}
    for at, definition in enumerate(definitions):
        tool = Tool(definition, (*place, at))
        if tools.setdefault(tool.name, tool) is not tool:
            raise MockError(f"there is already a tool {tool.name!r}", (*place, at))
    return tools


def _listed_in(path: Path) -> list[Json]:
    if not path.is_file():
        raise MockError(f"there is no file {path}", ("schema", "schema"))
    try:
        listing = json.loads(read_settings_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        line, cause = getattr(error, "lineno", 1), getattr(error, "msg", "it is nested too deeply")
        raise PlayheadError(f"{path}, line {line}: this is not valid JSON: {cause}") from None
    tools = dig(listing, "tools") or dig(listing, "result", "tools") or listing
    if not isinstance(tools, list):
        raise PlayheadError(f'{path}, line 1: it must be a list of tools, or {{"tools": [...]}}')
    return tools


def _responders(
    file: MockFile, folder: Path, name: str, tools: dict[str, Tool]
) -> dict[str, Responder]:
    for tool in file.responses:
        if tool not in tools:
            problem = f"there is no such tool{did_you_mean(tool, tools)}"
            raise MockError(problem, ("responses", tool))
    rules = {
        key: ResponseRules(name, tool, file.responses.get(key, [])) for key, tool in tools.items()
    }
    return {**rules, **_handlers(file, folder, name, tools)}


def _handlers(
    file: MockFile, folder: Path, name: str, tools: dict[str, Tool]
) -> dict[str, Handler]:
    path = folder / (file.handler or "handler.py")
    if not path.is_file():
        if file.handler:
            raise MockError(f"there is no file {path}", ("handler",))
        return {}
    handlers = load_handlers(path, name)
    # Any other function with such a name may be a helper.
    for tool in handlers:
        if tool not in tools and (hint := typo_hint(str(tool), tools.keys() - handlers.keys())):
            raise PlayheadError(f"{path} has a handler for {tool!r}, which is no tool{hint}")
    return handlers
