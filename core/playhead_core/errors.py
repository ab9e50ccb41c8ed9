"""Errors whose message is meant for the user, and the exit codes."""

from enum import IntEnum


class Exit(IntEnum):
    PASS = 0
    DIFFERS = 1
    ERROR = 2
    INCONCLUSIVE = 3


class PlayheadError(Exception):
    """Playhead cannot do its job. The message is one line that names the cause."""


class CassetteError(PlayheadError):
    """A cassette cannot be read or written."""


class LimitError(PlayheadError):
    """Input is past one of the limits in `limits`."""
