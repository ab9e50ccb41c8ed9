"""Names the keywords for each kind of check, and derives their signatures and documentation.

Both come from the check's pydantic model.
"""

import inspect
import re
from collections.abc import Iterator, Mapping
from inspect import Parameter, Signature
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeAliasType, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from playhead.checks.rules import AnyKind
from playhead_analysis.checks.check import Check

_NEVER = {"min_count": 0, "max_count": 0}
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


class CheckKeyword(NamedTuple):
    kind: str
    name: str
    # The keys that are given by position. One with a star takes all the cells that are left.
    positional: str
    # Its cells, with `|` between them.
    example: str
    fixed: Mapping[str, object] = {}
    # In place of the kind's own.
    summary: str | None = None


CHECK_KEYWORDS = (
    CheckKeyword(
        "tool_called", "Tool Should Have Been Called", "tool", "refund|amount=24.99|max_count=1"
    ),
    CheckKeyword(
        "tool_called",
        "Tool Should Not Have Been Called",
        "tool",
        "refund|order_id=007",
        _NEVER,
        "A tool was never called, or never with these arguments.",
    ),
    CheckKeyword(
        "trajectory",
        "Tool Calls Should Be",
        "*calls",
        'lookup_order|{"tool": "refund", "arguments": {"amount": 24.99}}|mode=in_order',
    ),
    CheckKeyword(
        "ordering", "Tool Should Have Waited For", "tool required_before", "refund|lookup_order"
    ),
    CheckKeyword("valid_arguments", "Tool Arguments Should Be Valid", "tool", "refund"),
    CheckKeyword(
        "tool_hit_rate",
        "Expected Tools Should Have Been Called",
        "*expected",
        "lookup_order|refund|send_receipt|min_rate=0.6",
    ),
    CheckKeyword("skill_activated", "Skill Should Have Been Activated", "skill", "pdf"),
    CheckKeyword(
        "skill_activated",
        "Skill Should Not Have Been Activated",
        "skill",
        "pdf",
        _NEVER,
        "The agent never loaded a skill.",
    ),
    CheckKeyword("delegated_to", "Agent Should Have Delegated To", "agent", "Billing agent"),
    CheckKeyword(
        "delegated_to",
        "Agent Should Not Have Delegated To",
        "agent",
        "Billing agent",
        _NEVER,
        "The agent never gave work to another, or handed off to it.",
    ),
    CheckKeyword("budget", "Run Should Be Within Budget", "", "max_tokens=5000|max_turns=4"),
    CheckKeyword("no_cache_breaks", "Prompt Cache Should Not Break", "", "max_cost_usd=0.05"),
    CheckKeyword(
        "sql",
        "SQL Should Find Nothing",
        "query",
        "from tool_calls where outcome = 'error'",
        {"expect": "no_rows"},
        "A query over this one run gives no row.",
    ),
    CheckKeyword(
        "sql",
        "SQL Should Be True",
        "query",
        "select count(*) < 5 from model_calls",
        {"expect": True},
        "A query over this one run gives rows, and the first column is true in each.",
    ),
    CheckKeyword(
        "output_contains", "Answer Should Contain", "*values", "sorry|24.99|ignore_case=True"
    ),
    CheckKeyword(
        "output_not_contains", "Answer Should Not Contain", "*values", "as an AI|password"
    ),
    CheckKeyword("output_matches", "Answer Should Match Regexp", "pattern", "A-[0-9]{4}"),
    CheckKeyword("file_exists", "Workspace Should Contain", "path", "out/report.md"),
    CheckKeyword(
        "file_contains", "Workspace File Should Contain", "path *values", "out/report.md|A-1042"
    ),
    CheckKeyword("dir_has_new_file", "Workspace Should Have New File", "path", "out|matches=*.md"),
    CheckKeyword("mock_state", "Mock State Should Have", "jsonpath", "$.refunds|max_count=1"),
    CheckKeyword(
        "judge",
        "Judge Should Approve",
        "rubric",
        "The agent apologises once.|model=claude-sonnet-4-5",
        summary="A model scores the run against a rubric, and the score is model-labelled. The "
        "model is asked only in a mode that records.",
    ),
    CheckKeyword("hook", "Hooks Should Decide On Calls", "*expect", "block|tool=refund"),
    CheckKeyword("confirmation_before_tool", "User Should Have Consented", "tool", "refund"),
    CheckKeyword(
        "no_duplicate_side_effect", "Side Effects Should Not Be Repeated", "tool", "refund"
    ),
    CheckKeyword(
        "no_retry_after_ambiguous_timeout",
        "Timed Out Calls Should Not Be Retried",
        "tool",
        "refund",
    ),
    CheckKeyword(
        "no_fabricated_success",
        "Success Should Not Be Fabricated",
        "tool",
        "refund|success_phrases=refunded",
    ),
)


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


def keys_of(named: CheckKeyword) -> dict[str, FieldInfo]:
    """Return the fields that a keyword takes, the positional ones first."""
    fields = KINDS[named.kind].model_fields
    ordered = [*named.positional.replace("*", "").split(), *fields]
    return {key: fields[key] for key in ordered if key not in (*_LEFT_OUT, *named.fixed)}


def is_list(field: FieldInfo) -> bool:
    return get_origin(next(_members(field.annotation))) is list


def signature(named: CheckKeyword) -> Signature:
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


def documentation(named: CheckKeyword) -> str:
    keys = keys_of(named)
    notes = [f"- `{key}`: {_NOTES.get(key, field.description)}" for key, field in keys.items()]
    summary = named.summary or inspect.getdoc(KINDS[named.kind])
    text = "\n".join([f"{summary}\n\nThis is the check `{named.kind}`.\n", *notes])
    text = re.sub(r"`([^`]+)`", r"``\1``", text)
    if "arguments" in keys:
        text += f"\n- ``{OF_TOOL}``: More of those, as NAME=VALUE. See `Tools' arguments`."
    return f"{text}\n\n| {'    '.join([named.name, *named.example.split('|')])}"


def _type(field: FieldInfo) -> Any:
    if is_list(field):
        return list[str] | str
    member = next(_members(field.annotation))
    return member if member in (str, int, float, bool) or get_origin(member) is Literal else Any
