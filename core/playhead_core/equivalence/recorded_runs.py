"""Tells apart the runs that made a cassette. There is one, unless an update kept others' calls."""

from collections.abc import Set

from playhead_core.cassette import Cassette
from playhead_core.exchange import body_bytes


class RecordedRuns:
    """Knows which exchanges belong together. Order and identity hold only within one run."""

    def __init__(self, recorded: Cassette) -> None:
        earlier = recorded.header.earlier_runs
        # For each kept exchange: when its own run started, and its `at_ms` in that run.
        self.kept_times = {
            seq: (run.started_at, at_ms) for run in earlier for seq, at_ms in run.kept
        }
        self._exchanges = recorded.exchanges
        latest = {each.seq for each in recorded.exchanges} - self.kept_times.keys()
        self._runs = [latest, *(set(run.seqs) for run in earlier)]
        self._senders: dict[str, set[int]] = {}

    def one_made(self, some: Set[int], others: Set[int]) -> bool:
        """Tell whether a single run made an exchange of each set, given by `seq`."""
        return any(run & some and run & others for run in self._runs)

    def are_distinct(self, one: str, other: str) -> bool:
        """Tell whether two values are different things, and not two runs' names for one thing."""
        if one == other or not self.kept_times:
            return one != other
        senders = self._senders_of(one), self._senders_of(other)
        return not all(senders) or self.one_made(*senders)

    def _senders_of(self, value: str) -> set[int]:
        if value not in self._senders:
            self._senders[value] = {
                each.seq
                for each in self._exchanges
                if value in f"{each.request.url} {each.request.headers}"
                or value.encode(errors="replace") in body_bytes(each.request.body)
            }
        return self._senders[value]
