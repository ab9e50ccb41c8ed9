"""Every name that a user's program can rely on. `python -m tests.releases.surface` adds new ones."""

import inspect
from pathlib import Path

from robot.libdoc import LibraryDocumentation

import playhead
from playhead.settings import SETTING_NAMES
from playhead.suites.schemas import MODELS, schema_of
from playhead_analysis.tables import TABLES
from scripts.command_reference import commands

RELEASED = Path(__file__).with_name("surface.txt")
# Playhead's own packages use it, and it is no column of the table.
_INTERNAL = {"python ToolCall.seq"}


def released():
    return set(RELEASED.read_text().splitlines())


def current():
    return {*_commands(), *_tables(), *_python(), *_files(), *_keywords()}


def _commands():
    for name, command in commands().items():
        yield f"command {name}"
        flags = (flag for each in command.params for flag in each.opts if flag.startswith("-"))
        yield from (f"command {name} {flag}" for flag in flags)
    yield from (f"setting {name}" for name in SETTING_NAMES)


def _tables():
    return (
        f"table {table.name}.{each.name} {each.type}" for table in TABLES for each in table.columns
    )


def _python():
    for name in playhead.__all__:
        yield from _members(f"python {name}", getattr(playhead, name))


def _members(title, thing):
    yield title
    if inspect.isfunction(thing):
        given = [
            each for each in inspect.signature(thing).parameters.values() if each.name != "self"
        ]
        yield from _parameters(title, [(each.name, each.kind.name) for each in given])
    elif inspect.isclass(thing) and not issubclass(thing, Exception):
        for name in {*vars(thing), *inspect.get_annotations(thing)}:
            if not name.startswith("_") and f"{title}.{name}" not in _INTERNAL:
                yield from _members(f"{title}.{name}", vars(thing).get(name))


def _files():
    """A check's keys go by its kind, and others by their place, since a model may be renamed."""
    for kind in MODELS:
        schema = schema_of(kind)
        yield from _keys(f"file {kind}", schema, schema.get("$defs", {}))


def _keys(title, schema, definitions):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    properties = schema.get("properties", {})
    if kind := properties.get("kind", {}).get("const"):
        title = f"check {kind}"
    yield from (f"{title}={value}" for value in schema.get("enum", ()))
    for key, below in properties.items():
        yield f"{title}.{key}"
        yield from _keys(f"{title}.{key}", below, definitions)
    inner = [schema.get("items"), schema.get("additionalProperties")]
    for below in (*inner, *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        if isinstance(below, dict):
            yield from _keys(title, below, definitions)


def _keywords():
    for keyword in LibraryDocumentation("playhead.robot.Playhead").keywords:
        yield f"keyword {keyword.name}"
        given = [(each.name, each.kind) for each in keyword.args if each.name]
        yield from _parameters(f"keyword {keyword.name}", given)


def _parameters(title, given):
    """A name that no caller can write is not public, though its place is."""
    for place, (name, kind) in enumerate(given, 1):
        unnamed = {
            "POSITIONAL_ONLY": place,
            "VAR_POSITIONAL": "*",
            "VAR_KEYWORD": "**",
            "VAR_NAMED": "**",
        }
        yield f"{title}({unnamed.get(kind, name)})"


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{name}\n" for name in sorted(released() | current())))
