"""Matches an agent's name for a tool, such as `mcp__shop__refund`, to the MCP server's tool."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import Literal

from playhead_core import profiles
from playhead_core.jsonvalue import mapping
from playhead_core.protocols.dialects.neutral import ToolUse

# Model APIs allow 64 characters, so a name about that long may have been cut or hashed.
_LONG_NAME = 60


class Fit(IntEnum):
    """How well a name that a model used fits a server's tool."""

    NONE = 0
    # It holds the tool's name, with more that names no known server; or it may have been cut.
    LOOSE = 1
    # It is the tool's name, give or take punctuation.
    BARE = 2
    # It holds the names of both the tool and its server.
    QUALIFIED = 3


class ToolNames:
    def __init__(self, tools: Iterable[tuple[str, str]]) -> None:
        """Take each (server, tool) pair known from listings and calls."""
        self._tools = sorted(set(tools))
        self._fits: dict[str, dict[tuple[str, str], Fit]] = {}

    def candidates(self, requested: str) -> dict[tuple[str, str], Fit]:
        """Return the (server, tool) pairs that a requested name fits best."""
        if requested not in self._fits:
            # Of two loose fits, `get_user` explains `crm_get_user` better than `user` does.
            ranks = {
                (server, tool): (fit, len(tool) if fit is Fit.LOOSE and held else 0)
                for server, tool in self._tools
                for fit, held in [_fit(requested, server, tool)]
                if fit
            }
            best = max(ranks.values(), default=None)
            self._fits[requested] = {key: rank[0] for key, rank in ranks.items() if rank == best}
        return self._fits[requested]


class AgentsNames:
    def __init__(self, agent: str | None) -> None:
        self._agent = agent
        self._tools = profiles.profile(agent).tools

    def mcp_tool(self, requested: str) -> tuple[str, str] | None:
        """Split a name into its server and tool, if it follows the agent's pattern for MCP."""
        found = self._tools.mcp_name and re.fullmatch(self._tools.mcp_name, requested)
        return (found["server"], found["tool"]) if found else None

    def kind_of(self, use: ToolUse) -> Literal["skill", "subagent"] | None:
        arguments = mapping(use.arguments)
        for each in self._tools.built_in:
            value = str(arguments.get(each.argument, ""))
            if each.tool == use.name and re.search(each.pattern, value):
                return each.kind
        if self._agent:
            return None
        # An import names no profile, so there a tool is known by its name and an argument.
        others = (profiles.profile(name).tools.built_in for name in profiles.names())
        fitting = (
            each.kind
            for built_in in others
            for each in built_in
            if each.tool == use.name and each.argument in arguments and not each.pattern
        )
        return next(fitting, None)


def _fit(requested: str, server: str, tool: str) -> tuple[Fit, bool]:
    """Return how well a requested name fits a tool, and whether it contains the tool's name."""
    name, own = _words(requested), _words(tool)
    if name == own:
        # An exact name is this tool, even if it could be read as another with a prefix.
        return Fit.QUALIFIED if requested == tool else Fit.BARE, True
    before, held, after = name.rpartition(own)
    if not held:
        return Fit.LOOSE if len(requested) >= _LONG_NAME else Fit.NONE, False
    names_server = _without_mcp(f"{before} {after}") == _without_mcp(_words(server))
    return Fit.QUALIFIED if names_server else Fit.LOOSE, True


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """Split a name into lower-case words with spaces around each, so `in` finds whole words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return f" {' '.join(re.findall(r'[^\W_]+', spaced.lower()))} "


def _without_mcp(words: str) -> str:
    return "".join(word for word in words.split() if word not in ("mcp", "server"))
