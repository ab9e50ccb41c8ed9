"""Keeps the secrets in a user's files through a replay, although no cassette holds them.

A file's text is *masked*: each secret or placeholder in it gives way to its number. A recorded
change refers to the secrets that the file had by these numbers, and a replay puts back its own.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from playhead_core.secrets import BLANK, Secrets
from playhead_core.secrets.placeholders import STAND_IN, verifier
from playhead_recorder.shell.tree import hash_of

# No file that counts as text has a NUL.
_NUMBER = re.compile(r"\0(\d+)\0")
# The number of a `BLANK` that is meant literally.
_LITERAL = -1


class Masked(NamedTuple):
    text: str
    # What each number stands for.
    values: list[str]

    @property
    def blanked(self) -> str:
        """The text with nothing that tells one secret from another."""
        return _NUMBER.sub(BLANK, self.text)

    @property
    def secrets(self) -> set[str]:
        return {each for each in self.values if not STAND_IN.fullmatch(each)}

    def numbered_as(self, other: "Masked") -> str:
        """Return the text with the other's number for each value that it has, and the rest bare."""
        numbers = {value: f"\0{at}\0" for at, value in enumerate(other.values)}
        values = [numbers.get(each, each) for each in self.values]
        return _NUMBER.sub(lambda found: values[int(found[1])], self.text)

    def unmask(self, text: str) -> str:
        return _NUMBER.sub(lambda found: self.values[int(found[1])], text)


def mask(text: str, secrets: Secrets) -> Masked:
    spans = [each[:2] for each in secrets.spans(text)]
    spans += [each.span() for each in STAND_IN.finditer(text)]
    parts: list[str] = []
    values: list[str] = []
    at = 0
    for start, stop in sorted(spans):
        if values and start <= at:
            values[-1] += text[at:stop]
        else:
            parts += [text[at:start], f"\0{len(values)}\0"]
            values.append(text[start:stop])
        at = max(at, stop)
    return Masked("".join([*parts, text[at:]]), values)


def to_blanks(masked: str) -> tuple[str, list[int]]:
    """Return masked text as a cassette holds it: with blanks, and beside it their numbers."""
    if not _NUMBER.search(masked):
        return masked, []
    numbers = [int(each or _LITERAL) for each in re.findall(f"{_NUMBER.pattern}|{BLANK}", masked)]
    return _NUMBER.sub(BLANK, masked), numbers


def fill_blanks(text: str, numbers: Sequence[int], values: Sequence[str]) -> str:
    """Put a file's own values into the blanks. Raises `ValueError` if they do not fit."""
    if not numbers:
        return text
    if text.count(BLANK) != len(numbers) or not all(_LITERAL <= it < len(values) for it in numbers):
        raise ValueError("the blanks do not fit the file")
    filling = (BLANK if each == _LITERAL else values[each] for each in numbers)
    return re.sub(BLANK, lambda _: next(filling), text)


def verifier_of(secrets: Iterable[str], path: str) -> str:
    """Return a slow hash, by which a replay knows the secrets that a command took from a file."""
    return verifier("\0".join(sorted(secrets)), hash_of(path.encode())).rpartition(":")[2]
