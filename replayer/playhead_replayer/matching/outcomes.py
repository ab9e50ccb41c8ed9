"""The ways in which a live request can go unanswered."""

from typing import NamedTuple

from playhead_core.equivalence import View
from playhead_replayer.matching.recordings import Recording


class Unmatched(NamedTuple):
    """No recording means the same: the request is new, or has changed."""

    live: View


class AlreadyPlayed(NamedTuple):
    live: View
    recordings: list[Recording]


class Ambiguous(NamedTuple):
    live: View
    candidates: list[Recording]


class OutOfOrder(NamedTuple):
    live: View
    recording: Recording
    crossed: Recording


class CutShort(NamedTuple):
    """The agent waits for more of a reply than was recorded."""

    live: View
    recording: Recording


type Miss = Unmatched | AlreadyPlayed | Ambiguous | OutOfOrder | CutShort
