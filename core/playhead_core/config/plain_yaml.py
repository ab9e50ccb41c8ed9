"""Parses YAML as plain data: no tag builds an object, and aliases and nesting are bounded.

The values are put together here from libyaml's events. PyYAML's own composer recurses in C, so
deep nesting would crash the process, and it cannot tell how large aliases make a document.
"""

import base64
import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from playhead_core.errors import LimitError, PlayheadError
from playhead_core.jsonvalue import Json
from playhead_core.limits import MAX_JSON_DEPTH, MIB, too_deep

_CORE = "tag:yaml.org,2002:"
# Tags that name code to run. Only those that recorders write by accident are read, as data.
_CODE_TAG = re.compile(
    r"python/(?:object|name|module)|!ruby/(?:object|struct|class|module|marshal)"
)
_WRAPPER_TAG = re.compile(r"python/object/(?:new|apply):[\w.]*\.(?:istr|HTTPStatus|BytesIO)$")
# Aliases may add this many characters, and this many for each one in the file.
_ALIAS_ALLOWANCE, _ALIAS_FACTOR = 8 * MIB, 20
# What a value weighs beside its text, so that many empty ones count too.
_NODE_WEIGHT = 16
# A body's JSON lies a few levels down in the document.
_MOST_DEPTH = MAX_JSON_DEPTH + 8
# A longer one stays text: it is slow to work out, and Python refuses to write it again.
_LONGEST_NUMBER = 1000

_resolver = yaml.resolver.Resolver()
_constructor = yaml.constructor.SafeConstructor()
_TYPED = {_CORE + name for name in ("null", "bool", "int", "float")}


def load(text: str) -> Json:
    try:
        try:
            return Builder(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)).document()
        except yaml.MarkedYAMLError as error:
            # Only the slower parser takes an escaped half of an emoji.
            if "Unicode character escape" not in str(error.problem):
                raise
            try:
                return Builder(text, yaml.BaseLoader).document()
            except (ValueError, OverflowError):
                # The escape is past the last character that there is.
                raise error from None
    except yaml.MarkedYAMLError as error:
        if is_too_deep(error):
            raise too_deep() from None
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PlayheadError(f"it is not valid YAML{where}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise PlayheadError(f"it is not valid YAML: {str(error).splitlines()[0]}") from None


def is_too_deep(error: yaml.MarkedYAMLError) -> bool:
    """Tell whether libyaml hit its own limit on nesting, which newer versions have."""
    return "nesting depth" in str(error.problem)


class _Anchored(NamedTuple):
    value: Json
    weight: int
    depth: int


class Builder:
    """Reads YAML 1.1, as recorders write it."""

    def __init__(self, text: str, parser: type[yaml.BaseLoader]) -> None:
        self._events: Iterator[yaml.Event] = yaml.parse(text, parser)
        self._anchors: dict[str | None, _Anchored] = {}
        # How far reading has come.
        self.line = 1
        self._weight = 0
        self._deepest = 0
        self._allowance = _ALIAS_ALLOWANCE + _ALIAS_FACTOR * len(text)

    def document(self) -> Json:
        starts = (each for each in self._events if isinstance(each, yaml.NodeEvent))
        nodes = ((start, self._node(start, 0)) for start in starts)
        documents = [(start, value) for start, value in nodes if value is not None]
        if len(documents) > 1:
            raise error_on_line(documents[1][0], "it holds several YAML documents, and must be one")
        return documents[0][1] if documents else None

    def scalar(self, event: yaml.ScalarEvent) -> Json:
        return _scalar(event)

    def container(
        self, start: yaml.CollectionStartEvent, items: list[Json], events: list[yaml.Event]
    ) -> Json:
        """Build a list or mapping from its items. A mapping's are its keys and values in turn."""
        return _mapping(items) if isinstance(start, yaml.MappingStartEvent) else items

    def _node(self, event: yaml.Event, depth: int) -> Json:
        self.line = line_of(event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag and _CODE_TAG.search(event.tag) and not _WRAPPER_TAG.search(event.tag):
            tag = event.tag.replace(_CORE, "!!")
            raise error_on_line(event, f"the tag {tag} names code, which Playhead never runs")
        weight_before, deepest_before = self._weight, self._deepest
        self._weight, self._deepest = weight_before + _NODE_WEIGHT, depth
        if isinstance(event, yaml.ScalarEvent):
            self._weight += len(event.value)
            value = self.scalar(event)
        else:
            value = self._collection(event, depth)
        if event.anchor:
            weight = self._weight - weight_before
            self._anchors[event.anchor] = _Anchored(value, weight, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _collection(self, start: yaml.CollectionStartEvent, depth: int) -> Json:
        if depth > _MOST_DEPTH:
            raise too_deep()
        items, events = [], []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self._node(event, depth + 1))
            events.append(event)
        value = self.container(start, items, events)
        return _unwrapped(value) if start.tag and _WRAPPER_TAG.search(start.tag) else value

    def _alias(self, event: yaml.AliasEvent, depth: int) -> Json:
        if (anchored := self._anchors.get(event.anchor)) is None:
            raise error_on_line(
                event, f"the alias *{event.anchor} names nothing that ends before it"
            )
        self._weight += anchored.weight
        self._allowance -= anchored.weight
        self._deepest = max(self._deepest, depth + anchored.depth)
        if self._allowance < 0:
            raise LimitError(f"its YAML aliases expand past {_ALIAS_FACTOR} times its size")
        if self._deepest > _MOST_DEPTH:
            raise too_deep()
        return anchored.value


def _scalar(event: yaml.ScalarEvent) -> Json:
    tag = event.tag
    if tag is None and event.implicit[0]:
        tag = _resolver.resolve(yaml.ScalarNode, event.value, (True, False))  # type: ignore[no-untyped-call]
    try:
        if tag in (_CORE + "binary", _CORE + "python/bytes", "!binary"):
            return base64.b64decode(event.value)
        # Dates stay text, as they were in the JSON that a body was parsed from.
        if tag not in _TYPED or len(event.value) > _LONGEST_NUMBER:
            return event.value
        return _constructor.yaml_constructors[tag](_constructor, yaml.ScalarNode(tag, event.value))
    except (ValueError, LookupError):
        raise error_on_line(
            event, f"a value is not valid as {str(tag).rpartition(':')[2]}"
        ) from None


def _mapping(items: list[Json]) -> Json:
    merged: dict[str, Json] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if key == "<<" and isinstance(value, dict):
            merged = value | merged
        else:
            merged[key if isinstance(key, str) else _key_text(key)] = value
    return merged


def _key_text(key: Json) -> str:
    return key.decode(errors="replace") if isinstance(key, bytes) else str(key).lower()


def _unwrapped(value: Json) -> Json:
    """Return the first argument or state item of a Python-tagged object, which is never built."""
    given = value.get("state") or value.get("args") if isinstance(value, dict) else value
    return given[0] if isinstance(given, list) and given else None


def error_on_line(event: yaml.Event, problem: str) -> PlayheadError:
    return PlayheadError(f"line {line_of(event)}: {problem}")


def line_of(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
