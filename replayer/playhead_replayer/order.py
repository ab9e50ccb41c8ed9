"""The one case where order matters: equal tool requests that got different replies."""

from collections import defaultdict
from collections.abc import Sequence

from playhead_core import mcp
from playhead_core.dialects.shapes import objects
from playhead_core.jsonvalue import dig
from playhead_replayer.recordings import Recording, tool_of


class Order:
    """In `balance`, `refund`, `balance`, each balance is true only on its side of the refund."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        read_only = {name for recording in recordings for name in _read_only_tools(recording)}
        # Each server's calls that may have changed something.
        self._writes: dict[str, list[Recording]] = defaultdict(list)
        for recording in recordings:
            request = recording.exchange.request
            is_read = (
                request.method in ("GET", "HEAD")
                or (recording.server, tool_of(request)) in read_only
            )
            if recording.exchange.channel != "model" and not (recording.is_listing or is_read):
                self._writes[recording.server].append(recording)

    def crossed_by(self, recording: Recording, equals: Sequence[Recording]) -> Recording | None:
        """The call that serving this recording now would move it across."""
        if recording.exchange.channel == "model" or recording.is_listing:
            return None
        if all(other.answer == recording.answer for other in equals if other is not recording):
            return None
        for other in self._writes[recording.server]:
            too_late = other.is_played and recording.ended_before(other)
            too_early = not other.is_played and other.ended_before(recording)
            if (too_late or too_early) and other not in equals:
                return other
        return None


def _read_only_tools(recording: Recording) -> list[tuple[str, str]]:
    if mcp.method_of(recording.exchange.request) != "tools/list":
        return []
    return [
        (recording.server, str(tool.get("name")))
        for _, response in mcp.calls(recording.exchange)
        for tool in objects(dig(response, "result", "tools"))
        if dig(tool, "annotations", "readOnlyHint") is True
    ]
