"""What a block was asked for: its cassette, its mode and its settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from playhead import paths, settings
from playhead.embedded.errors import naming_files
from playhead.embedded.modes import MODES, Default, Mode
from playhead.embedded.wording import shown
from playhead.settings_files import _checked
from playhead_core.errors import CassetteError, PlayheadError

# Stands where a file's name would, in what is said of a bad setting.
_OPTIONS = Path("the cassette's options")


class Choices(NamedTuple):
    # Both are absolute, since a block may change the working folder.
    path: Path
    out: Path | None
    mode: Mode
    settings: settings.Settings

    @property
    def records(self) -> bool:
        return self.mode == "all" or not self.path.exists()


@naming_files()
def choose(name: str | os.PathLike[str], root: Path, options: Mapping[str, object]) -> Choices:
    """`options` are the keywords of `use_cassette`."""
    given = {key: _plain(value) for key, value in options.items() if value is not None}
    mode, out = checked_mode(given.pop("mode", None)), given.pop("out", None)
    loaded = settings.load(
        dict(_checked(key.rstrip("_"), value, _OPTIONS, "") for key, value in given.items())
    )
    if loaded.isolate:
        raise PlayheadError("isolate cannot apply to a running process: give isolate=False")
    path = root / paths.to_write(os.fspath(name))
    if not path.exists() and (as_text := path.with_suffix(".jsonl")).exists():
        path = as_text
    if mode == "none" and not path.exists():
        raise CassetteError(
            f"no cassette at {shown(path)}; record it with {Default.spelling.format('once')}"
        )
    return Choices(path, root / paths.to_write(str(out)) if out else None, mode, loaded)


def checked_mode(given: object = None) -> Mode:
    asked = given or Default.mode()
    for mode in MODES:
        if asked == mode:
            return mode
    raise PlayheadError(f"there is no mode {asked!r}; it can be {', '.join(MODES)}")


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
