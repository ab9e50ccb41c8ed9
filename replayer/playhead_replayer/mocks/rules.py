"""Answers a tool's calls from its `responses`."""

from copy import deepcopy

from playhead_core.jsonvalue import Json, JsonObject, JsonPath
from playhead_replayer.mocks.file import ResponseRule
from playhead_replayer.mocks.mutations import StateChange, has_values
from playhead_replayer.mocks.templates import Templates, TemplateScope
from playhead_replayer.mocks.tools import Tool, as_error


class _Rule:
    def __init__(self, rule: ResponseRule, templates: Templates, place: JsonPath) -> None:
        self._match = rule.match
        for name in rule.match:
            templates.check_argument(name, (*place, "match", name))
        self._when = rule.when and templates.condition(rule.when, (*place, "when"))
        self._times = rule.times
        self._uses = 0
        self._changes = [
            StateChange(each, templates, (*place, "mutate", at))
            for at, each in enumerate(rule.mutate)
        ]
        result = {"ok": True} if rule.result is None else rule.result
        self._result = templates.value(result, (*place, "result"))
        self._is_error = rule.error is not None
        self._error = templates.value(rule.error, (*place, "error"))

    def applies(self, scope: TemplateScope) -> bool:
        if self._uses == self._times or not has_values(scope.args, self._match):
            return False
        return not self._when or bool(self._when(scope))

    def answer(self, scope: TemplateScope) -> tuple[Json, JsonObject]:
        self._uses += 1
        if self._changes:
            scope = scope._replace(state=deepcopy(scope.state))
        for change in self._changes:
            change.apply(scope)
        return as_error(self._error(scope)) if self._is_error else self._result(scope), scope.state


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
