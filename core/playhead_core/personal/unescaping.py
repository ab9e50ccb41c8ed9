"""Undoes a text's JSON, URL and HTML escapes, and maps positions in the result back."""

import html
import json
import re
from bisect import bisect_right
from urllib.parse import unquote

_ESCAPE = re.compile(
    # JSON in a string of JSON has its backslashes doubled.
    r"(?<!\\)\\++(?:ud[89ab]\w\w\\++ud[c-f]\w\w|u[0-9a-fA-F]{4}|[nrt\"/])"
    r"|%(?:25)?(?:[2-7][0-9A-Fa-f]|0[9AD])|%[C-Fc-f][0-9A-Fa-f](?:%[89ABab][0-9A-Fa-f]){1,3}"
    r"|&#(?:\d{2,5}|x[0-9a-fA-F]{2,4});|&nbsp;"
    # Where an address's @ is encoded, so is its own +, and a bare one is a space.
    r"|\+(?=[\w.+%-]{0,64}%40)"
)


class Unescaped:
    def __init__(self, original: str) -> None:
        # After each escape: the position here, and how much further on it is in the original.
        self._ends, self._shifts = [0], [0]
        self.text = _ESCAPE.sub(self._undo, original)

    def position(self, at: int) -> int:
        """Return where the character at this position starts in the original."""
        return at + self._shifts[bisect_right(self._ends, at) - 1]

    def _undo(self, found: re.Match[str]) -> str:
        plain = _meaning(found[0])
        if len(plain) != 1:
            return found[0]
        self._shifts.append(self._shifts[-1] + len(found[0]) - 1)
        self._ends.append(found.end() - self._shifts[-1])
        return plain


def _meaning(escape: str) -> str:
    match escape[0]:
        case "\\":
            try:
                return str(json.loads('"' + re.sub(r"\\+", r"\\", escape) + '"'))
            except ValueError:
                return escape
        case "%":
            return unquote(unquote(escape))
        case "&":
            return html.unescape(escape)
    return " "
