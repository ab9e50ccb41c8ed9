"""The first exchanges of a growing cassette, kept so that they need not be read back."""

from collections.abc import Sequence
from pathlib import Path

from playhead_core.cassette.reading import Cassette, assemble, load
from playhead_core.cassette.records import Record, RequestRecord
from playhead_core.limits import MIB

_MOST_KEPT_BYTES = 32 * MIB


class Beginning:
    def __init__(self, most_exchanges: int) -> None:
        self._most = most_exchanges
        # None once they are too large to keep.
        self._records: list[Record] | None = []
        self._is_full = False

    def add(self, records: Sequence[Record], bytes_so_far: int) -> None:
        first = records[0]
        if self._is_full or (type(first) is RequestRecord and first.seq == self._most):
            self._is_full = True
        elif bytes_so_far > _MOST_KEPT_BYTES:
            self._records = None
        elif self._records is not None:
            self._records += records

    def take(self, partial: Path) -> Cassette:
        """Without downloads. What was not kept is read from the file."""
        records, self._records = self._records, None
        if records is None:
            return load(partial, downloads=False, most=self._most)
        return assemble(iter(records), downloads=False)
