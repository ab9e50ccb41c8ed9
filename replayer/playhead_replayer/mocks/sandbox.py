"""Runs Jinja templates that see only data, change nothing, and always end.

A template's work is charged to a budget of steps. Steps are counted and not timed, so a template
that is too costly fails in the same way on every machine.
"""

import inspect
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from jinja2 import ChainableUndefined, TemplateSyntaxError, Undefined, filters, nodes
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment, safe_range
from jinja2.visitor import NodeTransformer

from playhead_core.jsonvalue import Json
from playhead_core.limits import MAX_JSON_DEPTH
from playhead_core.words import did_you_mean

MAX_STEPS = 1_000_000
_CHARACTERS_A_STEP = 16
_MAX_NUMBER_BITS = 4096
_HUGE_WIDTH = re.compile(r"%(?:\([^)]*\))?[-#+ 0-9.]*?(?:\*|\d{4})")

_steps_left: ContextVar[int] = ContextVar("steps_left", default=0)

_FILTERS = """abs capitalize count d default dictsort first float groupby int items last length list
    lower map max min reject rejectattr reverse select selectattr sort string title trim
    truncate unique upper urlencode wordcount""".split()  # noqa: SIM905
_METHODS = """capitalize count endswith get index items join keys lower lstrip replace rstrip split
    splitlines startswith strip title upper values""".split()  # noqa: SIM905
_STATEMENTS = (nodes.Output, nodes.If, nodes.For, nodes.Assign)
_MAKERS = (nodes.Filter, nodes.Call, nodes.BinExpr, nodes.Concat, nodes.List, nodes.Dict)
# These names cannot be typed in a template.
_COUNTED, _METHOD = "<counted>", "<method>"


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

    def __init__(self) -> None:
        # The optimiser would run expressions as it compiles them, outside any budget.
        super().__init__(undefined=ChainableUndefined, keep_trailing_newline=True, optimized=False)
        self.globals = {"range": safe_range, "dict": dict}
        self.filters = {name: self.filters[name] for name in _FILTERS} | {
            "format": _precharged("format", filters.do_format),
            "round": _precharged("round", filters.do_round),
            "replace": _precharged("replace", _replace),
            "join": _precharged("join", self._join),
            "sum": self._sum,
            "tojson": lambda value: json.dumps(counted(value, 1), ensure_ascii=False),
            _COUNTED: counted,
            _METHOD: _call_method,
        }
        self.tests["in"] = lambda value, items: value in counted(items)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Look up keys only, so that `state.items` is a key of the state and not a method."""
        if isinstance(obj, LoopContext):
            return super().getattr(obj, attribute)
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, dict | list | tuple | str):
            with suppress(TypeError, LookupError):
                return obj[argument]
        return self.undefined(obj=obj, name=argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator != "%" or isinstance(left, str):
            _precharge(operator, left, right)
        # Counting has made each tuple a list.
        if operator == "%" and isinstance(right, list):
            right = tuple(right)
        return super().call_binop(context, operator, left, right)

    def guarded(self, tree: nodes.Template) -> nodes.Template:
        """Rewrite a template to charge its work, or raise `TemplateSyntaxError`."""
        for statement in tree.find_all(nodes.Stmt):
            if not isinstance(statement, _STATEMENTS) or getattr(statement, "recursive", False):
                raise _invalid(statement, "only if, for and set NAME = VALUE can be used in {% %}")
        for use in tree.find_all((nodes.Filter, nodes.Test)):
            assert isinstance(use, nodes.Filter | nodes.Test)
            is_filter = isinstance(use, nodes.Filter)
            noun, known = ("filter", self.filters) if is_filter else ("test", self.tests)
            if use.name not in known:
                hint = did_you_mean(use.name, known)
                raise _invalid(use, f"there is no {noun} {use.name!r}{hint}")
        _Counting().visit(tree).set_environment(self)
        return tree

    def _sum(self, value: Json, attribute: str | int | None = None) -> Json:
        """Add up numbers. Jinja's own filter adds lists too, which takes quadratic time."""
        return sum(map(filters.make_attrgetter(self, attribute), value))

    def _join(self, value: Json, d: str = "", attribute: str | int | None = None) -> str:
        pick = filters.make_attrgetter(self, attribute)
        return str(d).join(str(pick(item)) for item in value)


class _Counting(NodeTransformer):
    """Passes each value that is made, looped over or searched through the budget."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
            if (name := node.node.attr) not in _METHODS:
                raise _invalid(node, f"there is no method {name!r}{did_you_mean(name, _METHODS)}")
            given = [nodes.Const(name), *node.args]
            node = nodes.Filter(node.node.node, _METHOD, given, node.kwargs, None, None)
        if isinstance(node, nodes.For):
            node.iter = _counted_node(node.iter)
        elif isinstance(node, nodes.Operand):
            node.expr = _counted_node(node.expr)
        elif isinstance(node, nodes.Filter) and node.node and node.name not in ("length", "count"):
            node.node = _counted_node(node.node)
        is_made = isinstance(node, nodes.Tuple) and node.ctx == "load"
        return _counted_node(node) if is_made or isinstance(node, _MAKERS) else node


def _counted_node(node: nodes.Node) -> nodes.Filter:
    if isinstance(node, nodes.Filter) and node.name == _COUNTED:
        return node
    return nodes.Filter(node, _COUNTED, [], [], None, None, lineno=1)


def _invalid(node: nodes.Node, problem: str) -> TemplateSyntaxError:
    return TemplateSyntaxError(problem, node.lineno)


def _precharged(name: str, function: Callable[..., Json]) -> Callable[..., Json]:
    signature = inspect.signature(function)

    def call(*args: Json, **kwargs: Json) -> Json:
        bound = signature.bind(*args, **kwargs)
        _precharge(name, *bound.args, *bound.kwargs.values())
        return function(*args, **kwargs)

    return call


def _replace(text: Json, old: Json, new: Json, count: int = -1) -> str:
    return str(text).replace(str(old), str(new), count)


def _call_method(subject: Json, name: str, *args: Json, **kwargs: Json) -> Json:
    if isinstance(subject, Undefined):
        return subject
    if name == "join":
        _precharge(name, *args, subject)
    elif name in ("startswith", "endswith"):
        args = tuple(tuple(each) if isinstance(each, list) else each for each in args)
    else:
        _precharge(name, subject, *args)
    return getattr(subject, name)(*args, **kwargs)


def refill() -> None:
    _steps_left.set(MAX_STEPS)


def _spend(steps: int) -> None:
    _steps_left.set(left := _steps_left.get() - steps)
    if left < 0:
        raise OverflowError(f"it is over the limit of {MAX_STEPS:,} steps")


def _spend_on_text(length: int) -> None:
    _spend(1 + length // _CHARACTERS_A_STEP)


def counted(value: Json, depth: int = 0) -> Json:
    """Copy a value into JSON's types, and charge its size. Undefined parts become null."""
    if depth > MAX_JSON_DEPTH:
        raise OverflowError(f"a value is nested past the limit of {MAX_JSON_DEPTH} levels")
    if isinstance(value, str):
        _spend_on_text(len(value))
        return str(value)
    _spend(1)
    if isinstance(value, Undefined):
        return None if depth else value
    if isinstance(value, Mapping):
        return {counted(key, depth + 1): counted(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [counted(item, depth + 1) for item in value]
    if isinstance(value, int):
        _check_bits(value.bit_length())
    elif not (value is None or (isinstance(value, float) and math.isfinite(value))):
        raise TypeError(
            f"JSON has no such value: {value if isinstance(value, float) else type(value).__name__}"
        )
    return value


def _precharge(operation: str, subject: Json, *arguments: Json) -> None:
    """Charge an operation that could build a huge value before it runs."""
    match operation, subject, *arguments:
        case ("*", str() | list() as items, int(times)) | (
            "*",
            int(times),
            str() | list() as items,
        ):
            size = len(items) * max(times, 0)
            _spend_on_text(size) if isinstance(items, str) else _spend(size)
        case "**", int(base), int(power):
            _check_bits((base.bit_length() - 1) * power)
        case "round", _, int(digits), *_:
            _check_bits(abs(digits))
        case "%" | "format", _, *_ if _HUGE_WIDTH.search(str(subject)):
            raise OverflowError("a width in a format is over the limit of 999")
        case "%" | "format", _, *_:
            _spend_on_text(str(subject).count("%") * len(str(arguments)))
        case "replace", _, old, new, *_:
            _spend_on_text(str(subject).count(str(old)) * len(str(new)))
        case "join", _, separator, *_:
            _spend_on_text(len(subject) * len(str(separator)))


def _check_bits(bits: int) -> None:
    if bits > _MAX_NUMBER_BITS:
        raise OverflowError(f"a number is over the limit of {_MAX_NUMBER_BITS} bits")
