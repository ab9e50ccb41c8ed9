"""Answers a tool's calls from its `responses`, and applies their changes to the state."""

import re
from copy import deepcopy
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json, JsonObject, JsonPath
from playhead_core.words import shorten
from playhead_replayer.mocks.file import Mutation, ResponseRule
from playhead_replayer.mocks.templates import Templates, TemplateScope
from playhead_replayer.mocks.tools import MockError, Tool, as_error

# Split before rendering, so that a dot in an argument is part of one key.
_STEP = re.compile(r"(?:\{\{.*?\}\}|[^.])+", re.DOTALL)
_KINDS = {dict: "a mapping", list: "a list", int | float: "a number"}


class ResponseRules:
    def __init__(self, server: str, tool: Tool, rules: list[ResponseRule]) -> None:
        self._note = f"[{server}] mock fallback for {tool.name}"
        templates = Templates(tool.argument_names)
        self._rules = [
            _Rule(rule, templates, ("responses", tool.name, at)) for at, rule in enumerate(rules)
        ]

    def __call__(self, scope: TemplateScope) -> tuple[Json, JsonObject]:
        if not self._rules:
            return {"ok": True, "note": self._note, "args": scope.args}, scope.state
        for rule in self._rules:
            if rule.applies(scope):
                return rule.answer(scope)
        return as_error("no_matching_rule"), scope.state


class _Rule:
    def __init__(self, rule: ResponseRule, templates: Templates, place: JsonPath) -> None:
        self._match = rule.match
        for name in rule.match:
            templates.check_argument(name, (*place, "match", name))
        self._when = rule.when and templates.condition(rule.when, (*place, "when"))
        self._times = rule.times
        self._uses = 0
        self._changes = [
            _StateChange(each, templates, (*place, "mutate", at))
            for at, each in enumerate(rule.mutate)
        ]
        result = {"ok": True} if rule.result is None else rule.result
        self._result = templates.value(result, (*place, "result"))
        self._is_error = rule.error is not None
        self._error = templates.value(rule.error, (*place, "error"))

    def applies(self, scope: TemplateScope) -> bool:
        if self._uses == self._times or not _has_values(scope.args, self._match):
            return False
        return not self._when or bool(self._when(scope))

    def answer(self, scope: TemplateScope) -> tuple[Json, JsonObject]:
        self._uses += 1
        if self._changes:
            scope = scope._replace(state=deepcopy(scope.state))
        for change in self._changes:
            change.apply(scope)
        return as_error(self._error(scope)) if self._is_error else self._result(scope), scope.state


class _Slot(NamedTuple):
    """Refers to a key or index in the state, which may have no value yet."""

    parent: Json
    key: str | int

    @property
    def value(self) -> Json:
        return jsonvalue.dig(self.parent, self.key)

    def put(self, value: Json) -> Json:
        self.parent[self.key] = value
        return value

    def filled(self, empty: Json) -> Json:
        return self.put(empty) if self.value is None else self.value


class _StateChange:
    def __init__(self, mutation: Mutation, templates: Templates, place: JsonPath) -> None:
        (self._operation,) = mutation.model_fields_set
        self._place = (*place, self._operation)
        given = dict(getattr(mutation, self._operation))
        steps = _STEP.findall(given.pop("path"))
        if not steps:
            raise MockError("must name a key", (*self._place, "path"))
        self._steps = [templates.value(step, (*self._place, "path")) for step in steps]
        self._operands = templates.value(given, self._place)

    def apply(self, scope: TemplateScope) -> None:
        operands = self._operands(scope)
        if not (slot := self._find(scope)):
            return
        match self._operation:
            case "set":
                slot.put(operands["value"])
            case "append":
                self._as(list, slot.filled([]), "path").append(operands["value"])
            case "extend":
                items = self._as(list, operands["value"], "value")
                self._as(list, slot.filled([]), "path").extend(items)
            case "increment":
                by = self._as(int | float, operands["by"], "by")
                slot.put(self._as(int | float, slot.filled(0), "path") + by)
            case "update":
                for each in self._picked(slot, operands["where"]):
                    value = deepcopy(self._as(dict, operands["value"], "value"))
                    self._as(dict, each.value, "path").update(value)
            case "delete":
                for each in reversed(self._picked(slot, operands["where"])):
                    del each.parent[each.key]

    def _find(self, scope: TemplateScope) -> _Slot | None:
        """Follow the path, creating missing mappings. None if there is nothing to change."""
        creates = self._operation not in ("update", "delete")
        slot = _Slot({"": scope.state}, "")
        for step in (render(scope) for render in self._steps):
            parent = slot.filled({}) if creates else slot.value
            key = _key_in(parent, step)
            if key is None or (isinstance(parent, dict) and key not in parent and not creates):
                if not creates:
                    return None
                problem = f"there is no place for {_shown(step)} in {_shown(parent)}"
                raise MockError(problem, (*self._place, "path"))
            slot = _Slot(parent, key)
        return slot

    def _picked(self, slot: _Slot, where: JsonObject | None) -> list[_Slot]:
        if where is None:
            return [slot]
        items = slot.value
        keys = items if isinstance(items, dict) else range(len(self._as(list, items, "path")))
        return [_Slot(items, key) for key in keys if _has_values(items[key], where)]

    def _as(self, kind: Json, value: Json, key: str) -> Json:
        if not isinstance(value, kind) or isinstance(value, bool):
            raise MockError(f"needs {_KINDS[kind]}, and has {_shown(value)}", (*self._place, key))
        return value


def _has_values(item: Json, wanted: JsonObject) -> bool:
    """Tell whether an object has all the wanted values. A missing key counts as null."""
    return isinstance(item, dict) and all(
        jsonvalue.equal(item.get(key), wanted[key]) for key in wanted
    )


def _key_in(parent: Json, step: Json) -> str | int | None:
    if not isinstance(step, str | int):
        return None
    if isinstance(parent, dict):
        return str(step)
    if isinstance(parent, list) and re.fullmatch(r"-?[0-9]{1,18}", str(step)):
        return int(step) if -len(parent) <= int(step) < len(parent) else None
    return None


def _shown(value: Json) -> str:
    return shorten(jsonvalue.dump(value).decode(), 60)
