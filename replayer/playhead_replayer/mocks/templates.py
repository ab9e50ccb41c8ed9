"""Compiles a value in a mock's file into a function of the call. No client's text is compiled."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from jinja2 import Template, TemplateSyntaxError, nodes

from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json, JsonObject, JsonPath
from playhead_core.words import did_you_mean, shorten
from playhead_replayer.mocks import sandbox
from playhead_replayer.mocks.sandbox import Sandbox
from playhead_replayer.mocks.tools import MockError

_NAMES = ("args", "state", "now", "uuid")
_OPENER = re.compile(r"\{[{%#]")
_SANDBOX = Sandbox()


class TemplateScope(NamedTuple):
    args: JsonObject
    state: JsonObject
    now: str
    uuid: str


type Render = Callable[[TemplateScope], Json]


class _Compiled(NamedTuple):
    template: Template
    is_expression: bool
    arguments_used: list[str]


class Templates:
    def __init__(self, argument_names: list[str] | None) -> None:
        self._argument_names = argument_names

    def value(self, value: Json, place: JsonPath) -> Render:
        if isinstance(value, dict):
            fields = {key: self.value(item, (*place, key)) for key, item in value.items()}
            return lambda scope: {key: render(scope) for key, render in fields.items()}
        if isinstance(value, list):
            items = [self.value(item, (*place, at)) for at, item in enumerate(value)]
            return lambda scope: [render(scope) for render in items]
        if isinstance(value, str) and _OPENER.search(value):
            compiled = self._checked(value, place)
            return lambda scope: _render(compiled, scope, place)
        return lambda scope: value

    def condition(self, text: str, place: JsonPath) -> Render:
        # As text, even "False" would be true.
        if not self._checked(text, place).is_expression:
            raise MockError('must be one expression, such as "{{ args.id in state.ids }}"', place)
        return self.value(text, place)

    def check_argument(self, name: str, place: JsonPath) -> None:
        if (known := self._argument_names) is not None and name not in known:
            hint = did_you_mean(name, known) or f"; it has {', '.join(known)}"
            raise MockError(f"the tool's inputSchema has no argument {name!r}{hint}", place)

    def _checked(self, text: str, place: JsonPath) -> _Compiled:
        try:
            compiled = _compile(text)
        except TemplateSyntaxError as error:
            raise MockError(f"in the template, {error.message}", place) from None
        except (RecursionError, SyntaxError, ValueError):
            raise MockError("the template is too large or too deeply nested", place) from None
        for name in compiled.arguments_used:
            self.check_argument(name, place)
        return compiled


def as_literal(value: Json) -> Json:
    """Escape a value, so that a mock's file gives it back unchanged and not as a template."""
    if isinstance(value, dict):
        return {key: as_literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(as_literal, value))
    if not isinstance(value, str) or not _OPENER.search(value):
        return value
    # A raw block would end early, or turn a carriage return into a line feed.
    if "endraw" in value or "\r" in value:
        return "{{ " + repr(value) + " }}"
    return "{% raw %}" + value + "{% endraw %}"


@lru_cache(maxsize=1024)
def _compile(text: str) -> _Compiled:
    tree = _SANDBOX.parse(text)
    names = list(tree.find_all(nodes.Name))
    unknown = {each.name for each in names} - {each.name for each in names if each.ctx == "store"}
    if expression := _lone_expression(tree):
        tree = nodes.Template([nodes.Assign(nodes.Name("value", "store"), expression, lineno=1)])
    # First, since it turns `args.get()` into something that is no argument.
    tree = _SANDBOX.guarded(tree)
    if name := min(unknown - {*_NAMES, *_SANDBOX.globals, "loop"}, default=None):
        hint = did_you_mean(name, _NAMES) or f"; there are {', '.join(_NAMES)}"
        raise TemplateSyntaxError(f"there is no name {name!r}{hint}", 1)
    used = [
        access.attr
        for access in tree.find_all(nodes.Getattr)
        if isinstance(access.node, nodes.Name) and access.node.name == "args"
    ]
    return _Compiled(_SANDBOX.from_string(tree), expression is not None, used)


def _lone_expression(tree: nodes.Template) -> nodes.Expr | None:
    if len(tree.body) != 1 or not isinstance(output := tree.body[0], nodes.Output):
        return None
    parts = [
        part
        for part in output.nodes
        if not (isinstance(part, nodes.TemplateData) and part.data.isspace())
    ]
    return parts[0] if len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData) else None


def _render(compiled: _Compiled, scope: TemplateScope, place: JsonPath) -> Json:
    sandbox.refill()
    try:
        if compiled.is_expression:
            value = vars(compiled.template.make_module(scope._asdict()))["value"]
            # Through JSON, where every key is text.
            return jsonvalue.parse(jsonvalue.dump(sandbox.counted(value, depth=1)))
        return "".join(map(sandbox.counted, compiled.template.generate(scope._asdict())))
    except Exception as error:
        raise MockError(f"the template failed: {shorten(str(error), 200)}", place) from None
