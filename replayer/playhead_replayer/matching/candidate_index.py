"""Narrows many recordings of one shape down to the few that a live request could match."""

import heapq
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter

from playhead_core import jsonvalue
from playhead_core.equivalence import CanonicalRequest, Equivalence
from playhead_core.equivalence.invariant_words import InvariantWords, words_in
from playhead_core.jsonvalue import Json, JsonPath, dig
from playhead_replayer.matching.recordings import Recording

# How many parts of a request are read, and how many of their words a recording is known by.
_MOST_PLACES = 8
_MOST_CLUES = 8


class CandidateIndex:
    """Files each recording under the rarest word that a request must have to match it."""

    def __init__(
        self, recordings: Sequence[Recording], equivalence: Equivalence, invariant: InvariantWords
    ) -> None:
        # A key that may be renamed leads nowhere in the live request.
        places = (
            place
            for place in _most_varied([each.canonical for each in recordings])
            if all(invariant.is_fixed(step) for step in place if isinstance(step, str))
        )
        self._places = list(islice(places, _MOST_PLACES))

        def fixed_words(canonical: CanonicalRequest) -> tuple[str, ...]:
            words = (
                ()
                if equivalence.is_redacted(canonical)
                else invariant.fixed_words(self._read(canonical))
            )
            return tuple(map(sys.intern, words))

        fixed = [fixed_words(each.canonical) for each in recordings]
        counts = Counter(word for words in fixed for word in words)
        self._filed: dict[str, list[tuple[Recording, list[str]]]] = defaultdict(list)
        self._unfiled: list[Recording] = []
        for recording, words in zip(recordings, fixed, strict=True):
            if clues := heapq.nsmallest(_MOST_CLUES, words, key=counts.__getitem__):
                self._filed[clues[0]].append((recording, clues))
            else:
                self._unfiled.append(recording)

    def for_request(self, live: CanonicalRequest) -> list[Recording]:
        """Return the recordings worth comparing, in the order of the cassette."""
        words = words_in(self._read(live))
        filed = (entry for word in words for entry in self._filed.get(word, ()))
        found = [recording for recording, clues in filed if words.issuperset(clues)]
        return sorted(found + self._unfiled, key=attrgetter("seq"))

    def _read(self, canonical: CanonicalRequest) -> list[Json]:
        return [dig(canonical.fields, *place) for place in self._places]


def _most_varied(requests: Sequence[CanonicalRequest]) -> list[JsonPath]:
    """Return the places at which the requests differ, those with the most values first."""
    values: dict[JsonPath, set[int]] = defaultdict(set)
    hashes: dict[int, int] = {}
    for canonical in requests:
        for place, value in _parts(canonical):
            if id(value) not in hashes:
                hashes[id(value)] = hash(jsonvalue.dump(value))
            values[place].add(hashes[id(value)])
    varied = [place for place, found in values.items() if len(found) > 1]
    return sorted(varied, key=lambda place: -len(values[place]))


def _parts(canonical: CanonicalRequest) -> Iterator[tuple[JsonPath, Json]]:
    for name, field in canonical.fields.items():
        if name != "body" or not isinstance(field, dict):
            yield (name,), field
            continue
        for key, value in field.items():
            if isinstance(value, list) and isinstance(dig(value, 0), dict):
                yield from (((name, key, at), item) for at, item in enumerate(value))
            else:
                yield (name, key), value
