"""Reads a file of JSON as records: line by line if it has one to a line, and otherwise whole."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import msgspec

from playhead_analysis.formats.importing.conversion import evident_encoding
from playhead_analysis.formats.traces.model import Tally
from playhead_core import jsonvalue
from playhead_core.errors import LimitError, PlayheadError
from playhead_core.jsonvalue import JsonObject, objects
from playhead_core.streams.compression import zstd

_DAMAGED = (gzip.BadGzipFile, zlib.error, zstd.ZstdError, UnicodeError)
_SPACE = re.compile(r"\s*")
_items_of = msgspec.json.Decoder(list[msgspec.Raw]).decode


class NotJsonError(PlayheadError):
    pass


def records(path: Path, tally: Tally) -> Generator[JsonObject]:
    """Yield each object of a file: one to a line, in an array, or one after another."""
    lines = _lines(path, tally)
    first = list(islice(lines, 2))
    if not first or not any(line.lstrip().startswith((b"{", b"[")) for line in first):
        return
    # A log's first line may be cut too, as by `tail -c`.
    is_log = _is_whole(first[0]) or (
        first[0].strip() not in (b"[", b"{") and first[-1][:1] == b"{" and _is_whole(first[-1])
    )
    if not is_log:
        yield from _document(b"".join(chain(first, lines)))
        return
    is_unreadable = False
    for line in chain(first, lines):
        # Only the last line may be cut, as when its agent is still writing.
        if is_unreadable:
            tally.left_out[f"unreadable lines of {path}"] += 1
        try:
            try:
                yield from _objects(line)
            except ValueError:
                yield from _document(line)
            is_unreadable = False
        except (ValueError, LimitError, NotJsonError):
            is_unreadable = True
    if is_unreadable:
        tally.left_out["cut last lines"] += 1


def _is_whole(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        msgspec.json.decode(line, type=msgspec.Raw)
        return True
    return False


def _objects(text: bytes) -> Iterator[JsonObject]:
    if not text.startswith(b"["):
        value = jsonvalue.parse(text)
        if not isinstance(value, dict):
            raise ValueError("it is not an object")
        yield value
        return
    try:
        items = _items_of(text)
    except (msgspec.DecodeError, RecursionError):
        yield from objects(jsonvalue.parse(text))
        return
    # One at a time, since parsed JSON takes several times the memory of its text.
    for item in items:
        yield from objects([jsonvalue.parse(bytes(item))])


def _document(data: bytes) -> Iterator[JsonObject]:
    if _is_whole(data):
        yield from _objects(data.lstrip())
        return
    # OpenTelemetry's console exporter prints one document after another, and Python writes NaN.
    text, decoder = data.decode(errors="replace"), json.JSONDecoder(parse_constant=lambda _: None)
    at = 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError) as error:
            raise NotJsonError(f"it is not valid JSON: {error}") from None
        yield from objects(value if isinstance(value, list) else [value])


def _lines(path: Path, tally: Tally) -> Iterator[bytes]:
    """Yield the lines that are not blank, in UTF-8."""
    with io.BufferedReader(io.FileIO(path), 1 << 20) as stored:
        file: Any = stored
        match evident_encoding(stored.peek(4)):
            case "gzip":
                file = gzip.open(stored)  # noqa: SIM115
            case "zstd":
                file = zstd.open(stored)
        counted = 0
        try:
            for line in _in_utf8(file):
                if not line.isspace():
                    yield line
                if (at := stored.raw.tell()) > counted:
                    tally.advance(at - counted)
                    counted = at
        except EOFError:
            tally.left_out["cut last lines"] += 1
        except _DAMAGED:
            raise PlayheadError("its compression or its text is damaged") from None


def _in_utf8(file: Any) -> IO[bytes] | Iterator[bytes]:
    start = file.peek(3)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return (line.encode() for line in io.TextIOWrapper(file, "utf-16"))
    if start.startswith(codecs.BOM_UTF8):
        file.read(len(codecs.BOM_UTF8))
    lines: IO[bytes] = file
    return lines
