"""Finds and checks the settings files. Without one, neither TOML nor pydantic is loaded."""

import re
from pathlib import Path
from typing import Any, get_args, get_type_hints

from playhead.project.root import SETTINGS_FILES, upward
from playhead.project.settings import Settings
from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.run_info import Via


def read_settings() -> list[dict[str, Any]]:
    """The project's settings, the weaker file first, each under its field's name."""
    for folder in upward(Path()):
        if files := [folder / name for name in SETTINGS_FILES if (folder / name).is_file()]:
            return [_read(path.relative_to(Path.cwd(), walk_up=True)) for path in files]
    return []


def _read(path: Path) -> dict[str, Any]:
    text = read_settings_text(path)
    if path.name == "pyproject.toml" and not re.search(
        r"tool\W+playhead|^\s*playhead\s*[.=]", text, re.M
    ):
        return {}
    import tomllib

    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "; write a pattern in 'single quotes'" if "\\" in str(error) else ""
        raise PlayheadError(f"{path} is not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise PlayheadError(f"{path} is nested too deeply to read") from None
    # A table copied from one file to the other works there too.
    tools = document.get("tool")
    table = tools.get("playhead", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise PlayheadError(f"{path}: tool.playhead must be a table")
    if path.name == "playhead.toml":
        table |= {key: value for key, value in document.items() if key != "tool"}
    return dict(checked(key, value, _place(key, path, text)) for key, value in table.items())


def _place(key: str, path: Path, text: str) -> str:
    found = re.search(rf"^[ \t\[]*(?:tool\.playhead\.)?{re.escape(key)}\b", text, re.MULTILINE)
    return str(path) + (f", line {text.count(chr(10), 0, found.start()) + 1}" if found else "")


def checked(key: str, value: Any, where: str) -> tuple[str, Any]:
    """A setting's field and its value. An error begins with `where`."""
    types = {name.rstrip("_"): (name, kind) for name, kind in get_type_hints(Settings).items()}
    if (known := types.get(key.replace("-", "_"))) is None:
        import difflib

        close = difflib.get_close_matches(
            key.lower(), [name.replace("_", "-") for name in types], 1
        )
        hint = f"; did you mean {close[0]}?" if close else ""
        raise PlayheadError(f"{where}: there is no setting {key!r}{hint}")
    name, kind = known
    if kind == list[str] and isinstance(value, str):
        value = [value]
    if kind == dict[str, str] and isinstance(value, dict):
        value = {
            tag: str(text).lower() if isinstance(text, bool) else str(text)
            for tag, text in value.items()
        }
    if _is_plainly(kind, value):
        return name, value
    from pydantic import TypeAdapter, ValidationError

    try:
        return name, TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]
        inside = "".join(f".{step}" for step in problem["loc"] if isinstance(step, str))
        raise PlayheadError(f"{where}: {key}{inside}: {problem['msg']}") from None


def _is_plainly(kind: Any, value: Any) -> bool:
    """Most settings are, and the agent then starts without waiting for pydantic to load."""
    if isinstance(value, list):
        return kind == list[str] and all(isinstance(each, str) for each in value)
    if isinstance(value, str):
        return kind == str | None or (kind == Via | None and value in get_args(Via.__value__))
    return kind is bool and isinstance(value, bool)
