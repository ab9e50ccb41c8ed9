"""Defines the errors that users of the Python interface meet."""

from typing import TYPE_CHECKING, NoReturn

__all__ = ["CassetteError", "MismatchError", "PlayheadError"]

# Where the whole of Playhead is installed, one `except` must also catch what `connect` raises.
try:
    from playhead_core.errors import CassetteError, PlayheadError
except ModuleNotFoundError:
    if not TYPE_CHECKING:

        class PlayheadError(Exception):
            """Reports that Playhead cannot do its job, in one line that names the cause."""

        class CassetteError(PlayheadError):
            """Reports that a cassette cannot be read or written."""


class MismatchError(AssertionError):
    """The agent asked for what the cassette does not hold, or did not ask for all that it does."""


def connect(paths: object = None) -> NoReturn:
    """Stand in for `playhead.connect` where only the client is installed."""
    raise PlayheadError(
        "playhead.connect needs DuckDB in this Python, and playhead-client comes without it. "
        "Install playhead in its place (Python 3.12 or later), or query one run with "
        "playhead.load(NAME).sql(QUERY), or many with `playhead sql`"
    )
