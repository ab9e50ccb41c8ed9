"""What the files around a file say about it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from playhead.agent_config.agent_file import AgentFile, owner, plugin_root
from playhead.agent_config.hooks.tool_names import in_a_name
from playhead_core.errors import PlayheadError
from playhead_core.protocols.dialects.shapes import mapping


class LintedProject:
    def __init__(self, path: Path, folder: Path, patterns: Sequence[str]) -> None:
        """`folder` stands in where the file's place does not tell its project."""
        self.plugin = plugin_root(path)
        beside = path.absolute().parent if path.name == ".mcp.json" else folder.absolute()
        self.root = owner(path) or beside
        # The user's own, for secrets.
        self.patterns = patterns

    @cached_property
    def folders(self) -> dict[str, str]:
        """By variable. A plug-in runs in projects that are not known here."""
        if self.plugin:
            return {"CLAUDE_PLUGIN_ROOT": str(self.plugin)}
        return {"CLAUDE_PROJECT_DIR": str(self.root)}

    @cached_property
    def servers(self) -> set[str]:
        """Those of `.mcp.json`, as they stand in tools' names."""
        with suppress(PlayheadError, OSError):
            declared = mapping(AgentFile((self.plugin or self.root) / ".mcp.json").value)
            return set(map(in_a_name, mapping(declared.get("mcpServers", declared))))
        return set()
