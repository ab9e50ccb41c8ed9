"""Serves the requests that VCR would have served and `Matcher` does not, for users who ask."""

from collections.abc import Collection

from playhead_core.cassette import Cassette
from playhead_core.equivalence import CanonicalRequest, Difference, Equivalence
from playhead_replayer.matching.matcher import AlreadyPlayed, Hit, Matcher, Miss

# The parts of a canonical request that each name in VCR's `match_on` compares.
_PARTS = {
    **dict.fromkeys(("scheme", "host", "port"), ("upstream",)),
    **dict.fromkeys(("uri", "url"), ("upstream", "path", "query")),
    **dict.fromkeys(("body", "raw_body"), ("body",)),
    **{name: (name,) for name in ("method", "path", "query", "headers")},
}
_DEFAULT_PARTS = ("method", "upstream", "path", "query")
_MOST_DIFFERENCES = 200


class VcrMatcher(Matcher):
    """Falls back on VCR's rules where a request would otherwise miss."""

    def __init__(
        self,
        cassette: Cassette,
        equivalence: Equivalence,
        *,
        in_turn: bool,
        match_on: Collection[str] | None,
        repeats: bool,
    ) -> None:
        """With `match_on`, the first unplayed recording that agrees in those parts is a hit.

        With `repeats`, a recording can be played again.
        """
        super().__init__(cassette, equivalence, in_turn=in_turn)
        self._repeats = repeats
        self._parts: set[str] | None = None
        if match_on is not None:
            # A matcher of the user's own cannot be run, so it stands for VCR's default.
            self._parts = {part for name in match_on for part in _PARTS.get(name, _DEFAULT_PARTS)}
        # How the requests that were served differ from their recordings.
        self.overlooked: list[Difference] = []

    def find(self, live: CanonicalRequest) -> Hit | Miss:
        found = super().find(live)
        if self._repeats and isinstance(found, AlreadyPlayed):
            last = found.recordings[-1]
            return Hit(last, self.equivalence.compare(last.canonical, live))
        if isinstance(found, Hit) or self._parts is None:
            return found
        for recording in sorted(self.recordings, key=lambda each: each.is_played):
            if recording.is_played and not self._repeats:
                break
            old = recording.canonical
            comparison = self.equivalence.compare(old, live, most=_MOST_DIFFERENCES)
            if not any(each.path[0] in self._parts for each in comparison.differences):
                return Hit(recording, comparison)
        return found

    def play(self, hit: Hit) -> None:
        self.overlooked += hit.comparison.differences
        super().play(hit)
