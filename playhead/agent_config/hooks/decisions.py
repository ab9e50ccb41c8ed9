"""Interprets a hook's exit code and output as Claude Code does."""

import re
from enum import StrEnum
from typing import NamedTuple

from playhead.agent_config.hooks.events import EVENTS
from playhead.process.children import ChildResult
from playhead_core.jsonvalue import JsonObject, dig, dump, parse_container
from playhead_core.words import shorten


class Decision(StrEnum):
    """Lists what a hook can decide, weakest first: each overrules those before it."""

    NONE = "none"
    ALLOW = "allow"
    ASK = "ask"
    DEFER = "defer"
    BLOCK = "block"


class HookOutcome(NamedTuple):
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


def read(ended: ChildResult, event: JsonObject, *, blocks_on_failure: bool) -> HookOutcome:
    name, stderr = event["hook_event_name"], ended.stderr.strip()
    # Nothing can hold back a change of the managed settings.
    can_block = EVENTS[name].exit_2_blocks and event.get("source") != "policy_settings"
    output = parse_container(ended.stdout) if ended.stdout.lstrip().startswith("{") else None
    invalid = _why_ignored(output, name) if isinstance(output, dict) else None
    decided = (
        _from_json(output, name, can_block) if isinstance(output, dict) and not invalid else None
    )
    if ended.code == 2 and can_block:
        reason = decided.reason if decided and decided.decision is Decision.BLOCK else ""
        return HookOutcome(Decision.BLOCK, reason or stderr, bool(_NO_SCRIPT.search(stderr)))
    if decided and name != "WorktreeCreate":
        return decided
    if ended.code == 0 and not invalid:
        return HookOutcome()
    has_crashed = ended.code in (None, 126, 127) or (ended.code or 0) < 0 or _CRASH.search(stderr)
    if invalid:
        stderr = f"its JSON is ignored: {invalid}"
    elif ended.code is not None:
        stderr = f"exit {ended.code}: {stderr.rpartition('\n')[2]}".removesuffix(": ")
    blocks = can_block and (blocks_on_failure or name == "WorktreeCreate")
    return HookOutcome(
        Decision.BLOCK if blocks else Decision.NONE, stderr, bool(invalid or has_crashed)
    )


def _why_ignored(output: JsonObject, name: str) -> str | None:
    """Explain why Claude Code would ignore a hook's JSON output, or return None."""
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


def _from_json(output: JsonObject, name: str, can_block: bool) -> HookOutcome:
    specific = output.get("hookSpecificOutput", {})
    if output.get("decision") == "block" and can_block and EVENTS[name].json_blocks:
        return HookOutcome(Decision.BLOCK, output.get("reason", ""))
    if name in ("PreToolUse", "PreModelSwitch") and (word := specific.get("permissionDecision")):
        return HookOutcome(_PERMISSIONS[word], specific.get("permissionDecisionReason", ""))
    behavior = dig(specific, "decision", "behavior")
    if name == "PermissionRequest" and behavior in ("allow", "deny"):
        return HookOutcome(_PERMISSIONS[behavior], str(specific["decision"].get("message", "")))
    if name.startswith("Elicitation") and specific.get("action") in ("accept", "decline", "cancel"):
        return HookOutcome(Decision.ALLOW if specific["action"] == "accept" else Decision.BLOCK)
    if output.get("decision") == "approve" and name == "PreToolUse":
        return HookOutcome(Decision.ALLOW, output.get("reason", ""))
    if output.get("continue") is False:
        if name.startswith("UserPrompt"):
            return HookOutcome(Decision.BLOCK, output.get("stopReason", ""))
        return HookOutcome(reason="continue: false ends the turn, but holds back no tool")
    if "permissionDecision" in output:
        return HookOutcome(reason="permissionDecision is ignored outside hookSpecificOutput")
    return HookOutcome()
