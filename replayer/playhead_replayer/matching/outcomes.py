"""The ways in which a live request can go unanswered."""

from typing import NamedTuple

from playhead_core.equivalence import CanonicalRequest
from playhead_replayer.matching.recordings import Recording


class Unmatched(NamedTuple):
    """No recording means the same: the request is new, or has changed."""

    live: CanonicalRequest


class AlreadyPlayed(NamedTuple):
    live: CanonicalRequest
    recordings: list[Recording]


class Ambiguous(NamedTuple):
    live: CanonicalRequest
    candidates: list[Recording]


class OutOfOrder(NamedTuple):
    live: CanonicalRequest
    recording: Recording
    crossed: Recording


class CutShort(NamedTuple):
    """The agent waits for more of a reply than was recorded."""

    live: CanonicalRequest
    recording: Recording


type Miss = Unmatched | AlreadyPlayed | Ambiguous | OutOfOrder | CutShort
