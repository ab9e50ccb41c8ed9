"""Reads what a block was asked for: its cassette, its mode and its settings."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from playhead.inprocess.errors import naming_files
from playhead.inprocess.modes import MODES, DefaultMode, RecordMode, is_recording_barred
from playhead.project import paths, settings
from playhead.project.paths import shown
from playhead.project.settings import checked
from playhead_core.errors import CassetteError, PlayheadError
from playhead_core.words import did_you_mean

_OPTIONS = "the cassette's options"
_SCRUBBED = "credentials are always scrubbed, and secret=[REGEX] names more"
_VCR_EQUIVALENTS = {
    "record_mode": "give mode=",
    "match_on": "the whole request is matched, less ignore=[JSONPATH] and volatile=[REGEX]",
    "ignore_hosts": "give pass_=[HOST]",
    "ignore_localhost": "local apps are always passed on",
    "filter_headers": _SCRUBBED,
    "filter_query_parameters": _SCRUBBED,
    "filter_post_data_parameters": _SCRUBBED,
    "before_record_request": _SCRUBBED,
    "before_record_response": _SCRUBBED,
    "allow_playback_repeats": "each recording is played once, so record every repeat",
    "cassette_library_dir": "give a path as the cassette's name",
    "serializer": "a name that ends in .jsonl is kept as text",
}


class CassetteOptions(NamedTuple):
    # Both are absolute, since a block may change the working folder.
    path: Path
    out: Path | None
    mode: RecordMode
    settings: settings.Settings

    @property
    def records(self) -> bool:
        return self.mode == "all" or (self.mode != "none" and not self.path.exists())

    @property
    def is_offline(self) -> bool:
        return not self.records and self.mode != "new_episodes"

    def check_cassette(self) -> None:
        if self.mode == "none" and not self.path.exists():
            raise CassetteError(f"no cassette at {shown(self.path)}; {_how_to_get(self.path)}")


@naming_files()
def resolve_options(
    name: str | os.PathLike[str], root: Path, options: Mapping[str, object]
) -> CassetteOptions:
    """Check the keywords of `use_cassette`, and find the cassette from the folder `root`."""
    given = {key: _plain(value) for key, value in options.items() if value is not None}
    mode, out = checked_mode(given.pop("mode", None)), given.pop("out", None)
    loaded = settings.load(dict(_setting(key, value) for key, value in given.items()))
    if loaded.isolate:
        raise PlayheadError("isolate cannot apply to a running process: give isolate=False")
    path = root / paths.to_write(os.fspath(name))
    if not path.exists() and (as_text := path.with_suffix(".jsonl")).exists():
        path = as_text
    return CassetteOptions(path, root / paths.to_write(str(out)) if out else None, mode, loaded)


def checked_mode(given: object = None) -> RecordMode:
    asked = given or DefaultMode.mode()
    for mode in MODES:
        if asked == mode:
            return "none" if is_recording_barred() else mode
    raise PlayheadError(f"there is no mode {asked!r}; it can be {', '.join(MODES)}")


def _setting(key: str, value: object) -> tuple[str, object]:
    if instead := _VCR_EQUIVALENTS.get(key):
        raise PlayheadError(f"{_OPTIONS}: {key} is VCR's. Here, {instead}")
    name = key.replace("-", "_")
    if not {name, f"{name}_"} & settings.SETTING_NAMES:
        hint = did_you_mean(key, ["mode", "out", *settings.SETTING_NAMES])
        raise PlayheadError(f"{_OPTIONS}: there is no setting {key!r}{hint}")
    return checked(key.rstrip("_"), value, _OPTIONS)


def _how_to_get(path: Path) -> str:
    record = f"record it with {DefaultMode.spelling.format('once')}"
    # pytest-recording lays its files out in the same way.
    if not (vcrs := path.with_name(path.stem.removesuffix(".yaml") + ".yaml")).is_file():
        return record
    words = ["playhead", "import", shown(vcrs), "--out", os.path.relpath(path.parent)]
    return f"{record}, or make {vcrs.stem}.cassette of VCR's with `{shlex.join(words)}`"


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
