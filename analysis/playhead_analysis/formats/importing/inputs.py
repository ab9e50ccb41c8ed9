"""Finds the files to import under the paths given, and decompresses and parses them."""

import codecs
import glob
import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from playhead_analysis.formats.importing import mitmproxy_flows
from playhead_analysis.formats.importing.conversion import evident_encoding
from playhead_core import jsonvalue
from playhead_core.cassette import binary
from playhead_core.config import plain_yaml
from playhead_core.errors import PlayheadError
from playhead_core.forms import EXTENSIONS
from playhead_core.jsonvalue import Json
from playhead_core.streams.compression import Decompressor, zstd

_EXTENSION = re.compile(
    r"(?:\.(?:ya?ml|json|jsonl|ndjson|har|flows?|mitm|mitmproxy|dump))(?:\.(?:gz|zz|zst))?$",
    re.IGNORECASE,
)
_JSON = re.compile(r"\.(jsonl?|ndjson)(?:\.(?:gz|zst))?$", re.IGNORECASE)
_RECORDING_START = re.compile(
    rb'(?:---\s*)?(?:version: 1\s*)?(?:http_)?interactions:|\{\s*"(?:log|(?:http_)?interactions)"'
)
# VCR fills all 255 bytes of a name, and a cassette has longer extensions.
_LONGEST_STEM = 255 - len(".cassette.partial")
_OWN_STARTS = (binary.MAGIC, b'{"playhead_cassette"')


class Input(NamedTuple):
    path: Path
    # Below the output folder.
    cassette: Path
    # Found in a folder, where other JSON files lie beside recordings.
    may_be_other: bool = False
    # A cassette that was found in a folder.
    is_own: bool = False


def find(given: str, *, cassettes: bool = False) -> list[Input]:
    """List the recordings at a path. In a folder or a glob, `cassettes` count only if asked for."""
    found = [it for it in _find(given) if cassettes or not it.is_own]
    if not found:
        raise PlayheadError(f"no recordings in {given}")
    return found


def _find(given: str) -> Iterator[Input]:
    path = Path(given)
    if path.is_dir():
        yield from _in_folder(path, path)
    elif os.path.lexists(path) or not glob.has_magic(given):
        yield Input(path, cassette_path(Path(path.name)))
    else:
        fixed = next(at for at, part in enumerate(path.parts) if glob.has_magic(part))
        root = Path(*path.parts[:fixed])
        for match in map(Path, sorted(glob.glob(given, recursive=True))):
            yield from _in_folder(match, root) if match.is_dir() else _candidate(match, root)


def _in_folder(folder: Path, root: Path) -> Iterator[Input]:
    def refuse(error: OSError) -> None:
        raise PlayheadError(f"cannot read {error.filename}: {error.strerror}")

    for parent, folders, files in folder.walk(on_error=refuse):
        # Beside a session's log, Claude Code keeps its tools' long output, which can be anything.
        if "tool-results" in folders and os.path.isfile(f"{parent}.jsonl"):
            folders.remove("tool-results")
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(name for name in files if not name.startswith(".")):
            yield from _candidate(parent / name, root)


def _candidate(path: Path, root: Path) -> Iterator[Input]:
    if path.name.endswith(EXTENSIONS) and is_cassette(path):
        yield Input(path, cassette_path(path.relative_to(root)), is_own=True)
    elif path.is_file() and (_EXTENSION.search(path.name) or _starts_as_recording(path)):
        yield Input(path, cassette_path(path.relative_to(root)), bool(_JSON.search(path.name)))


def may_be_trace(path: Path) -> bool:
    """Tell whether a file is worth a look by the readers of traces."""
    is_other = _EXTENSION.search(path.name) and not _JSON.search(path.name)
    return path.is_file() and not (is_other or is_cassette(path) or _starts_as_recording(path))


def is_json_lines(path: Path) -> bool:
    found = _JSON.search(path.name)
    return found is not None and found[1].lower() != "json"


def is_cassette(path: Path) -> bool:
    return path.is_file() and _start_of(path).startswith(_OWN_STARTS)


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(256)
    except OSError:
        return b""


def _starts_as_recording(path: Path) -> bool:
    start = _start_of(path)
    return mitmproxy_flows.recognises(start) or _RECORDING_START.match(start) is not None


def cassette_path(path: Path) -> Path:
    """Return the name that a recording's cassette gets, in the same folder."""
    name = _EXTENSION.sub("", path.name).removesuffix(".gz") or path.name
    name = path.stem if path.name.endswith(EXTENSIONS) else name
    if len(whole := os.fsencode(name)) > _LONGEST_STEM:
        name = f"{whole[:200].decode(errors='ignore')}-{zlib.crc32(whole):08x}"
    return path.parent / f"{name}.cassette"


# The wider mark first, since UTF-32's starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WHOLE: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip.decompress,
    "deflate": zlib.decompress,
    "zstd": zstd.decompress,
}
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[)')
_NOT_FOR_IMPORT = {
    binary.MAGIC: "it is a Playhead cassette already; --split divides it by conversation",
    b'{"playhead_cassette"': "it is a Playhead cassette already, and every command reads it",
    b"version https://git-lfs": "it is a Git LFS pointer: run `git lfs pull`",
    b"PK\x03\x04": "it is a zip archive: unpack it first",
}


def file_bytes(path: Path) -> bytes:
    data = path.read_bytes()
    if encoding := evident_encoding(data):
        data = _decompressed(data, encoding)
    if not data.strip():
        raise PlayheadError("it is empty")
    for start, reason in _NOT_FOR_IMPORT.items():
        if data.startswith(start):
            raise PlayheadError(reason)
    return data


def _decompressed(data: bytes, encoding: str) -> bytes:
    try:
        # The first pass stops at the size limit; only the second notices a file that was cut.
        Decompressor(encoding).feed(data)
        return _WHOLE[encoding](data)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError):
        raise PlayheadError(f"its {encoding} compression is damaged or cut short") from None


def parse_document(data: bytes) -> Json:
    codec = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(codec)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PlayheadError(f"line {line} is not UTF-8 text") from None
    if not _JSON_START.match(text):
        return plain_yaml.load(text)
    try:
        document = jsonvalue.parse(text)
    except ValueError as error:
        raise PlayheadError(f"it is not valid JSON: {error}") from None
    jsonvalue.check_depth(document)
    return document
