"""Puts a report's data, styles and scripts in one HTML file, with each text stored once."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files
from string import Template

from playhead_analysis.diff.values import structured
from playhead_analysis.render.cells import as_json
from playhead_core import jsonvalue
from playhead_core.errors import LimitError
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.words import printable

_STYLES = ("theme", "frame", "parts", "charts", "overview", "run", "timeline", "sides")
# They become one module, in which each may use what those before it declare.
_SCRIPTS = (
    *("data", "elements", "figures", "parts", "passages", "table", "charts", "status"),
    *("matrix", "overview", "conversation", "detail", "timeline", "mocks", "checks", "diff"),
    *("run", "search", "routing", "app"),
)


def page(document: JsonObject) -> str:
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    # Only this style and this script apply, nothing is fetched, and no string can become markup.
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:;"
        " base-uri 'none'; form-action 'none'; require-trusted-types-for 'script';"
        " trusted-types 'none'"
    )
    # Without a `<`, nothing in the data can end its element or open a comment.
    data = jsonvalue.dump(_displayable(document)).decode().replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(
        policy=policy, style=style, script=script, data=data
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _displayable(value: Json) -> Json:
    """Escape characters that hide or reorder text, and drop null and false fields."""
    match value:
        case str():
            return printable(value.replace("\r\n", "\n"))
        case dict():
            return {k: _displayable(v) for k, v in value.items() if not (v is None or v is False)}
        case list() | tuple():
            return [_displayable(item) for item in value]
    return value


# In characters.
LONGEST = 200_000
_INLINE_WIDTH = 72


class Texts:
    """Stores each distinct text once. The rest of a report's data refers to it by number."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def add(self, text: str | None, longest: int = LONGEST) -> int | None:
        if not text:
            return None
        if len(text) > longest:
            text = (
                f"{text[:longest]}… ({len(text) - longest:,} more characters are in the cassette)"
            )
        return self._numbers.setdefault(text, len(self._numbers))

    def add_value(self, value: Json) -> int | None:
        return self.add(laid_out(value))


def laid_out(value: Json) -> str:
    """Format JSON, or text that holds JSON, indented unless short. Other text is unchanged."""
    try:
        parsed = structured(value)
        jsonvalue.check_depth(parsed)
    except LimitError as error:
        return value if isinstance(value, str) else f"({error})"
    if isinstance(parsed, str):
        return parsed
    return line if len(line := as_json(parsed)) <= _INLINE_WIDTH else as_json(parsed, indent=2)
