"""What Claude Code makes of a hook's exit code and output."""

import re
from enum import StrEnum
from typing import NamedTuple

from playhead.agent_config.hooks.events import EVENTS
from playhead.process.children import ChildResult
from playhead_core.jsonvalue import JsonObject, dig, dump, parse_container
from playhead_core.words import shorten


class Decision(StrEnum):
    """Each overrules those before it."""

    NONE = "none"
    ALLOW = "allow"
    ASK = "ask"
    DEFER = "defer"
    BLOCK = "block"


class Reading(NamedTuple):
    decision: Decision = Decision.NONE
    reason: str = ""
    # It did not start, crashed, never finished, or answered in a way that is thrown away.
    broken: bool = False


_PERMISSIONS = {
    "allow": Decision.ALLOW,
    "ask": Decision.ASK,
    "defer": Decision.DEFER,
    "deny": Decision.BLOCK,
}
_TYPES: dict[str, type] = {
    **dict.fromkeys(("reason", "stopReason", "systemMessage", "additionalContext"), str),
    **dict.fromkeys(("continue", "suppressOutput"), bool),
    "permissionDecisionReason": str,
    "updatedInput": dict,
}
# Python, sh and uv exit with 2 over a script that they cannot run, and that blocks.
_NO_SCRIPT = re.compile(
    r"^\S+: (?:can't open file|Failed to spawn|\d+: (?:cannot open|Can't open|Syntax error))", re.M
)
# An exception that nothing caught, in Python and in Node, exits with 1 as a warning may.
_CRASH = re.compile(r'^Traceback \(most recent call last\):|^  File ".+", line|^Node\.js v\d', re.M)


def read(ended: ChildResult, event: JsonObject, *, blocks_on_failure: bool) -> Reading:
    name, stderr = event["hook_event_name"], ended.stderr.strip()
    # Nothing can hold back a change of the managed settings.
    can_block = EVENTS[name].exit_2_blocks and event.get("source") != "policy_settings"
    output = parse_container(ended.stdout) if ended.stdout.lstrip().startswith("{") else None
    fault = _fault(output, name) if isinstance(output, dict) else None
    said = _said(output, name, can_block) if isinstance(output, dict) and not fault else None
    if ended.code == 2 and can_block:
        reason = said.reason if said and said.decision is Decision.BLOCK else ""
        return Reading(Decision.BLOCK, reason or stderr, bool(_NO_SCRIPT.search(stderr)))
    if said and name != "WorktreeCreate":
        return said
    if ended.code == 0 and not fault:
        return Reading()
    has_crashed = ended.code in (None, 126, 127) or (ended.code or 0) < 0 or _CRASH.search(stderr)
    if fault:
        stderr = f"its JSON is ignored: {fault}"
    elif ended.code is not None:
        stderr = f"exit {ended.code}: {stderr.rpartition('\n')[2]}".removesuffix(": ")
    blocks = can_block and (blocks_on_failure or name == "WorktreeCreate")
    return Reading(Decision.BLOCK if blocks else Decision.NONE, stderr, bool(fault or has_crashed))


def _fault(output: JsonObject, name: str) -> str | None:
    """Why Claude Code would throw all of this output away."""
    specific = output.get("hookSpecificOutput", {"hookEventName": name})
    if dig(specific, "hookEventName") != name:
        return f'hookSpecificOutput needs "hookEventName": "{name}"'
    if output.get("decision", "block") not in ("approve", "block"):
        return 'decision must be "block" or "approve"'
    if specific.get("permissionDecision", "deny") not in tuple(_PERMISSIONS):
        return f"permissionDecision must be one of {', '.join(_PERMISSIONS)}"
    for key, value in (*output.items(), *specific.items()):
        if not isinstance(value, _TYPES.get(key, object)):
            return f"{key} cannot be {shorten(dump(value).decode(), 40)}"
    return None


def _said(output: JsonObject, name: str, can_block: bool) -> Reading:
    specific = output.get("hookSpecificOutput", {})
    if output.get("decision") == "block" and can_block and EVENTS[name].json_blocks:
        return Reading(Decision.BLOCK, output.get("reason", ""))
    if name in ("PreToolUse", "PreModelSwitch") and (word := specific.get("permissionDecision")):
        return Reading(_PERMISSIONS[word], specific.get("permissionDecisionReason", ""))
    behavior = dig(specific, "decision", "behavior")
    if name == "PermissionRequest" and behavior in ("allow", "deny"):
        return Reading(_PERMISSIONS[behavior], str(specific["decision"].get("message", "")))
    if name.startswith("Elicitation") and specific.get("action") in ("accept", "decline", "cancel"):
        return Reading(Decision.ALLOW if specific["action"] == "accept" else Decision.BLOCK)
    if output.get("decision") == "approve" and name == "PreToolUse":
        return Reading(Decision.ALLOW, output.get("reason", ""))
    if output.get("continue") is False:
        if name.startswith("UserPrompt"):
            return Reading(Decision.BLOCK, output.get("stopReason", ""))
        return Reading(reason="continue: false ends the turn, but holds back no tool")
    if "permissionDecision" in output:
        return Reading(reason="permissionDecision is ignored outside hookSpecificOutput")
    return Reading()
