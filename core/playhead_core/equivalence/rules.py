"""Asks each rule of equivalence whether it can explain a mismatch between two texts.

The rules' own modules only recognise shapes: this could be a date, that a UUID. Here they are held
against what the run has shown. A value that a reply gave to the agent is data and may not differ,
however much it looks like noise, and a value that is paired already may differ anywhere.

A new rule joins `matches`. The text that it lets vary must also join `InvariantWords._spans`, or
the matcher's index rules a recording out before the rule is asked.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

from playhead_core.cassette import Cassette
from playhead_core.equivalence import clock, patterns
from playhead_core.equivalence.canonical import Sent
from playhead_core.equivalence.credentials import Credentials
from playhead_core.equivalence.folders import Folders
from playhead_core.equivalence.pairs import (
    RANDOM_NAMES,
    Mismatch,
    Pair,
    PairKind,
    Pairs,
    RuleMatch,
    Span,
)
from playhead_core.equivalence.recorded_runs import RecordedRuns
from playhead_core.equivalence.reply_values import ValuesFromReplies
from playhead_core.errors import compile_pattern
from playhead_core.hosts import address
from playhead_core.jsonvalue import JsonPath
from playhead_core.profiles import VaryingText
from playhead_core.run_info import RunHeader


class RequestTimes(NamedTuple):
    """When the recorded value and the live one were sent, each from its run's start."""

    old_at_ms: float
    new_at_ms: float
    # The recorded exchange: what replies gave before it is data.
    old_seq: int = 0


class EquivalenceRules:
    def __init__(
        self,
        recorded: Cassette,
        live: RunHeader,
        credentials: Credentials,
        sent: tuple[Sent, Sent],
        varying: Sequence[VaryingText],
        *,
        exact: bool,
    ) -> None:
        self.exact = exact
        self._runs = RecordedRuns(recorded)
        self.pairs = Pairs(self._runs.are_distinct)
        self.folders = Folders(recorded.header.all_surroundings, live.surroundings)
        self._headers = (recorded.header, live)
        self._credentials = credentials
        self._recorded_sent, self._live_sent = sent
        self.varying = varying
        self._from_replies = ValuesFromReplies(recorded.exchanges)
        self._from_servers = ValuesFromReplies(recorded.exchanges, by_models=False)
        self.volatile = [compile_pattern(pattern) for pattern in live.setup.volatile]
        # Readings met before are the agent's own, even once a reply repeats them or they grow old.
        self._own_readings: set[tuple[JsonPath | None, str]] = set()
        self._own_live_readings: set[tuple[JsonPath, str]] = set()
        self._known_readings: set[tuple[str, str]] = set()
        # On each side: the run's start, and when those readings were first sent.
        self._reading_times = self.moments()
        upstreams = (address(exchange.request.url) for exchange in recorded.exchanges)
        self._upstream_ports = {str(target.port) for target in upstreams if target.is_loopback}

    def accept(self, pairs: Sequence[Pair], times: RequestTimes, *, from_live_reply: bool) -> None:
        """Make these pairs hold for the rest of the run."""
        for pair in pairs:
            self.pairs.add(pair)
            if pair.kind is PairKind.CREDENTIAL:
                self._credentials.accept(pair)
            elif pair.kind is PairKind.CLOCK:
                self._own_readings.add((None if from_live_reply else pair.path, pair.old))
                self._own_live_readings.add((pair.path, pair.new))
                if (pair.old, pair.new) not in self._known_readings:
                    self._known_readings.add((pair.old, pair.new))
                    for known, moments in zip(
                        self._reading_times, self.moments(times), strict=True
                    ):
                        known += moments[1:]

    def matches(
        self, mismatch: Mismatch, pending: Sequence[Pair], times: RequestTimes
    ) -> Iterator[RuleMatch]:
        """Yield each way to explain a mismatch. `pending` are this comparison's pairs so far."""
        found = self._exact_matches(mismatch)
        if not self.exact:
            found = chain(
                found,
                self.folders.matches(mismatch),
                self._settled_name_matches(mismatch, pending),
                self._id_matches(mismatch, pending, times),
                self._clock_matches(mismatch, times),
                self._settled_date_matches(mismatch, pending),
                patterns.volatile_matches(mismatch, self.volatile),
                patterns.profile_matches(mismatch, self.varying),
            )
        return (match for match in found if self.pairs.allows(match.pair, pending))

    def moved_date_matches(self, mismatch: Mismatch, times: RequestTimes) -> Iterator[RuleMatch]:
        """Yield the ways to read a mismatch as a date that a tool worked out from its clock."""
        for start, pair in clock.relative_date_matches(mismatch, *self.moments(times)):
            stop = start + len(pair.old)
            if not self._from_servers.has_reading(mismatch.old, start, stop, times.old_seq):
                yield RuleMatch(start, pair)

    def is_made_up(self, pair: Pair, times: RequestTimes) -> bool:
        """Tell whether each run made up its id: the other never sent it, and no reply gave it."""
        old, new = pair.identities
        is_shared = old in self._live_sent or new in self._recorded_sent
        return not is_shared and not self._from_replies.has_id(old, times.old_seq)

    def call_id_pair(
        self, old: str, new: str, pending: Sequence[Pair], times: RequestTimes
    ) -> Pair | None:
        """Pair two ids of a tool call, if the client made them and not the model."""
        pair = Pair(PairKind.CALL_ID, old, new)
        is_clients = self.pairs.holds(pair, pending) or self.is_made_up(pair, times)
        return pair if is_clients and not self.exact and self.pairs.allows(pair, pending) else None

    def volatile_spans(self, text: str) -> Iterator[Span]:
        """Yield the parts of a text that the user, or the agent's profile, lets differ."""
        if not self.exact:
            yield from patterns.profile_spans(
                text, [each for each in self.varying if not each.is_id]
            )
            for pattern in self.volatile:
                yield from (found.span() for found in pattern.finditer(text) if found[0])

    def may_be_explained_later(self, mismatch: Mismatch) -> bool:
        """Tell whether a mismatch is in an id, which a later part of the request may pair."""
        shapes = (patterns.UUID, patterns.MAY_BE_ID)
        return not self.exact and any(
            any(patterns.matches_around(each, mismatch, 64)) for each in shapes
        )

    def _exact_matches(self, mismatch: Mismatch) -> Iterator[RuleMatch]:
        yield from self._credentials.matches(mismatch)
        for match in patterns.shape_matches(patterns.LOOPBACK_PORT, PairKind.PORT, mismatch):
            if match.pair.old in self._upstream_ports:
                yield match

    def _settled_name_matches(
        self, mismatch: Mismatch, pending: Sequence[Pair]
    ) -> Iterator[RuleMatch]:
        settled = (pair for kind in RANDOM_NAMES for pair in self.pairs.of_kind(kind))
        for pair in (*settled, *(each for each in pending if each.kind in RANDOM_NAMES)):
            reach = len(pair.old)
            start = mismatch.old.find(pair.old, *mismatch.around(reach))
            if start >= 0 and mismatch.new.startswith(pair.new, start + mismatch.shift):
                yield RuleMatch(start, pair)

    def _settled_date_matches(
        self, mismatch: Mismatch, pending: Sequence[Pair]
    ) -> Iterator[RuleMatch]:
        if self.pairs.of_kind(PairKind.MOVED_DATE):
            for match in patterns.shape_matches(clock.READING, PairKind.MOVED_DATE, mismatch):
                if self.pairs.holds(match.pair, pending):
                    yield match

    def _id_matches(
        self, mismatch: Mismatch, pending: Sequence[Pair], times: RequestTimes
    ) -> Iterator[RuleMatch]:
        for kind, shape in patterns.SHAPES.items():
            for start, pair in patterns.shape_matches(shape, kind, mismatch):
                may_vary_here = kind is PairKind.ID and (
                    patterns.is_in_metadata(mismatch.path)
                    or patterns.is_labelled(mismatch, start)
                    or self.folders.is_in_temp_path(mismatch.old, start)
                )
                if self.pairs.holds(pair, pending) or (
                    may_vary_here and self.is_made_up(pair, times)
                ):
                    yield RuleMatch(start, pair)

    def _clock_matches(self, mismatch: Mismatch, times: RequestTimes) -> Iterator[RuleMatch]:
        found = list(clock.matches(mismatch, *self.moments(times)))
        if not found and self._known_readings:
            found = list(clock.matches(mismatch, *self._reading_times, among=self._known_readings))
        for start, pair in found:
            is_own = self._own_readings & {(pair.path, pair.old), (None, pair.old)} or (
                # A kept exchange has an older reading than the one that was met before.
                times.old_seq in self._runs.kept_times
                and (pair.path, pair.new) in self._own_live_readings
            )
            stop = start + len(pair.old)
            if is_own or not self._from_replies.has_reading(
                mismatch.old, start, stop, times.old_seq
            ):
                yield RuleMatch(start, pair)

    def moments(self, *requests: RequestTimes) -> tuple[list[datetime], list[datetime]]:
        """Return, for each run, its start and the times at which these requests were sent."""

        def moments(start: datetime | None, offsets: list[float]) -> list[datetime]:
            return [start + timedelta(milliseconds=ms) for ms in (0, *offsets)] if start else []

        old_start, new_start = (header.started_at for header in self._headers)
        old_offsets = []
        for times in requests:
            old_start, at_ms = self._runs.kept_times.get(
                times.old_seq, (old_start, times.old_at_ms)
            )
            old_offsets.append(at_ms)
        return (
            moments(old_start, old_offsets),
            moments(new_start, [times.new_at_ms for times in requests]),
        )
