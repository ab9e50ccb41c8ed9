"""Defines the record modes, by VCR's names. Every pytest run loads this, so it imports little."""

import os
from typing import Literal

type RecordMode = Literal["none", "once", "new_episodes", "all"]

MODES: tuple[RecordMode, ...] = ("none", "once", "new_episodes", "all")
VARIABLE = "PLAYHEAD_MODE"
# What `playhead mcp-server` sets for its runs, unless the user lets it record.
BAR_VARIABLE = "_PLAYHEAD_ONLY_REPLAY"


def is_recording_barred() -> bool:
    return BAR_VARIABLE in os.environ


class DefaultMode:
    """Holds the mode of a block that names none, and how its user would choose another."""

    # A test runner sets these.
    from_flag: str | None = None
    from_file: str | None = None
    spelling = VARIABLE + "={}"

    @classmethod
    def mode(cls) -> str:
        return cls.from_flag or os.environ.get(VARIABLE) or cls.from_file or "none"
