from collections.abc import Iterable, Iterator
from typing import Literal

from playhead_analysis.checks.calls import is_named
from playhead_analysis.checks.check import ToolCheck
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.verdicts import (
    Finding,
    failed,
    nothing_to_see,
    passed,
    summed_up,
    undecided,
)
from playhead_analysis.run import AnalysedRun
from playhead_core.config import Text
from playhead_core.jsonvalue import Json
from playhead_core.protocols.dialects import DecodedCall
from playhead_core.protocols.dialects.neutral import OfferedTool, ToolUse
from playhead_core.words import count, did_you_mean


class ValidArguments(ToolCheck):
    """Each call names a tool that was on offer, and fits its schema."""

    kind: Literal["valid_arguments"]
    tool: Text | None = None
    """Only calls to this tool."""

    def named_tools(self) -> Iterable[str]:
        return [self.tool] if self.tool else []

    def decide(self, context: CheckContext) -> Finding:
        if findings := list(self._findings(context.run)):
            return summed_up(findings, f"{count(len(findings), 'call')}, all valid")
        if self.tool:
            return context.unused(self.tool)
        return nothing_to_see("none of the agent's tools was called")

    def _findings(self, run: AnalysedRun) -> Iterator[Finding]:
        calls = [call for call in run.tool_calls if not self.tool or is_named(call, self.tool)]
        asked = {(call.model_seq, call.requested_as) for call in calls}
        # What the model wrote: an agent may have repaired it on the way to the server.
        for seq, model_call in run.model_calls.items():
            for use in model_call.reply.message.tool_uses:
                if not use.hosted and (seq, use.name) in asked:
                    yield _of_request(use, model_call)
        for call in calls:
            if call.model_seq is not None:
                continue
            if (listing := run.wire.listed.get(call.server or "")) is None:
                yield undecided(f"{call.server} never listed its tools", [call.seq])
            elif tool := listing.get(call.tool):
                yield _against(tool, call.arguments, call.seq)
            else:
                yield _unknown(call.tool, listing, call.seq)


def _of_request(use: ToolUse, call: DecodedCall) -> Finding:
    from playhead_analysis.checks.json_schemas import is_schema

    offered = {tool.name: tool for tool in call.prompt.tools}
    if tool := offered.get(use.name):
        return _against(tool, use.arguments, call.seq)
    # The provider may hold more tools: in a cache, or behind one of its own such as a search.
    if not offered or not all(is_schema(tool.schema) for tool in offered.values()):
        return undecided(f"the request does not show what {use.name} takes", [call.seq])
    return _unknown(use.name, offered, call.seq)


def _unknown(name: str, offered: Iterable[str], seq: int) -> Finding:
    return failed(f"there is no tool {name}{did_you_mean(name, offered)}", [seq], final=True)


def _against(tool: OfferedTool, arguments: Json, seq: int) -> Finding:
    # jsonschema is slow to load, and most rules do not need it.
    from playhead_analysis.checks.json_schemas import UnusableSchemaError, violation

    try:
        problem = violation(tool.schema, arguments)
    except UnusableSchemaError as error:
        return undecided(f"{tool.name} {error}", [seq])
    return failed(f"{tool.name}: {problem}", [seq], final=True) if problem else passed("", [seq])
