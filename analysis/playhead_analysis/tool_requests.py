"""The tools that models asked for, each with the result that the agent reported back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from playhead_core.dialects import ModelCall
from playhead_core.dialects.neutral import Message, ToolResult, ToolUse

# A result, and the agent's copy of the call that it answers.
type _Report = tuple[ToolUse | None, ToolResult]


class ToolRequest(Struct, eq=False):
    seq: int
    use: ToolUse
    result: ToolResult | None = None
    # The model call that carried the result.
    reported_seq: int | None = None


def tool_requests(calls: Sequence[ModelCall]) -> list[ToolRequest]:
    ledger = _Ledger()
    for call in calls:
        # Back through the history, as far as the first round that holds no news.
        for reports in _rounds(call.prompt.messages):
            news = [ledger.settle(call.seq, *report) for report in reports]
            if not any(news):
                break
        for use in call.reply.message.tool_uses:
            ledger.add(ToolRequest(call.seq, use))
        # A hosted tool's result is in a reply.
        for result in call.reply.message.tool_results:
            ledger.settle(call.seq, None, result)
    return ledger.requests


class _Ledger:
    def __init__(self) -> None:
        self.requests: list[ToolRequest] = []
        # Ids can repeat, or be missing: not every server makes them up with care.
        self._open_by_id: dict[str | None, list[ToolRequest]] = {}
        self._open_by_name: dict[str, list[ToolRequest]] = defaultdict(list)

    def add(self, request: ToolRequest) -> None:
        self.requests.append(request)
        self._open_by_id.setdefault(request.use.id, []).append(request)
        self._open_by_name[request.use.name].append(request)

    def settle(self, seq: int, copy: ToolUse | None, result: ToolResult) -> bool:
        """Give a result to its request. False if it has been seen before."""

        def is_copied(request: ToolRequest) -> bool:
            use = request.use
            return copy is not None and (use.name, use.arguments) == (copy.name, copy.arguments)

        # If no model gave this id, the agent made it up: for a call without one, or for its own.
        made_up = result.use_id not in self._open_by_id
        candidates = self._open_by_id.setdefault(result.use_id, [])
        if made_up and copy:
            candidates = list(filter(is_copied, self._open_by_name[copy.name]))
        if not candidates:
            return made_up
        request = max(candidates, key=lambda each: (is_copied(each), each.seq))
        request.result, request.reported_seq = result, seq
        self._open_by_id[request.use.id].remove(request)
        self._open_by_name[request.use.name].remove(request)
        return True


def _rounds(messages: Sequence[Message]) -> Iterator[list[_Report]]:
    """The results that follow each message with tool calls, the latest message first."""
    results: list[ToolResult] = []
    for message in reversed(messages):
        results[:0] = message.tool_results
        if message.tool_uses and results:
            yield _with_copies(results, message.tool_uses)
            results = []
    yield _with_copies(results, [])


def _with_copies(results: list[ToolResult], uses: list[ToolUse]) -> list[_Report]:
    copies: dict[str | None, list[ToolUse]] = defaultdict(list)
    for use in uses:
        copies[use.id].append(use)
    return [(same.pop(0) if (same := copies[each.use_id]) else None, each) for each in results]
