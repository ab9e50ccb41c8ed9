"""A matcher is everything, a list of exact names, or an unanchored JavaScript regex."""

import re
from functools import lru_cache
from pathlib import PurePath

from playhead.agent_config.hooks.events import EVENTS, TOOL_EVENTS
from playhead.agent_config.hooks.tool_names import spellings
from playhead_core.jsonvalue import JsonObject

_NAMES = re.compile(r"[A-Za-z0-9_\- ,|]+")
_NARROW_NAMES, _NARROW_EVENTS = re.compile(r"[A-Za-z0-9_|]+"), ("FileChanged", "StopFailure")
_ESCAPE = r"\\(?:k<\w+>|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)"
_PIECE = re.compile(
    rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|<\w+>|[ims]*(?:-[ims]+)?:)?"
    r"|(?:[*+?]|\{\d+(?:,\d*)?\})\+?|.",
    re.DOTALL,
)
# Where Python would read the same characters otherwise.
_IN_PYTHON = {"$": r"\Z", "{": r"\{", "[]": "(?!)", "[^]": "(?s:.)"}


class UnsupportedError(Exception):
    """A regex that JavaScript takes and Python does not."""


def exact_names(matcher: str, event: str) -> list[str] | None:
    """None for a regex."""
    if not (_NARROW_NAMES if event in _NARROW_EVENTS else _NAMES).fullmatch(matcher):
        return None
    return [name.strip() for name in re.split("[|,]", matcher) if name.strip()]


def is_used(matcher: str, event: str) -> bool:
    return matcher not in ("", "*") and EVENTS[event].matched is not None


def matches(matcher: str, event: JsonObject) -> bool:
    name = event["hook_event_name"]
    if not is_used(matcher, name):
        return True
    value = str(event.get(EVENTS[name].matched or "", ""))
    if name == "FileChanged":
        value = PurePath(value).name
    values = spellings(value) if name in TOOL_EVENTS else (value,)
    if (names := exact_names(matcher, name)) is not None:
        return any(each in names for each in values)
    return any(map(javascript_regex(matcher).search, values))


@lru_cache(maxsize=256)
def javascript_regex(source: str) -> re.Pattern[str]:
    """Raises `re.error` where JavaScript would refuse it too, and else `UnsupportedError`."""
    try:
        return re.compile("".join(map(_translated, _PIECE.findall(source))), re.ASCII)
    except re.error as error:
        if re.search("look-behind|group reference|open group|unknown group", error.msg):
            raise UnsupportedError(error.msg) from None
        raise
    except (OverflowError, RecursionError):
        raise UnsupportedError("it is too large") from None


def _translated(piece: str) -> str:
    if piece in _IN_PYTHON:
        return _IN_PYTHON[piece]
    if piece == "(?":
        raise re.error("JavaScript has no such (?...) group")
    if re.fullmatch(r"[*+?{].*\+", piece):
        raise re.error("nothing to repeat")
    if named := re.fullmatch(r"\(\?<(\w+)>|\\k<(\w+)>", piece):
        return f"(?P<{named[1]}>" if named[1] else f"(?P={named[2]})"
    if len(piece) > 1 and piece[0] == "[":
        # A hyphen beside a class such as \w is no range.
        inside = re.sub(r"(?<=\\[dDsSwW])-|(?<!\\)-(?=\\[dDsSwW])", r"\\-", piece[1:-1])
        return f"[{re.sub(rf'{_ESCAPE}|[\[&~|]', lambda found: _literal(found[0]), inside)}]"
    return _literal(piece) if len(piece) > 1 and piece[0] == "\\" else piece


def _literal(escape: str) -> str:
    """JavaScript takes an escape that it does not know for the letter itself."""
    is_known = len(escape) > 2 or escape[-1] in "bBdDsSwWfnrtv0123456789"
    return escape if is_known else re.escape(escape[-1])
