"""The recorded texts of a report. Each is kept once, and the rest of the data gives its number."""

from collections.abc import Iterator

from playhead_analysis.diff.sameness import structured
from playhead_analysis.render.cells import as_json
from playhead_core import jsonvalue
from playhead_core.errors import LimitError
from playhead_core.jsonvalue import Json

# In characters.
LONGEST = 200_000
_INLINE_WIDTH = 72


class Texts:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def add(self, text: str | None, longest: int = LONGEST) -> int | None:
        if not text:
            return None
        return self._numbers.setdefault(cropped(text, longest), len(self._numbers))

    def add_value(self, value: Json) -> int | None:
        return self.add(laid_out(value))


def laid_out(value: Json) -> str:
    """JSON, or text that holds JSON, indented unless it is short. Other text as it is."""
    try:
        parsed = structured(value)
        jsonvalue.check_depth(parsed)
    except LimitError as error:
        return value if isinstance(value, str) else f"({error})"
    if isinstance(parsed, str):
        return parsed
    return line if len(line := as_json(parsed)) <= _INLINE_WIDTH else as_json(parsed, indent=2)


def cropped(text: str, longest: int = LONGEST) -> str:
    if len(text) <= longest:
        return text
    return f"{text[:longest]}… ({len(text) - longest:,} more characters are in the cassette)"
