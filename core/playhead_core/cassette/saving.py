"""Writes a whole cassette. The file appears in one step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import BinaryIO

from playhead_core.cassette.binary import BinaryEncoder
from playhead_core.cassette.reading import Cassette
from playhead_core.cassette.records import EndRecord, FrameRecord, HeadRecord, Record, RequestRecord
from playhead_core.cassette.scrubbing import scrub_records
from playhead_core.cassette.sharing import Condenser
from playhead_core.cassette.text import TextEncoder
from playhead_core.channels import Channel
from playhead_core.errors import CassetteError
from playhead_core.exchange import Request
from playhead_core.files import replacing
from playhead_core.jsonvalue import check_depth
from playhead_core.limits import MIB
from playhead_core.secrets import Secrets

FAST_LEVEL = 1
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
    write_whole(
        scrub_records(records, secrets) if secrets else records,
        path,
        encoder_for(path, sealed=cassette.footer is not None, level=level_for(size // 8)),
    )


def request_record(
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
    yield cassette.header
    condenser = Condenser()
    for seq, exchange in enumerate(cassette.exchanges):
        yield request_record(seq, exchange.at_ms, exchange.channel, exchange.request, condenser)
        if exchange.head:
            yield HeadRecord(seq, exchange.head)
        for frame in exchange.frames:
            yield FrameRecord(seq, frame.at_ms, frame.data)
        if exchange.ending:
            yield EndRecord(seq, exchange.ending)
    if cassette.footer:
        yield cassette.footer


def level_for(compressed_size: int) -> int:
    return next((level for most, level in _LEVELS if compressed_size <= most), FAST_LEVEL)


def encoder_for(path: Path, *, sealed: bool, level: int) -> BinaryEncoder | TextEncoder:
    if path.suffix == ".jsonl":
        return TextEncoder(sealed=sealed)
    return BinaryEncoder(sealed=sealed, level=level)


def write_whole(
    records: Iterable[Record], path: Path, encoder: BinaryEncoder | TextEncoder
) -> None:
    with writing(path) as file:
        file.write(encoder.preamble)
        for batch in batched(records, _RECORDS_AT_ONCE):
            file.write(encoder.encode(batch))
        file.write(encoder.finish())


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    try:
        with replacing(path) as file:
            yield file
    except OSError as error:
        raise CassetteError(f"cannot write {path}: {error.strerror}") from None
