"""What Claude Code makes of a hook's exit code and output."""

import re
from enum import StrEnum
from typing import NamedTuple

from playhead.hooks.events import EVENTS
from playhead.hooks.processes import Ended
from playhead_core.jsonvalue import JsonObject, dig, parse_container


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
    # It never got to look at the event, or never finished.
    broken: bool = False


_PERMISSIONS = {
    "allow": Decision.ALLOW,
    "ask": Decision.ASK,
    "defer": Decision.DEFER,
    "deny": Decision.BLOCK,
}
# Python, sh and uv exit with 2 over a script that they cannot run, and that blocks.
_NO_SCRIPT = re.compile(
    r"^\S+: (?:can't open file|Failed to spawn|\d+: (?:cannot open|Can't open|Syntax error))", re.M
)


def read(ended: Ended, event: JsonObject, *, blocks_on_failure: bool) -> Reading:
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
    if ended.code is not None:
        stderr = fault or f"exit {ended.code}: {stderr.rpartition('\n')[2]}".rstrip(": ")
    blocks = can_block and (blocks_on_failure or name == "WorktreeCreate")
    return Reading(
        Decision.BLOCK if blocks else Decision.NONE, stderr, ended.code in (None, 126, 127)
    )


def _fault(output: JsonObject, name: str) -> str | None:
    """Why Claude Code would throw this output away."""
    specific = output.get("hookSpecificOutput")
    if output.get("decision") not in (None, "approve", "block"):
        return 'its JSON is ignored: decision must be "block" or "approve"'
    if specific is not None and dig(specific, "hookEventName") != name:
        return f'its JSON is ignored: hookSpecificOutput needs "hookEventName": "{name}"'
    if dig(specific, "permissionDecision") not in (None, *_PERMISSIONS):
        return f"its JSON is ignored: permissionDecision must be one of {', '.join(_PERMISSIONS)}"
    return None


def _said(output: JsonObject, name: str, can_block: bool) -> Reading:
    def because(decision: Decision, reason: object) -> Reading:
        return Reading(decision, str(reason or ""))

    specific = output.get("hookSpecificOutput") or {}
    # On these, to stop is what would have happened, and to block is to go on.
    is_ending = name in ("Stop", "SubagentStop", "TeammateIdle", "TaskCompleted")
    if output.get("continue") is False and can_block and name not in ("TaskCreated", "PreCompact"):
        return because(Decision.NONE if is_ending else Decision.BLOCK, output.get("stopReason"))
    if name in ("PreToolUse", "PreModelSwitch") and (word := specific.get("permissionDecision")):
        return because(_PERMISSIONS[word], specific.get("permissionDecisionReason"))
    behavior = dig(specific, "decision", "behavior")
    if name == "PermissionRequest" and behavior in ("allow", "deny"):
        return because(_PERMISSIONS[behavior], dig(specific, "decision", "message"))
    if name.startswith("Elicitation") and specific.get("action") in ("accept", "decline", "cancel"):
        return Reading(Decision.ALLOW if specific["action"] == "accept" else Decision.BLOCK)
    if output.get("decision") == "block" and can_block and EVENTS[name].json_blocks:
        return because(Decision.BLOCK, output.get("reason"))
    if output.get("decision") == "approve" and name == "PreToolUse":
        return because(Decision.ALLOW, output.get("reason"))
    if "permissionDecision" in output:
        return Reading(reason="permissionDecision is ignored outside hookSpecificOutput")
    return Reading()
