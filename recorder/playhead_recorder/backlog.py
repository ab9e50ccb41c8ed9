"""Lets a replay answer first and write its own cassette afterwards, where nothing could be lost.

That is so for its replies, and for requests that the replayed cassette holds just as they are. Any
other request first brings the file up to date, so that matching knows the secrets seen until then.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial

from playhead_core.cassette import CassetteWriter
from playhead_core.cassette.records import FrameRecord, Record
from playhead_core.channels import Channel
from playhead_core.errors import CassetteError, PlayheadError
from playhead_core.exchange import Request
from playhead_core.limits import MIB

_MOST_BYTES = 64 * MIB
# For all that an exchange holds besides its bodies.
_BYTES_AN_EXCHANGE = 8192
# Writing starts once the listeners have been quiet this long, and in steps that hold nobody up.
_QUIET_SECONDS = 0.002
_WRITES_A_STEP = 6


class Backlog:
    def __init__(self, cassette: CassetteWriter) -> None:
        self._cassette = cassette
        # Each write, and the bytes that it keeps alive.
        self._writes: deque[tuple[Callable[[], object], int]] = deque()
        self._bytes = 0
        self._begun = 0
        self._is_watching = False

    @property
    def next_seq(self) -> int:
        return max(self._begun, self._cassette.next_seq)

    def begin(self, at_ms: float, channel: Channel, request: Request, size: int) -> int:
        self._begun = self.next_seq + 1
        size += _BYTES_AN_EXCHANGE
        self._add(partial(self._cassette.begin, at_ms, channel, request), size)
        return self._begun - 1

    def write(self, records: list[Record]) -> None:
        size = sum([len(each.data) for each in records if type(each) is FrameRecord])
        self._add(partial(self._cassette.write, records), size)

    def catch_up(self) -> None:
        while self._writes:
            self._write_one()

    def _add(self, write: Callable[[], object], size: int) -> None:
        self._writes.append((write, size))
        self._bytes += size
        while self._bytes > _MOST_BYTES:
            self._write_one()
        if not self._is_watching:
            self._watch(_QUIET_SECONDS)

    def _write_one(self) -> None:
        write, size = self._writes.popleft()
        self._bytes -= size
        try:
            write()
        except PlayheadError as error:
            # Its request has been answered, so it is the closing of the run that must fail.
            self._cassette.failure = CassetteError(f"cannot write {self._cassette.path}: {error}")

    def _watch(self, seconds: float) -> None:
        self._is_watching = True
        asyncio.get_running_loop().call_later(seconds, self._write_if_quiet, self._begun)

    def _write_if_quiet(self, begun_before: int) -> None:
        self._is_watching, is_quiet = False, self._begun == begun_before
        for _ in range(min(len(self._writes), _WRITES_A_STEP) if is_quiet else 0):
            self._write_one()
        if self._writes:
            self._watch(0 if is_quiet else _QUIET_SECONDS)
