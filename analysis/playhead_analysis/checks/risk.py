"""What is known of a tool: from the user, then from its server, and never from its name."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Self

from pydantic import model_validator

from playhead_analysis.calls.mcp_wire import Wire
from playhead_analysis.calls.tool_calls import ToolCall
from playhead_core.config import ConfigModel, Texts
from playhead_core.jsonvalue import JsonObject, dig
from playhead_core.protocols.dialects.shapes import mapping, objects


class ToolFacts(ConfigModel):
    """What the traffic does not say about a tool."""

    state_changing: bool | None = None
    """A call has a side effect."""
    destructive: bool | None = None
    """A call needs the user's consent."""
    idempotent: bool | None = None
    """Repeating a call does no harm."""
    consent_phrases: Texts | None = None
    """What a user says to allow a call."""
    success_phrases: Texts | None = None
    """What the agent says to claim that a call worked."""
    error_phrases: Texts | None = None
    """What marks a result as an error, where the protocol does not."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.destructive and self.state_changing is False:
            raise ValueError("a destructive tool is state_changing")
        return self

    def with_implied(self) -> JsonObject:
        implied = {"state_changing": True} if self.destructive else {}
        if self.state_changing is False:
            implied["destructive"] = False
        return implied | self.model_dump(exclude_none=True)


class Risks:
    def __init__(self, declared: Mapping[str, ToolFacts], wire: Wire) -> None:
        self._declared = declared
        self._annotations = {
            (wire.servers[each.first.seq], str(tool.get("name"))): mapping(tool.get("annotations"))
            for each in wire.operations
            if each.method == "tools/list"
            for tool in objects(dig(each.response, "result", "tools"))
        }

    def of(self, call: ToolCall) -> ToolFacts:
        """Each fact from the first that has it: an exact name, the longest glob, the server."""
        names = [call.tool, call.requested_as or call.tool]
        keys = [
            key
            for key in self._declared
            if key in names or any(fnmatchcase(name, key) for name in names)
        ]
        facts = _hinted(self._annotations.get((call.server or "", call.tool), {})).with_implied()
        for key in sorted(keys, key=lambda key: (key in names, len(key))):
            facts |= self._declared[key].with_implied()
        return ToolFacts.model_construct(**facts)


def _hinted(annotations: JsonObject) -> ToolFacts:
    """Only hints that are given: MCP's defaults would make every plain tool destructive."""
    hints = {key: value for key, value in annotations.items() if isinstance(value, bool)}
    if hints.get("readOnlyHint"):
        return ToolFacts.model_construct(state_changing=False)
    return ToolFacts.model_construct(
        state_changing=True if "readOnlyHint" in hints else None,
        destructive=hints.get("destructiveHint"),
        idempotent=hints.get("idempotentHint"),
    )
