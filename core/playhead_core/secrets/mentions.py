"""Values that the text around them calls credentials."""

import re
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

from playhead_core.channels import CHANNELS, Channel
from playhead_core.secrets import rules

# OAuth's fields, and those of MCP calls that a provider makes.
_FIELDS = (
    r"(?:access|refresh|id|session|authorization)_?token|client_?(?:secret|assertion)"
    r"|code_verifier|secret_?access_?key|(?:x-)?api[_-]?key|authorization"
    r"|webidentitytoken|samlassertion"
)
# The ends of their names.
_HINTS = ("token", "secret", "assertion", "key", "authorization", "verifier", "password")
_LAST_LETTERS = "".join(f"[{''.join(hint[at] for hint in _HINTS)}]" for at in (-3, -2, -1))
# Quick, since each search begins with one fixed character: what follows a name.
_HINT_BEFORE = {
    mark: re.compile(
        rf"{re.escape(mark)}(?ai:(?<={_LAST_LETTERS}.)"
        rf"(?:{'|'.join(f'(?<={hint}.)' for hint in _HINTS)}))"
    )
    for mark in '"\\='
}


def _json_field(names: str) -> re.Pattern[str]:
    value = r'(?:(?:Bearer|Basic) )?((?:[^"\\\s]|\\/)+)'
    return re.compile(rf'"(?:{names})\\*"\s*:\s*\\*"{value}\\*"', re.IGNORECASE)


_JSON_FIELD = _json_field(_FIELDS)
# A model writes these in code and test data all the time, so they count only in other traffic.
_LOGIN_FIELDS: dict[Channel, re.Pattern[str]] = {
    "http": _json_field(rf"{_FIELDS}|\w*(?:password|passwd|secret)|(?:auth|api)?_?token"),
    "mcp": _json_field(r"\w*(?:password|passwd)"),
}
_FORM_FIELD = re.compile(rf"(?:^|[?&])(?:{_FIELDS}|password)=([\w.~%+/=-]+)", re.IGNORECASE)
_OAUTH_CODE = re.compile(r"(?:^|&)(?:code|assertion|device_code|subject_token)=([^&\s]+)")
_STS_ELEMENT = re.compile(r"<(?:SecretAccessKey|SessionToken)>\s*([\w+/=.-]+)\s*<")
_URL_PASSWORD = re.compile(r"://[^\s/:@\"']*:([^\s/@\"'${}<>]+)@")
_BEARER = re.compile(r"Bearer ((?=[\w.~+/-]*\d)[\w.~+/-]{15,}[\w~+/-]=*)")
# Where a delta ends so, the start of the value would be taken for all of it.
_UNFINISHED = re.compile(
    rf'(?:Bearer |(?i:{_FIELDS}|password)(?:=|\\*"\s*:\s*\\*"(?:Basic )?))[^"\s&]++\Z'
)
# Patterns, one of which is found in any text that `credentials_in` finds something in.
SIGNS = ["@", "Bearer ", "grant_type=", "<Se", *(hint.pattern for hint in _HINT_BEFORE.values())]


def url_passwords(text: str) -> Iterator[str]:
    return map(unquote, _URL_PASSWORD.findall(text) if "@" in text else ())


def credentials_in(text: str) -> list[str]:
    values = list(url_passwords(text))
    if "B" in text:
        values += _BEARER.findall(text)
    if "<Se" in text:
        values += _STS_ELEMENT.findall(text)
    if _has_hint(text, '"') or _has_hint(text, "\\"):
        values += _values(_JSON_FIELD, text)
    if _has_hint(text, "="):
        values += map(unquote_plus, _FORM_FIELD.findall(text))
    values = [value for value in values if not rules.is_code(value)]
    if "=" in text and "grant_type=" in text:
        values += map(unquote_plus, _OAUTH_CODE.findall(text) + _FORM_FIELD.findall(text))
    return values


def ends_inside_one(text: str) -> bool:
    may_name_one = "Bearer " in text or any(_has_hint(text, mark) for mark in _HINT_BEFORE)
    return may_name_one and _UNFINISHED.search(text) is not None


def _has_hint(text: str, mark: str) -> bool:
    return mark in text and _HINT_BEFORE[mark].search(text) is not None


def logins_in(text: str, channel: Channel) -> list[str]:
    found = _values(_LOGIN_FIELDS[channel], text) if channel in _LOGIN_FIELDS else []
    return [value for value in found if CHANNELS[channel].is_web or not rules.is_code(value)]


def _values(field: re.Pattern[str], text: str) -> list[str]:
    return [value.replace("\\/", "/") for value in field.findall(text)]
