"""Writes cassettes: as traffic passes, or whole. A finished file appears in one step."""

import fcntl
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched
from pathlib import Path

from playhead_core.cassette.binary import BinaryEncoder
from playhead_core.cassette.reading import Cassette, failed_path, partial_path, read_records
from playhead_core.cassette.records import EndRecord, FrameRecord, HeadRecord, Record, RequestRecord
from playhead_core.cassette.scrubbing import RecordScrubber, scrub_records
from playhead_core.cassette.sharing import Condenser
from playhead_core.cassette.text import TextEncoder
from playhead_core.errors import CassetteError, PlayheadError
from playhead_core.exchange import Channel, Ending, Frame, Request
from playhead_core.files import replacing
from playhead_core.jsonvalue import check_depth
from playhead_core.limits import MIB
from playhead_core.run_info import Closing, Opening
from playhead_core.secrets import Secrets

_FAST_LEVEL = 1
_RECORDS_AT_ONCE = 32
# The zstd level for a sealed file, by the most bytes it suits: closing a run must stay quick.
_LEVELS = ((MIB // 8, 19), (MIB, 9))


def save(cassette: Cassette, path: Path, secrets: Secrets | None = None) -> None:
    """Write a whole cassette, as text if the name ends in `.jsonl`; scrubbed, given `secrets`."""
    if secrets:
        for exchange in cassette.exchanges:
            secrets.learn_from(exchange)
    records = records_of(cassette)
    size = sum(len(frame.data) for exchange in cassette.exchanges for frame in exchange.frames)
    _write_whole(
        scrub_records(records, secrets) if secrets else records,
        path,
        _encoder(path, sealed=cassette.closing is not None, level=_level(size // 8)),
    )


class GrowingCassette:
    """A cassette being recorded. Each write reaches the file, scrubbed, before it returns."""

    def __init__(self, path: Path, opening: Opening, secrets: Secrets) -> None:
        self.path = path
        self.partial = partial_path(path)
        # Why writing stopped. The run goes on, since the agent is owed its traffic.
        self.failure: CassetteError | None = None
        self._secrets = secrets
        self._scrubber = RecordScrubber(secrets, eager=True)
        self._condenser = Condenser()
        self._encoder = BinaryEncoder(sealed=False, level=_FAST_LEVEL)
        self.next_seq = 0
        self._descriptor = _claim(path)
        self._append(self._encoder.preamble)
        self.write([opening])
        if self.failure:
            self.discard()
            raise self.failure

    def begin(self, at_ms: float, channel: Channel, request: Request) -> int:
        """Write a request, and return its exchange's `seq`."""
        seq = self.next_seq
        self.write([_request_record(seq, at_ms, channel, request, self._condenser)])
        self.next_seq += 1
        return seq

    def write(self, records: Iterable[Record]) -> None:
        if safe := [clean for record in records for clean in self._scrubber.scrub(record)]:
            self._append(self._encoder.encode(safe))

    def end_copied(self, seq: int, frames: Sequence[Frame], ending: Ending) -> None:
        """Write a whole reply that another cassette holds as it is. Only sealing scrubs it."""
        self._scrubber.skip(seq)
        records = [FrameRecord(seq, frame.at_ms, frame.data) for frame in frames]
        self._append(self._encoder.encode(records + self._scrubber.scrub(EndRecord(seq, ending))))

    def seal(self, closing: Closing, destination: Path) -> None:
        """Scrub again, now that every secret is known, and put the finished file in place."""
        self.write([closing])
        if self.failure:
            raise CassetteError(f"{self.failure}; it holds what was recorded until then")
        level = _level(os.fstat(self._descriptor).st_size)
        knowledge = None
        # A pass may itself learn a secret, which the exchanges before that point then lack.
        while knowledge != self._secrets.knowledge:
            knowledge = self._secrets.knowledge
            self._copy_scrubbed(destination, level)
        self.discard()

    def _copy_scrubbed(self, destination: Path, level: int) -> None:
        with open(self._descriptor, "rb", closefd=False) as file:
            file.seek(0)
            records = scrub_records(read_records(file, closed=True), self._secrets, self._scrubber)
            try:
                _write_whole(records, destination, _encoder(self.path, sealed=True, level=level))
            except PlayheadError as error:
                raise CassetteError(f"{error}; the recording is in {self.partial}") from None

    def discard(self) -> None:
        self.partial.unlink(missing_ok=True)
        os.close(self._descriptor)

    def _append(self, data: bytes) -> None:
        try:
            while data and not self.failure:
                data = data[os.write(self._descriptor, data) :]
        except OSError as error:
            self.failure = CassetteError(f"cannot write {self.partial}: {error.strerror}")


def _claim(path: Path) -> int:
    """Open the partial file for this run alone. One left by a crash is moved aside, not lost."""
    partial = partial_path(path)
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        while True:
            descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
                raise CassetteError(f"another run is writing {path}") from None
            # Between the open and the lock, the last owner may have finished and removed it.
            with suppress(FileNotFoundError):
                if os.path.samestat(opened := os.fstat(descriptor), partial.stat()):
                    if not opened.st_size:
                        return descriptor
                    partial.replace(failed_path(path))
            os.close(descriptor)
    except OSError as error:
        raise CassetteError(f"cannot write {path}: {error.strerror}") from None


def _request_record(
    seq: int, at_ms: float, channel: Channel, request: Request, condenser: Condenser
) -> RequestRecord:
    record = RequestRecord(seq, at_ms, channel, request.method, request.url, request.headers)
    if isinstance(request.body, bytes):
        record.data = request.body
    elif isinstance(request.body, list):
        check_depth(request.body)
        record.json = request.body
    else:
        record.json, record.shared = condenser.condense(seq, request.body)
    return record


def records_of(cassette: Cassette) -> Iterator[Record]:
    yield cassette.opening
    condenser = Condenser()
    for seq, exchange in enumerate(cassette.exchanges):
        yield _request_record(seq, exchange.at_ms, exchange.channel, exchange.request, condenser)
        if exchange.head:
            yield HeadRecord(seq, exchange.head)
        for frame in exchange.frames:
            yield FrameRecord(seq, frame.at_ms, frame.data)
        if exchange.ending:
            yield EndRecord(seq, exchange.ending)
    if cassette.closing:
        yield cassette.closing


def _level(compressed_size: int) -> int:
    return next((level for most, level in _LEVELS if compressed_size <= most), _FAST_LEVEL)


def _encoder(path: Path, *, sealed: bool, level: int) -> BinaryEncoder | TextEncoder:
    if path.suffix == ".jsonl":
        return TextEncoder(sealed=sealed)
    return BinaryEncoder(sealed=sealed, level=level)


def _write_whole(
    records: Iterable[Record], path: Path, encoder: BinaryEncoder | TextEncoder
) -> None:
    try:
        with replacing(path) as file:
            file.write(encoder.preamble)
            for batch in batched(records, _RECORDS_AT_ONCE):
                file.write(encoder.encode(batch))
            file.write(encoder.finish())
    except OSError as error:
        raise CassetteError(f"cannot write {path}: {error.strerror}") from None
