"""Writes JSON in short lines that stay as they are when their neighbours change.

A long string is **folded**: into its lines and sentences, or into the JSON that it holds.
"""

import re

from playhead_core import jsonvalue
from playhead_core.cassette.readable.references import MARK, escaped
from playhead_core.cassette.readable.spelling import spelled
from playhead_core.errors import LimitError
from playhead_core.jsonvalue import Json

_WIDTH = 100
# With its texts taken out, an event is seldom read, and gets one line. But these are whole in it:
# an MCP message, a tool's arguments as an object, and what a provider's own tool returned.
_EVENT_WIDTH = 4000
_WORTH_READING = re.compile(r'"jsonrpc"|"functionCall"|"arguments": \{|_tool_result"')
_EVENTS_INDENT = 4
_LINES = "«lines»"
# By the key that holds a string's JSON: the style in which the string has it.
_STYLES = {"«json»": 0, "«spaced json»": 1}
_LINE_END = re.compile(r"(?<=\n)(?!\n)")
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{2}[.!?] )|(?<=[。！？])")  # noqa: RUF001
# Editors drop these or break lines at them, and some make a diff show what is not there.
_INVISIBLE = re.compile("[\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff]")


def folded(value: Json, *, is_in_string: bool = False) -> Json:
    if isinstance(value, dict):
        return {
            escaped(key): folded(item, is_in_string=is_in_string) for key, item in value.items()
        }
    if isinstance(value, list):
        return [folded(item, is_in_string=is_in_string) for item in value]
    if not isinstance(value, str):
        return value
    if not is_in_string and (held := _held_json(value)):
        return held
    lines = [
        part
        for line in _LINE_END.split(value)
        for part in (_SENTENCE_END.split(line) if len(line) > _WIDTH else [line])
        if part
    ]
    return {_LINES: lines} if len(lines) > 1 else value


def _held_json(text: str) -> Json:
    try:
        held = jsonvalue.parse_container(text)
        jsonvalue.check_depth(held)
    except LimitError:
        return None
    for key, style in _STYLES.items():
        if held and spelled(held, style) == text:
            return {key: folded(held, is_in_string=True)}
    return None


def unfolded(value: Json, *, is_in_string: bool = False) -> Json:
    if isinstance(value, list):
        return [unfolded(item, is_in_string=is_in_string) for item in value]
    if not isinstance(value, dict):
        return value
    if _LINES in value:
        return "".join(value[_LINES])
    for key, style in _STYLES.items():
        # Each level of JSON in a string would double the backslashes.
        if key in value and not is_in_string:
            return spelled(unfolded(value[key], is_in_string=True), style)
    return {
        key.removeprefix(MARK): unfolded(item, is_in_string=is_in_string)
        for key, item in value.items()
    }


def laid_out(
    value: Json, indent: str = "", *, is_event: bool = False, are_events: bool = False
) -> str:
    """Write a value on one line if that is short, and otherwise an item a line."""
    inner = indent + "  "
    if not isinstance(value, dict | list) or not value:
        return on_one_line(value)
    line = spelled(value, 1)
    width = _EVENT_WIDTH if is_event and not _WORTH_READING.search(line) else _WIDTH
    is_numbers = isinstance(value, list) and all(type(item) in (int, float) for item in value)
    if is_numbers or (len(line) <= width and _LINES not in line):
        return _visible(line)
    if isinstance(value, list):
        items = [inner + laid_out(item, inner, is_event=are_events) for item in value]
    elif _LINES in value:
        lines = ",\n".join(inner + on_one_line(each) for each in value[_LINES])
        return f'{{"{_LINES}": [\n{lines}\n{indent}]}}'
    else:
        events = "events" if len(indent) == _EVENTS_INDENT else None
        items = [
            f"{inner}{on_one_line(key)}: {laid_out(item, inner, are_events=key == events)}"
            for key, item in value.items()
        ]
    return f"{line[0]}\n" + ",\n".join(items) + f"\n{indent}{line[-1]}"


def on_one_line(value: Json) -> str:
    return _visible(jsonvalue.dump(value).decode())


def _visible(text: str) -> str:
    text = _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    # Half of a surrogate pair becomes its JSON escape.
    return text.encode(errors="backslashreplace").decode()
