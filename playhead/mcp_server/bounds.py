"""Pages and cuts results to fit a model's context, and notes what was left out."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field

from playhead_analysis.render.cells import as_json
from playhead_core.jsonvalue import Json

MOST_ITEMS = 100
MOST_CHARACTERS = 1_000
PAGE_BYTES = 24_000
# A list in a result's own shape is no longer than this, and so is never cut.
SHORT_LIST = 10

_FEWEST_CHARACTERS, _FEWEST_KEYS = 40, 40
_MOST_LEVELS, _FEWEST_LEVELS = 24, 4

Offset = Annotated[int, Field(ge=0, le=10**9, description="The `next_offset` of the last page.")]


class Result(BaseModel):
    notes: list[str] = Field(default=[], description="What was left out, and what to do next.")


class Page[Item](Result):
    items: list[Item]
    total: int | None = Field(description="On all pages. Null if it is not known yet.")
    next_offset: int | None = Field(description="Null on the last page.")

    @classmethod
    def of(cls, items: Sequence[object], offset: int, if_cut: str = "", **fields: Any) -> Self:
        return cls.starting(items[offset:], offset, len(items), if_cut, **fields)

    @classmethod
    def starting(
        cls, rest: Iterable[object], offset: int, total: int | None, if_cut: str = "", **fields: Any
    ) -> Self:
        """Fill a page from `rest`, the items from `offset` on.

        `if_cut` tells the reader where to find the whole of a value that was cut.
        """
        kept: list[Json] = []
        room, any_cut = PAGE_BYTES, False
        for item in islice(rest, MOST_ITEMS):
            value, is_cut = fitted(item, MOST_CHARACTERS)
            room -= size(value)
            if room < 0 and kept:
                break
            kept.append(value)
            any_cut |= is_cut
        end, notes = offset + len(kept), list(fields.pop("notes", []))
        if any_cut:
            notes.append(f"Long values are cut where marked. {if_cut}".strip())
        if has_more := total is None or end < total:
            notes.append(f"There is more: ask again with offset={end}.")
        next_offset = end if has_more else None
        return cls(items=kept, total=total, next_offset=next_offset, notes=notes, **fields)


def size(value: Json) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def fitted(value: object, characters: int) -> tuple[Json, bool]:
    """Convert a value to JSON that fits a page, and tell whether anything was cut.

    No text in it is longer than `characters`.
    """
    plain = json.loads(as_json(value.model_dump() if isinstance(value, BaseModel) else value))
    # Lone surrogates cannot be sent as UTF-8.
    whole = json.loads(json.dumps(plain, ensure_ascii=False).encode(errors="replace"))
    entries, levels = PAGE_BYTES, _MOST_LEVELS
    while size(shown := _cut(whole, characters, entries, levels)) > PAGE_BYTES:
        if characters > _FEWEST_CHARACTERS or entries > SHORT_LIST:
            characters = max(characters // 2, _FEWEST_CHARACTERS)
            entries = max(min(entries // 2, characters // 4), SHORT_LIST)
        else:
            levels = min(levels - 1, _FEWEST_LEVELS)
    return shown, shown != whole


def few(lines: Sequence[str]) -> list[str]:
    """Shorten a list of notes or problems to a few lines, and count the rest."""
    shown = [cut_text(line, MOST_CHARACTERS // 2) for line in lines[:SHORT_LIST]]
    more = len(lines) - len(shown)
    return [*shown, f"…[and {more:,} more]"] if more else shown


def cut_text(text: str, characters: int) -> str:
    shown = text[:characters].encode(errors="replace").decode()
    return shown if len(text) <= characters else f"{shown}…[cut from {len(text):,} characters]"


def ending(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"[start cut]…{text[-characters:]}"


def _cut(value: Json, characters: int, entries: int, levels: int) -> Json:
    def inner(each: Json) -> Json:
        return _cut(each, characters, entries, levels - 1)

    match value:
        case str():
            return cut_text(value, characters)
        case list() | dict() if value and not levels:
            return "…[cut: nested too deep]"
        case list():
            mark = [f"…[cut from {len(value):,} items]"] if len(value) > entries else []
            return [*map(inner, value[:entries]), *mark]
        case dict():
            kept = list(islice(value.items(), max(entries, _FEWEST_KEYS)))
            marks = {"…": f"[cut from {len(value):,} keys]"} if len(value) > len(kept) else {}
            return {cut_text(key, characters): inner(each) for key, each in kept} | marks
    return value
