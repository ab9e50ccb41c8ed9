"""A check keyword's arguments and documentation, made from the model of its kind."""

import inspect
import re
from collections.abc import Iterator
from inspect import Parameter, Signature
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from playhead.robot.check_names import Named
from playhead.scenarios.vocabulary import AnyKind
from playhead_analysis.checks.check import Check

# Robot has its own ways to name a step, and to let one fail.
_LEFT_OUT = ("kind", "name", "required")
# Where a kind has a tool's `arguments`, any other named argument is one of those.
OF_TOOL = "named"
# The keys that list calls.
OF_CALLS = ("calls", "expected")
_NOTES = {
    "rubric_file": "A file that holds the rubric.",
    "model": "Such as `claude-sonnet-4-5` or `ollama/qwen3`.",
    "min_score": "The lowest score that passes, from 0 to 1. The default is 0.7.",
    "event": "The event to fire for each call.",
    "calls": "The calls that are expected: each a name, or has `tool`, `server` and `arguments`.",
}


def _members(annotation: Any) -> Iterator[Any]:
    if isinstance(annotation, TypeAliasType):
        yield from _members(annotation.__value__)
    elif get_origin(annotation) is Annotated:
        yield from _members(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        yield from (member for each in get_args(annotation) for member in _members(each))
    elif annotation is not NoneType:
        yield annotation


KINDS: dict[str, type[Check]] = {
    get_args(model.model_fields["kind"].annotation)[0]: model for model in _members(AnyKind)
}


def keys_of(named: Named) -> dict[str, FieldInfo]:
    """Those that are given by position come first."""
    fields = KINDS[named.kind].model_fields
    ordered = [*named.positional.replace("*", "").split(), *fields]
    return {key: fields[key] for key in ordered if key not in (*_LEFT_OUT, *named.fixed)}


def is_list(field: FieldInfo) -> bool:
    return get_origin(next(_members(field.annotation))) is list


def signature(named: Named) -> Signature:
    positional, keys = named.positional.split(), keys_of(named)
    parameters = [Parameter("self", Parameter.POSITIONAL_ONLY)]
    for key, field in keys.items():
        if f"*{key}" in positional:
            each = Any if key in OF_CALLS else str
            parameters.append(Parameter(key, Parameter.VAR_POSITIONAL, annotation=each))
            continue
        kind = Parameter.POSITIONAL_OR_KEYWORD if key in positional else Parameter.KEYWORD_ONLY
        default = Parameter.empty if field.is_required() else field.default
        parameters.append(Parameter(key, kind, default=default, annotation=_type(field)))
    if "arguments" in keys:
        parameters.append(Parameter(OF_TOOL, Parameter.VAR_KEYWORD, annotation=Any))
    return Signature(parameters)


def documentation(named: Named) -> str:
    keys = keys_of(named)
    notes = [f"- `{key}`: {_NOTES.get(key, field.description)}" for key, field in keys.items()]
    summary = named.summary or inspect.getdoc(KINDS[named.kind])
    text = "\n".join([f"{summary}\n\nThis is the check `{named.kind}`.\n", *notes])
    text = re.sub(r"`([^`]+)`", r"``\1``", text)
    if "arguments" in keys:
        text += f"\n- ``{OF_TOOL}``: More of those, as NAME=VALUE. See `Tools' arguments`."
    return f"{text}\n\n| {'    '.join([named.name, *named.example.split('|')])}"


def _type(field: FieldInfo) -> Any:
    """What Robot converts the text to."""
    if is_list(field):
        return list[str] | str
    member = next(_members(field.annotation))
    return member if member in (str, int, float, bool) or get_origin(member) is Literal else Any
