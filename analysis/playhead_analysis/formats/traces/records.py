"""Reads a file of JSON as a stream of records, whether it has one to a line or is one document."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from playhead_analysis.formats.importing.conversion import evident_encoding
from playhead_analysis.formats.traces.model import Tally
from playhead_core import jsonvalue
from playhead_core.errors import LimitError, PlayheadError
from playhead_core.jsonvalue import Json, JsonObject, objects
from playhead_core.limits import MIB
from playhead_core.streams.compression import zstd

# A value that is longer is read in parts, since parsed JSON takes several times its text's memory.
_MOST_AT_ONCE = 2 * MIB
# The keys of lists whose items can be read one at a time.
_LISTS = frozenset(
    {"resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "spans", "batches", "data"}
    | {"instrumentationLibrarySpans", "resourceLogs", "scopeLogs", "logRecords", "batch"}
)
_DAMAGED = (gzip.BadGzipFile, zlib.error, zstd.ZstdError)
_SPACE = re.compile(r"\s*")
_RECORD_START = re.compile(r'\{\s*["}]|\[\s*[{\]]')
_decode = json.JSONDecoder(parse_constant=lambda _: None).raw_decode
_CUT = "cut last lines"


class NotJsonError(PlayheadError):
    pass


def records(path: Path, tally: Tally) -> Generator[JsonObject]:
    """Yield each object of a file: one to a line, in an array, or one after another."""
    with io.BufferedReader(_CountedFile(path, tally), MIB) as stored:
        file: Any = stored
        match evident_encoding(stored.peek(4)):
            case "gzip":
                file = gzip.open(stored)  # noqa: SIM115
            case "zstd":
                file = zstd.open(stored)
        unreadable = f"unreadable lines of {path}"
        try:
            start = file.readline(_MOST_AT_ONCE)
            file.seek(0)
            if _record_on(start) is not None:
                yield from _by_line(file, tally, unreadable)
            else:
                is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
                with io.TextIOWrapper(
                    file, "utf-16" if is_wide else "utf-8-sig", "replace"
                ) as text:
                    yield from _Documents(text).records(tally, unreadable)
        except EOFError:
            tally.left_out[_CUT] += 1
        except _DAMAGED:
            raise PlayheadError("its compression is damaged") from None


class _CountedFile(io.FileIO):
    def __init__(self, path: Path, tally: Tally) -> None:
        super().__init__(path)
        self._advance, self._counted = tally.advance, 0

    def readinto(self, buffer: Any, /) -> int | None:
        length = super().readinto(buffer)
        self._advance(max(self.tell() - self._counted, 0))
        self._counted = max(self.tell(), self._counted)
        return length


def _record_on(line: bytes) -> JsonObject | None:
    with suppress(ValueError, LimitError):
        return value if isinstance(value := jsonvalue.parse(line), dict) else None
    return None


def _by_line(lines: Iterable[bytes], tally: Tally, unreadable: str) -> Iterator[JsonObject]:
    """Read JSON lines, which is about twice as fast as reading them as documents."""
    for line in lines:
        if (record := _record_on(line)) is not None:
            yield record
            continue
        try:
            # It may be an array, or have the NaN that Python writes.
            text = io.StringIO(line.decode(errors="replace"))
            yield from _Documents(text).records(tally, unreadable)
        except NotJsonError:
            tally.left_out[unreadable if line.endswith(b"\n") else _CUT] += 1


class _Documents:
    """Reads JSON documents one after another, as OpenTelemetry's console exporter prints them."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0
        self._lines_before = 0

    def records(self, tally: Tally, unreadable: str) -> Iterator[JsonObject]:
        """Yield the records, and count what lies between them, such as a program's own output."""
        failure, found, skipped, is_cut = None, 0, 0, False
        while start := self._peek():
            before = found
            try:
                if not _RECORD_START.match(self._text, self._at):
                    raise self._error("expected an object")
                for part in self._parts():
                    found += 1
                    yield from objects(part if isinstance(part, list) else [part])
                tally.left_out.update({unreadable: skipped} if skipped else {})
                skipped = 0
            except NotJsonError as error:
                # What is left of a file's one document must not pass for the whole of it.
                is_array = start == "[" and _RECORD_START.match(self._text, self._at)
                if not before and (found or is_array):
                    raise
                failure, skipped, is_cut = failure or error, skipped + 1, start == "{"
                self._skip_to_next_record()
        if failure and not found:
            raise failure
        if skipped:
            tally.left_out[_CUT if is_cut else unreadable] += skipped

    def _parts(self) -> Iterator[Json]:
        """Yield the next value, or for a long one, copies that each have one item of its list."""
        start = self._peek()
        try:
            yield self._value(is_growing=start not in "[{")
        except _TooLongError:
            yield from self._items() if start == "[" else self._members()

    def _items(self) -> Iterator[Json]:
        self._take("[")
        while self._peek() != "]":
            yield from ([part] for part in self._parts())
            self._take("" if self._peek() == "]" else ",")
        self._take("]")

    def _members(self) -> Iterator[Json]:
        members: JsonObject = {}
        is_split = False
        self._take("{")
        while self._peek() != "}":
            key = str(self._value())
            self._take(":")
            if key in _LISTS and self._peek() == "[":
                for part in self._items():
                    is_split = True
                    yield members | {key: part}
            else:
                members[key] = self._value()
            self._take("" if self._peek() == "}" else ",")
        self._take("}")
        yield from () if is_split else [members]

    def _value(self, *, is_growing: bool = True) -> Json:
        self._peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
                # A number may go on in what is yet to be read.
                if end < len(self._text) - 2 or not self._read_more():
                    self._at = end
                    return value
            except json.JSONDecodeError as error:
                is_short = error.pos > len(self._text) - 12 or error.msg.startswith("Unterminated")
                if is_short and not is_growing and len(self._text) - self._at > _MOST_AT_ONCE:
                    raise _TooLongError from None
                if not (is_short and self._read_more()):
                    raise self._error(error.msg, error.pos) from None
            except (ValueError, RecursionError):
                raise self._error("it is nested too deeply, or has too long a number") from None

    def _peek(self) -> str:
        """Skip white space, and return the next character."""
        while True:
            self._at = space.end() if (space := _SPACE.match(self._text, self._at)) else self._at
            if len(self._text) - self._at > _MOST_AT_ONCE // 2 or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _take(self, mark: str) -> None:
        if not self._peek().startswith(mark):
            raise self._error(f"expected {mark}")
        self._at += len(mark)

    def _skip_to_next_record(self) -> None:
        while (end := self._text.find("\n{", self._at)) < 0:
            self._at = max(len(self._text) - 1, self._at)
            if not self._read_more():
                end = len(self._text) - 1
                break
        self._at = end + 1

    def _read_more(self) -> bool:
        if more := self._file.read(max(_MOST_AT_ONCE, len(self._text) - self._at)):
            self._lines_before += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _error(self, reason: str, at: int | None = None) -> NotJsonError:
        line = self._lines_before + self._text.count("\n", 0, at or self._at) + 1
        return NotJsonError(f"it is not valid JSON: {reason}, on line {line}")


class _TooLongError(Exception):
    pass
