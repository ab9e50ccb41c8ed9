"""Where order matters: a read is true only on its own side of a write."""

from collections import defaultdict
from collections.abc import Sequence

from playhead_core import mcp
from playhead_core.dialects.shapes import objects
from playhead_core.hosts import address
from playhead_core.jsonvalue import dig
from playhead_replayer.recordings import Recording, tool_of


class Order:
    """In `balance`, `refund`, `balance`, each balance is true only on its side of the refund."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        read_only = {name for recording in recordings for name in _read_only_tools(recording)}
        # Each server's calls that may have changed something.
        self._writes: dict[str, list[Recording]] = defaultdict(list)
        # The calls that are marked read-only, on servers that mark theirs.
        self._marked_reads: set[int] = set()
        for recording in recordings:
            request = recording.exchange.request
            if (recording.server, tool_of(request)) in read_only:
                self._marked_reads.add(recording.seq)
            is_read = request.method in ("GET", "HEAD") or recording.seq in self._marked_reads
            if recording.exchange.channel != "model" and not (recording.is_listing or is_read):
                self._writes[recording.server].append(recording)

    def crossed_by(self, recording: Recording, equals: Sequence[Recording]) -> Recording | None:
        """The call that serving this recording now would move it across."""
        if recording.exchange.channel == "model" or recording.is_listing:
            return None
        others = (other for other in equals if other is not recording)
        has_varied = any(other.answer != recording.answer for other in others)
        # The same reply on both sides of a write shows that the write made no difference.
        is_lone_read = len(equals) == 1 and (
            recording.seq in self._marked_reads or _is_get(recording)
        )
        for other in self._writes[recording.server] if has_varied or is_lone_read else ():
            if not has_varied and _is_get(recording) and not _share_a_resource(recording, other):
                continue
            too_late = other.is_played and recording.ended_before(other)
            too_early = not other.is_played and other.ended_before(recording)
            if (too_late or too_early) and other not in equals:
                return other
        return None


def _is_get(recording: Recording) -> bool:
    return recording.exchange.request.method == "GET"


def _share_a_resource(first: Recording, second: Recording) -> bool:
    """Whether one's path is the other's, or lies below it, as /orders/1 and /orders/1/refund."""
    shorter, longer = sorted(
        address(each.exchange.request.url).path.rstrip("/") + "/" for each in (first, second)
    )
    return shorter != "/" and longer.startswith(shorter)


def _read_only_tools(recording: Recording) -> list[tuple[str, str]]:
    if mcp.method_of(recording.exchange.request) != "tools/list":
        return []
    return [
        (recording.server, str(tool.get("name")))
        for _, response in mcp.calls(recording.exchange)
        for tool in objects(dig(response, "result", "tools"))
        if dig(tool, "annotations", "readOnlyHint") is True
    ]
