"""Most of a stream is what each of its events begins with, which need be searched only once."""

import re
from collections.abc import Sequence
from operator import ne

from playhead_core.history_cache import shared_length
from playhead_core.streams.framing import Event

# It stops before a key, since a key may say that its value is a credential.
_UP_TO_A_KEY = re.compile(rb'.{32,}[,{] ?(?="\w+":)', re.DOTALL)
_LONGEST = 512
# The first events of a stream are often unlike the rest.
_SAMPLED = 6


class Envelope:
    def __init__(self) -> None:
        self._first: list[bytes] = []
        self._lead = b""
        self._knowledge = 0

    def taken_off(self, events: Sequence[Event], knowledge: int) -> bytes:
        """The events' bytes, less what they repeat of those searched with the same `knowledge`."""
        if knowledge != self._knowledge:
            self._first, self._lead, self._knowledge = [], b"", knowledge
        raws = [event.raw for event in events]
        if (wanted := _SAMPLED - len(self._first)) <= 0:
            return self._less_lead(raws)
        self._first += [raw[:_LONGEST] for raw in raws[:wanted]]
        if len(self._first) == _SAMPLED:
            one, other = self._first[-2:]
            found = _UP_TO_A_KEY.match(one, 0, shared_length(one, other, ne))
            self._lead = found[0] if found else b""
        return b"".join(raws[:wanted]) + self._less_lead(raws[wanted:])

    def _less_lead(self, raws: list[bytes]) -> bytes:
        lead = self._lead
        return b"".join([raw.removeprefix(lead) for raw in raws])
