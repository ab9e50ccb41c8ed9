"""Which tool calls repeat an earlier one."""

from collections.abc import Iterable

from playhead_analysis.calls.tool_calls import ToolCall
from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json


def repeated_positions(calls: Iterable[ToolCall]) -> set[int]:
    first: dict[bytes, int] = {}
    return {
        call.position
        for call in calls
        if first.setdefault(_identity(call), call.position) != call.position
    }


def _identity(call: ToolCall) -> bytes:
    return jsonvalue.dump([call.server, call.tool, _normal(call.arguments)], sort_keys=True)


def _normal(value: Json) -> Json:
    """A null field is a missing one and 1.0 is 1, but `true` is not 1."""
    match value:
        case dict():
            return {key: _normal(item) for key, item in value.items() if item is not None}
        case list():
            return [_normal(item) for item in value]
        case float() if value.is_integer():
            return int(value)
    return value
