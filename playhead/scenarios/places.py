"""Where a project is, and which of its files are scenarios."""

import os
from collections.abc import Iterator
from pathlib import Path

from playhead.project.file_names import plain_name
from playhead.project.root import SCENARIOS, holds_suite, upward
from playhead_core.config import yaml_file
from playhead_core.config.document import YamlDocument
from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text

# What scenarios keep beside them. The last two are also names that one may group them under.
_ASSETS, _BELONGINGS = "assets", ("input", "mcp")


def root_around(start: Path) -> Path | None:
    """The folder of the project that a path is in, relative to the working folder."""
    root = next(filter(holds_suite, upward(start)), None)
    return Path(os.path.relpath(root)) if root else None


def scenarios_in(folder: Path, *, may_be_others: bool = False) -> Iterator[Path]:
    """With `may_be_others`, only the files that have assertions."""
    if folder.resolve().name != SCENARIOS and (own := yaml_file(folder, "scenario")):
        yield own
        return
    for each in sorted(folder.iterdir()):
        if each.name.startswith((".", "_")) or each.name == _ASSETS:
            continue
        if each.is_dir():
            yield from scenarios_in(each, may_be_others=may_be_others or each.name in _BELONGINGS)
        elif each.suffix.lower() in (".yaml", ".yml") and (not may_be_others or _asserts(each)):
            yield each


def mock_in(folder: Path, server: str) -> Path | None:
    """Under the server's own name, or under the one that a draft of it is given."""
    own = yaml_file(folder / server, "mock") or yaml_file(folder, server)
    return own or yaml_file(folder / plain_name(server), "mock")


def _asserts(file: Path) -> bool:
    try:
        said = YamlDocument(read_settings_text(file)).value
    except PlayheadError:
        return False
    return isinstance(said, dict) and "assertions" in said
