"""Defines the inputs of printing: `Rows`, the output `Format`, and the `Screen`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from playhead_core.words import printable


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


@dataclass(frozen=True)
class Styled:
    """A cell that has a rich style on a terminal, and is its text everywhere else."""

    text: str
    style: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Rows:
    columns: Sequence[str]
    values: Sequence[Sequence[Any]]
    # Columns that hold numbers written out as text, to be aligned as numbers are.
    figures: frozenset[str] = frozenset()

    def objects(self) -> list[dict[str, Any]]:
        names: list[str] = []
        for name in self.columns:
            # A join can give two columns one name.
            unique, repeats = name, 0
            while unique in names or (repeats and unique in self.columns):
                repeats += 1
                unique = f"{name}_{repeats}"
            names.append(unique)
        return [dict(zip(names, row, strict=True)) for row in self.values]


@dataclass(frozen=True)
class Screen:
    # None for a pipe or a file, where nothing is cropped.
    width: int | None = None
    colour: bool = False

    def paint(self, text: str, style: str) -> str:
        """Escape control characters, and apply a rich style if the screen has colour."""
        if not self.colour:
            return printable(text)
        from rich.style import Style

        return Style.parse(style).render(printable(text))

    def line(self, text: str, style: str = "none") -> str:
        """Paint text with its newlines escaped, so that it cannot pose as a line of the report."""
        return self.paint(text.replace("\n", "\\n"), style)
