"""Finds the files to lint, and tells each one's kind from its location or content."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from playhead.agent_config.agent_file import AgentFile, is_home, plugin_root
from playhead.agent_config.lint.tools import holds_tools, tool_places
from playhead.project import paths
from playhead_core.errors import CassetteError, PlayheadError
from playhead_core.jsonvalue import mapping

type FileKind = Literal["cassette", "servers", "settings", "skill", "sub-agent", "tools"]

_AGENTS_FOLDERS = (".claude", ".agents", ".codex", ".gemini", ".github")
_USUAL = (
    *(".mcp.json", "tools.json", "SKILL.md", ".claude", "skills", "agents", "hooks", "plugins"),
    *(f"{folder}/skills" for folder in _AGENTS_FOLDERS[1:]),
)
_OTHER_PEOPLES = ("node_modules", "site-packages", "venv", "__pycache__", "worktrees")


def find(given: Sequence[str], folder: Path) -> dict[Path, FileKind]:
    found: dict[Path, FileKind] = {}
    for each in given:
        if not (named := list(_named(each if folder == Path() else os.path.join(folder, each)))):
            raise PlayheadError(f"there is nothing to lint in {each}")
        found.update(named)
    if not given:
        # The home folder's `.claude` is the user's own, and no project's.
        for place in [] if is_home(folder) else _USUAL:
            found.update(_at(folder / place))
        found.update(_cassettes(f"{folder / paths.CASSETTES}{os.sep}"))
    if not found:
        raise PlayheadError("there is nothing to lint here: no cassettes, and no agent's files")
    # A link and what it leads to are one file, known by its shortest path.
    longest_first = sorted(found, key=lambda path: len(path.parts))[::-1]
    kept = set({os.path.realpath(path): path for path in longest_first}.values())
    return {path: kind for path, kind in found.items() if path in kept}


def _named(given: str) -> Iterator[tuple[Path, FileKind]]:
    path = Path(given)
    if path.is_file() and path.suffix.lower() in (".json", ".md"):
        yield path, _by_place(path) or _by_content(path)
    elif paths.is_folder(given):
        yield from _at(path)
        yield from _cassettes(given)
    elif glob.has_magic(given) and not path.exists():
        for match in sorted(glob.glob(given, recursive=True)):
            yield from _at(Path(match))
        yield from _cassettes(given)
    elif path.suffix.lower() in (".json", ".md") and not path.exists():
        raise PlayheadError(f"there is no file {path}")
    else:
        yield from ((each.path, "cassette") for each in paths.find_all([given]))


def _cassettes(given: str) -> Iterator[tuple[Path, FileKind]]:
    with suppress(CassetteError):
        yield from ((each.path, "cassette") for each in paths.find_all([given]))


def _at(place: Path) -> Iterator[tuple[Path, FileKind]]:
    files = [place] if place.is_file() else _below(place)
    yield from ((path, kind) for path in files if path.is_file() and (kind := _by_place(path)))


def _below(folder: Path) -> Iterator[Path]:
    # Skills are often links to a shared folder.
    seen = set()
    for parent, folders, files in folder.walk(follow_symlinks=True):
        if (real := parent.resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(
            name
            for name in folders
            if name not in _OTHER_PEOPLES
            and (name[0] != "." or (name in _AGENTS_FOLDERS and not is_home(parent)))
        )
        yield from (parent / name for name in sorted(files) if name.endswith((".json", ".md")))


def _by_place(path: Path) -> FileKind | None:
    whole = path.absolute()
    name, parent = whole.name, whole.parent
    if name in (".mcp.json", "SKILL.md"):
        return "servers" if name == ".mcp.json" else "skill"
    if parent.name == ".claude" and re.fullmatch(r"settings.*\.json", name):
        return "settings"
    if whole.parts[-2:] == ("hooks", "hooks.json") and not _is_another_agents(whole.parents[1]):
        return "settings"
    if path.suffix == ".md" and "agents" in whole.parts and name.lower() != "readme.md":
        plugin = plugin_root(path)
        is_one = "/.claude/agents/" in whole.as_posix() or (
            plugin and whole.is_relative_to(plugin / "agents")
        )
        return "sub-agent" if is_one else None
    if path.suffix == ".json" and "tool" in f"{parent.name}/{name}".lower():
        with suppress(PlayheadError, OSError):
            return "tools" if holds_tools(AgentFile(path).value) else None
        return "tools" if name == "tools.json" else None
    return None


def _is_another_agents(root: Path) -> bool:
    """Tell whether a folder belongs to another coding agent, whose hooks have other events."""
    marks = ("gemini-extension.json", ".cursor-plugin", ".codex-plugin")
    is_marked = root.name.startswith(".") or any((root / mark).exists() for mark in marks)
    return is_marked and root.name != ".claude" and not (root / ".claude-plugin").exists()


def _by_content(path: Path) -> FileKind:
    if path.suffix.lower() == ".md":
        return "sub-agent"
    try:
        document = AgentFile(path).value
    except PlayheadError:
        # Whatever it is, what is wrong with it comes out when it is read again.
        return "settings"
    keys = mapping(document).keys()
    if "hooks" in keys or path.name.startswith("settings"):
        return "settings"
    if keys & {"mcpServers", "servers"} or path.name.endswith("mcp.json"):
        return "servers"
    if tool_places(document) or "tool" in path.name:
        return "tools"
    raise PlayheadError(f"{path} holds no servers, hooks or tools")
