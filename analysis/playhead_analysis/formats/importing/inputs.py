"""From the paths that a user gives to the files to import, each with its cassette's name."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from playhead_analysis.formats.importing import mitmproxy_flows
from playhead_core.errors import PlayheadError

_EXTENSION = re.compile(
    r"(?:\.(?:ya?ml|json|har|flows?|mitm|mitmproxy|dump))(?:\.(?:gz|zz|zst))?$", re.IGNORECASE
)
_RECORDING_START = re.compile(
    rb'(?:---\s*)?(?:version: 1\s*)?(?:http_)?interactions:|\{\s*"(?:log|(?:http_)?interactions)"'
)


class Input(NamedTuple):
    path: Path
    # Below the output folder.
    cassette: Path
    # Found in a folder, where other JSON files lie beside recordings.
    may_be_other: bool = False


def find(given: str) -> list[Input]:
    if not (found := list(_find(given))):
        raise PlayheadError(f"no recordings in {given}")
    return found


def _find(given: str) -> Iterator[Input]:
    path = Path(given)
    if path.is_dir():
        yield from _in_folder(path, path)
    elif os.path.lexists(path) or not glob.has_magic(given):
        yield Input(path, _cassette(Path(path.name)))
    else:
        fixed = next(at for at, part in enumerate(path.parts) if glob.has_magic(part))
        root = Path(*path.parts[:fixed])
        for match in map(Path, sorted(glob.glob(given, recursive=True))):
            yield from _in_folder(match, root) if match.is_dir() else _candidate(match, root)


def _in_folder(folder: Path, root: Path) -> Iterator[Input]:
    def refuse(error: OSError) -> None:
        raise PlayheadError(f"cannot read {error.filename}: {error.strerror}")

    for parent, folders, files in folder.walk(on_error=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(name for name in files if not name.startswith(".")):
            yield from _candidate(parent / name, root)


def _candidate(path: Path, root: Path) -> Iterator[Input]:
    if path.is_file() and (_EXTENSION.search(path.name) or _starts_as_recording(path)):
        yield Input(path, _cassette(path.relative_to(root)), path.suffix == ".json")


def _starts_as_recording(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(256)
    except OSError:
        return False
    return mitmproxy_flows.recognises(start) or _RECORDING_START.match(start) is not None


def _cassette(path: Path) -> Path:
    name = _EXTENSION.sub("", path.name).removesuffix(".gz") or path.name
    return path.parent / f"{name}.cassette"
