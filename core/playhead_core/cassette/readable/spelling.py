"""Separates a JSON text's value from how it was written, and writes it the same way again."""

import json
import re

from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json

# A style, and what stood in place of its tokens and the spaces between them, by their position.
type Spelling = tuple[int, list[tuple[int, str]]]

# Files name these by their position, so add only at the end.
_STYLES = [
    json.JSONEncoder(ensure_ascii=is_ascii, separators=separators, indent=indent).encode
    for is_ascii in (False, True)
    for separators, indent in (
        ((",", ":"), None),
        ((", ", ": "), None),
        ((",", ": "), None),
        ((",", ": "), 2),
    )
]
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+"|[^\s"{}\[\],:]+|\S)')


def spelled(value: Json, style: int) -> str:
    return _STYLES[style](value)


def spelling_of(text: str, value: Json) -> Spelling | None:
    """Return how `text` writes its value, or None if it holds more, as with a repeated key."""
    attempts = []
    for style, encode in enumerate(_STYLES):
        if (attempt := encode(value)) == text:
            return style, []
        attempts.append(attempt)
    style = min(range(len(attempts)), key=lambda at: abs(len(attempts[at]) - len(text)))
    ours, theirs = _TOKEN.split(attempts[style]), _TOKEN.split(text)
    if len(ours) != len(theirs):
        return None
    return style, [(at, token) for at, token in enumerate(theirs) if token != ours[at]]


def respelled(value: Json, spelling: Spelling) -> str:
    """Write a value as it was written. Where someone has edited it since, the edit wins."""
    style, changes = spelling
    if not changes:
        return spelled(value, style)
    tokens = _TOKEN.split(spelled(value, style))
    for at, token in changes:
        if at < len(tokens) and _means_the_same(tokens[at], token):
            tokens[at] = token
    return "".join(tokens)


def _means_the_same(one: str, other: str) -> bool:
    if not (one + other).strip():
        return True
    try:
        return jsonvalue.equal(jsonvalue.parse(one), jsonvalue.parse(other))
    except ValueError:
        return False
