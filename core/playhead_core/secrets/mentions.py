"""Finds the values that the text around them names as credentials, such as `"api_key": "..."`."""

import re
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

from playhead_core.channels import CHANNELS, Channel
from playhead_core.secrets import rules

# OAuth's fields, and those of MCP calls that a provider makes.
_NAMES = (
    *(f"{kind}_?token" for kind in ("access", "refresh", "id", "session", "authorization")),
    *("client_?secret", "client_?assertion", "code_verifier", "secret_?access_?key"),
    *("api[_-]?key", "x-api[_-]?key", "authorization", "webidentitytoken", "samlassertion"),
)
# `re` tries each name in turn wherever one could start, so their first two letters go first.
_FIELDS = "(?=[{}][{}])(?:{})".format(
    *("".join(re.escape(name[at]) for name in _NAMES) for at in (0, 1)), "|".join(_NAMES)
)


def _json_field(names: str) -> re.Pattern[str]:
    value = r'(?:(?:Bearer|Basic) )?((?:[^"\\\s]|\\/)+)'
    return re.compile(rf'"(?:{names})\\*"\s*:\s*\\*"{value}\\*"', re.IGNORECASE)


_JSON_FIELD = _json_field(_FIELDS)
# A model writes these in code and test data all the time, so they count only in other traffic.
_LOGIN_FIELDS: dict[Channel, re.Pattern[str]] = {
    "http": _json_field(rf"{_FIELDS}|\w*(?:password|passwd|secret)|(?:auth|api)?_?token"),
    "mcp": _json_field(r"\w*(?:password|passwd)"),
}
_FORM_FIELD = re.compile(rf"&(?:{_FIELDS}|password)=([\w.~%+/=-]+)", re.IGNORECASE)
_OAUTH_CODE = re.compile(r"(?:^|&)(?:code|assertion|device_code|subject_token)=([^&\s]+)")
_STS_ELEMENT = re.compile(r"<(?:SecretAccessKey|SessionToken)>\s*([\w+/=.-]+)\s*<")
_URL_PASSWORD = re.compile(r"://[^\s/:@\"']*:([^\s/@\"'${}<>]+)@")
_BEARER = re.compile(r"Bearer ((?=[\w.~+/-]*\d)[\w.~+/-]{15,}[\w~+/-]=*)")
# Where a delta ends so, the start of the value would be taken for all of it.
_UNFINISHED = re.compile(
    rf'(?:Bearer |(?i:{_FIELDS}|password)(?:=|\\*"\s*:\s*\\*"(?:Basic )?))[^"\s&]++\Z'
)


def url_passwords(text: str) -> Iterator[str]:
    return map(unquote, _URL_PASSWORD.findall(text))


def credentials_in(text: str) -> list[str]:
    """Return the values that count as credentials in any traffic."""
    form_values = _FORM_FIELD.findall("&" + text.replace("?", "&"))
    values = [*url_passwords(text), *_BEARER.findall(text), *_STS_ELEMENT.findall(text)]
    values += [*_values(_JSON_FIELD, text), *map(unquote_plus, form_values)]
    values = [value for value in values if not rules.is_code(value)]
    if "grant_type=" in text:
        values += map(unquote_plus, _OAUTH_CODE.findall(text) + form_values)
    return values


def ends_inside_one(text: str) -> bool:
    """Tell whether the text ends in a named credential's value, which may go on."""
    return _UNFINISHED.search(text) is not None


def logins_in(text: str, channel: Channel) -> list[str]:
    """Return the passwords and tokens that count as credentials only on this channel."""
    found = _values(_LOGIN_FIELDS[channel], text) if channel in _LOGIN_FIELDS else []
    return [value for value in found if CHANNELS[channel].is_web or not rules.is_code(value)]


def _values(field: re.Pattern[str], text: str) -> list[str]:
    return [value.replace("\\/", "/") for value in field.findall(text)]
