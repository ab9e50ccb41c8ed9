"""Defines the errors that users of the Python interface meet."""

from collections.abc import Iterator
from contextlib import contextmanager

from playhead_core.errors import PlayheadError


class MismatchError(AssertionError):
    """The agent asked for what the cassette does not hold, or did not ask for all that it does."""


@contextmanager
def naming_files() -> Iterator[None]:
    """Turn an `OSError` into a `PlayheadError` that names the file."""
    try:
        yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise PlayheadError(f"{where}{error.strerror or error}") from None
