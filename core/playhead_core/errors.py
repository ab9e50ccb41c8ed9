"""Defines the exit codes, and the errors whose message is meant for the user."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum


class Exit(IntEnum):
    PASS = 0
    DIFFERS = 1
    ERROR = 2
    INCONCLUSIVE = 3


class PlayheadError(Exception):
    """Reports that Playhead cannot do its job, in one line that names the cause."""


class CassetteError(PlayheadError):
    """Reports that a cassette cannot be read or written."""


class LimitError(PlayheadError):
    """Reports input that is past one of the limits in `limits`."""


class PlaceholderError(PlayheadError):
    """Reports that a call was not sent live, since it holds a placeholder or a dummy credential."""


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a user's regular expression, or raise a `PlayheadError` that says what is wrong."""
    try:
        return re.compile(pattern)
    except re.error as error:
        raise PlayheadError(f"{pattern!r} is not a regular expression: {error}") from None


@contextmanager
def naming_files() -> Iterator[None]:
    """Turn an `OSError` into a `PlayheadError` that names the file."""
    try:
        yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise PlayheadError(f"{where}{error.strerror or error}") from None
