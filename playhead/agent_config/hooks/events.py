"""Lists the events that hooks can be set on, and builds the JSON that a hook reads."""

from typing import NamedTuple

from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.words import did_you_mean, shorten


class EventKind(NamedTuple):
    # The field that matchers are held to. Without one, they are ignored.
    matched: str | None
    # The fields of a made-up event.
    fields: JsonObject
    exit_2_blocks: bool = False
    # Whether `"decision": "block"` does.
    json_blocks: bool = False
    timeout_seconds: float = 600


_CALL = {"tool_name": "", "tool_input": {}, "tool_use_id": "toolu_playhead"}
_STOP = {"stop_hook_active": False, "last_assistant_message": ""}
_AGENT = {"agent_id": "playhead", "agent_type": "general-purpose"}
_TASK = {"task_id": "playhead", "task_subject": ""}
_MODELS = {"from_model": "", "to_model": ""}
_SERVER = {"mcp_server_name": ""}

EVENTS = {
    "PreToolUse": EventKind("tool_name", _CALL, True, True),
    "PermissionRequest": EventKind("tool_name", {"tool_name": "", "tool_input": {}}),
    "PermissionDenied": EventKind("tool_name", _CALL | {"reason": ""}),
    # The tool has run by now, so a block only tells the model what the hook objects to.
    "PostToolUse": EventKind("tool_name", _CALL | {"tool_response": {}}, True, True),
    "PostToolUseFailure": EventKind("tool_name", _CALL | {"error": ""}, True, True),
    "PostToolBatch": EventKind(None, {"tool_calls": []}, True, True),
    "UserPromptSubmit": EventKind(None, {"prompt": ""}, True, True, 30),
    "UserPromptExpansion": EventKind(
        "command_name", {"command_name": "", "prompt": ""}, True, True
    ),
    "Stop": EventKind(None, _STOP, True, True),
    "StopFailure": EventKind("error", {"error": "unknown"}),
    "SubagentStart": EventKind("agent_type", _AGENT),
    "SubagentStop": EventKind("agent_type", _STOP | _AGENT, True, True),
    "TaskCreated": EventKind(None, _TASK, True, True),
    "TaskCompleted": EventKind(None, _TASK, True),
    "TeammateIdle": EventKind(None, {"teammate_name": "", "team_name": ""}, True),
    "Setup": EventKind("trigger", {"trigger": "init"}),
    "SessionStart": EventKind("source", {"source": "startup"}),
    "SessionEnd": EventKind("reason", {"reason": "other"}, timeout_seconds=1.5),
    "PreCompact": EventKind(
        "trigger", {"trigger": "manual", "custom_instructions": ""}, True, True
    ),
    "PostCompact": EventKind("trigger", {"trigger": "manual", "compact_summary": ""}),
    "PreModelSwitch": EventKind("to_model", _MODELS, True, True),
    "PostModelSwitch": EventKind("to_model", _MODELS),
    "Notification": EventKind("notification_type", {"notification_type": "", "message": ""}),
    "MessageDisplay": EventKind(None, {"delta": "", "final": True}, timeout_seconds=10),
    "InstructionsLoaded": EventKind("load_reason", {"load_reason": "session_start"}),
    "ConfigChange": EventKind("source", {"source": "project_settings"}, True, True),
    "CwdChanged": EventKind(None, {"old_cwd": "", "new_cwd": ""}),
    "DirectoryAdded": EventKind("source", {"source": "slash_command", "directory": ""}),
    "FileChanged": EventKind("file_path", {"file_path": "", "event": "change"}),
    "WorktreeCreate": EventKind(None, {"name": "playhead"}, True),
    "WorktreeRemove": EventKind(None, {"worktree_path": ""}),
    "Elicitation": EventKind("mcp_server_name", _SERVER | {"message": ""}, True),
    "ElicitationResult": EventKind("mcp_server_name", _SERVER | {"action": "accept"}, True),
}
TOOL_EVENTS = tuple(name for name, kind in EVENTS.items() if kind.matched == "tool_name")
# The field that holds what a tool gave back.
RESULT_FIELDS = {"PostToolUse": "tool_response", "PostToolUseFailure": "error"}


def no_such_event(name: str) -> str:
    return f"there is no event {shorten(name, 60)!r}{did_you_mean(name, EVENTS)}"


def implied_event(prompt: str | None, result: Json) -> str:
    """Choose the event for a caller who gave its fields and not its name."""
    if prompt is not None:
        return "UserPromptSubmit"
    return "PreToolUse" if result is None else "PostToolUse"


def make_event(
    name: str,
    *,
    tool: str | None = None,
    input: JsonObject | None = None,
    prompt: str | None = None,
    result: Json = None,
) -> JsonObject:
    """Build the JSON of an event, with defaults for the fields that are not given.

    `input` is the tool's arguments, or in an event with no tool, fields of the event itself.
    """
    if name not in EVENTS:
        raise PlayheadError(no_such_event(name))
    fields = EVENTS[name].fields
    given = {"tool_name": tool, "prompt": prompt, RESULT_FIELDS.get(name, "result"): result}
    for (field, value), noun in zip(given.items(), ("tool", "prompt", "result"), strict=True):
        if value is not None and field not in fields:
            raise PlayheadError(f"a {name} event has no {noun}")
    if name in TOOL_EVENTS and not tool:
        raise PlayheadError(f"a {name} event needs a tool")
    own = {"tool_input": input or {}} if tool else input or {}
    named = {field: value for field, value in given.items() if value is not None}
    return fields | own | named | {"hook_event_name": name}
