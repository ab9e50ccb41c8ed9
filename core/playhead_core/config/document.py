"""Loads a user's YAML file into its model, or reports the first error with its line."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from playhead_core import jsonvalue
from playhead_core.config.models import BAD_KEY, ConfigModel, as_list
from playhead_core.config.plain_yaml import Builder, error_on_line, is_too_deep, line_of
from playhead_core.errors import LimitError, PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.jsonvalue import Json, format_path
from playhead_core.limits import too_deep
from playhead_core.words import did_you_mean, shorten

# Only what JSON would take has a type, so `no`, `007`, `12:30` and dates stay text.
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?[0-9][0-9.eE+-]{0,400}")
_MERGE = "<<"
# What typing and pasting leave at the start of a line.
_COMMON_MISTAKES = {
    r"[ -]*\t": "indent with spaces, since YAML allows no tabs there",
    r"[ -]*(?:\w+:)?\xa0": "there is a no-break space where YAML needs a plain one",
    r"```": "remove the Markdown fence around the YAML",
}


class Location(NamedTuple):
    container: Json
    key: str | int
    line: int
    # A scalar as it was typed: `1.10`, where the value is 1.1.
    source_text: str | None


class YamlDocument(Builder):
    """Parses YAML into `value`. Raises `PlayheadError`, whose message starts with the line."""

    def __init__(self, text: str) -> None:
        super().__init__(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        # By `id()` of the container, which each location keeps alive.
        self._locations: dict[tuple[int, str | int], Location] = {}
        try:
            self.value = self.document()
        except LimitError as error:
            raise LimitError(f"line {self.line}: {error}") from None
        except yaml.MarkedYAMLError as error:
            if is_too_deep(error):
                raise LimitError(f"line {self.line}: {too_deep()}") from None
            raise PlayheadError(_syntax_problem(error, text)) from None
        except yaml.reader.ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            raise PlayheadError(f"line {line}: {error.reason}") from None

    def locate(self, path: Sequence[str | int]) -> list[Location]:
        """Locate each step of a path, skipping those not in the file, such as a union's tag."""
        found, value = [], self.value
        for step in path:
            if location := self._locations.get((id(value), step)):
                found.append(location)
                value = value[step]
        return found

    def scalar(self, event: yaml.ScalarEvent) -> Json:
        text = event.value
        if event.tag and event.tag.startswith("!"):
            raise error_on_line(event, "YAML takes a leading ! for a tag; put the text in quotes")
        if event.tag or not event.implicit[0]:
            return super().scalar(event)
        if _NUMBER.fullmatch(text):
            with suppress(ValueError):
                return jsonvalue.parse(text)
        return _WORDS.get(text.lower(), text)

    def container(
        self, start: yaml.CollectionStartEvent, items: list[Json], events: list[yaml.Event]
    ) -> Json:
        if isinstance(start, yaml.SequenceStartEvent):
            for at, event in enumerate(events):
                self._locations[id(items), at] = Location(
                    items, at, line_of(event), _source_text(event)
                )
            return items
        mapping: dict[str, Json] = {}
        merged: list[Json] = []
        for key_event, event, value in zip(events[::2], events[1::2], items[1::2], strict=True):
            if not isinstance(key_event, yaml.ScalarEvent):
                raise error_on_line(
                    key_event, "a key must be text; put what starts with { or [ in quotes"
                )
            key = key_event.value
            if key == _MERGE and key_event.implicit[0]:
                merged += as_list(value)
                continue
            if first := self._locations.get((id(mapping), key)):
                raise error_on_line(
                    key_event, f"{shorten(key, 60)!r} is already set on line {first.line}"
                )
            mapping[key] = value
            location = Location(mapping, key, line_of(key_event), _source_text(event))
            self._locations[id(mapping), key] = location
        self._merge(start, mapping, merged)
        return mapping

    def _merge(self, start: yaml.Event, mapping: dict[str, Json], merged: list[Json]) -> None:
        for other in merged:
            if not isinstance(other, dict):
                raise error_on_line(start, f"{_MERGE} takes a mapping, or a list of them")
            for key in [key for key in other if key not in mapping]:
                mapping[key] = other[key]
                location = self._locations[id(other), key]
                self._locations[id(mapping), key] = location._replace(container=mapping)


def _source_text(event: yaml.Event) -> str | None:
    return event.value if isinstance(event, yaml.ScalarEvent) else None


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> str:
    lines, problem = text.split("\n"), str(error.problem)
    # An open quote or bracket, or a key with no colon, is noticed well after its own line.
    is_left_open = re.search("quoted scalar|flow (seq|map)|simple key", error.context or "")
    mark = error.context_mark if is_left_open else error.problem_mark
    at = min(mark.line if mark else 0, len(lines) - 1)
    for mistake, cause in _COMMON_MISTAKES.items():
        # The parser may stumble only on the next line.
        for near in (at, max(at - 1, 0)):
            if re.match(mistake, lines[near]):
                return f"line {near + 1}: {cause}"
    if "escape" in problem:
        problem += "; put text with a backslash in 'single quotes'"
    elif "mapping values are not allowed" in problem:
        problem += "; check the indentation, and put text that holds ': ' in quotes"
    elif error.context:
        problem += f", {error.context}"
    return f"line {at + 1}: this is not valid YAML: {problem}"


_MAPPING = "must be a mapping of keys to values"
# By pydantic's type of error, where its own words are those of Python.
_PROBLEMS = {
    "model_type": _MAPPING,
    "model_attributes_type": _MAPPING,
    "dict_type": _MAPPING,
    "list_type": "must be a list, with a dash before each item",
    "string_type": "must be text; put it in quotes",
    "string_too_short": "must not be empty",
    "too_short": "must not be empty",
}


def load[Model: ConfigModel](path: Path, model: type[Model]) -> Model:
    text = read_settings_text(path)
    try:
        document = YamlDocument(text)
    except PlayheadError as error:
        raise type(error)(f"{path}, {error}") from None
    if document.value is None:
        raise PlayheadError(f"{path}, line 1: the file is empty")
    while True:
        try:
            return model.model_validate(document.value)
        except ValidationError as error:
            errors = error.errors(include_url=False)
        if not sum(_coerce_to_text(document, each) for each in errors):
            line, problem = min(_explain(document, each) for each in errors)
            raise PlayheadError(f"{path}, line {line}: {problem}")


def yaml_file(folder: Path, stem: str) -> Path | None:
    paths = (folder / f"{stem}{suffix}" for suffix in (".yaml", ".yml"))
    return next((path for path in paths if path.is_file()), None)


def error_at(path: Path, keys: Sequence[str | int], problem: str) -> PlayheadError:
    """Build an error that names the line of `keys`, for a problem found after a file has loaded."""
    places = YamlDocument(read_settings_text(path)).locate(keys)
    return PlayheadError(f"{path}, line {places[-1].line if places else 1}: {problem}")


def _coerce_to_text(document: YamlDocument, error: ErrorDetails) -> bool:
    """Replace a number or `true` with its source text where text is wanted. True if it did."""
    if error["type"] != "string_type" or not (places := document.locate(error["loc"])):
        return False
    container, key, _, source_text = places[-1]
    if source_text is None or not isinstance(container[key], int | float):
        return False
    container[key] = source_text
    return True


def _explain(document: YamlDocument, error: ErrorDetails) -> tuple[int, str]:
    path, context = error["loc"], error.get("ctx", {})
    tag_key = str(context.get("discriminator")).strip("'")
    # The key whose line is at fault, below the path.
    key = None
    match error["type"]:
        case "missing":
            path, problem = path[:-1], f"needs the key {path[-1]!r}"
        case "union_tag_not_found":
            problem = f"needs the key {tag_key!r}"
        case "union_tag_invalid":
            key, problem = tag_key, _unknown(tag_key, context["tag"], context["expected_tags"])
        case "value_error":
            problem = str(context["error"])
        case kind if kind == BAD_KEY:
            key, problem = context["key"], context["problem"]
        case _ if error["input"] is None:
            problem = "needs a value"
        case "string_type" if isinstance(error["input"], list):
            problem = "must be one text, and not a list; put text that starts with [ in quotes"
        case kind:
            problem = _PROBLEMS.get(kind) or error["msg"].replace("Input should", "must")
    where = format_path([place.key for place in document.locate(path)])
    places = document.locate(path if key is None else [*path, key])
    return places[-1].line if places else 1, f"{shorten(where, 80) or 'the file'}: {problem}"


def _unknown(noun: str, given: str, expected: str) -> str:
    known = re.findall("'(.*?)'", expected)
    hint = did_you_mean(given, known) or f"; it can be {', '.join(known)}"
    return f"there is no {noun} {shorten(given, 60)!r}{hint}"
