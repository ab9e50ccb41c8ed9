"""Lists the tool calls that models asked for, each with the result that the agent reported."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from playhead_core.protocols.dialects import DecodedCall
from playhead_core.protocols.dialects.neutral import Message, ToolResult, ToolUse

# A result, and the agent's copy of the call that it answers.
type _Report = tuple[ToolUse | None, ToolResult]
# smolagents reports a result in a user's message, which it may join to the one before.
_RESULT_AS_TEXT = re.compile(
    r"(?s)(?:.*\n)?(?:Observation:\n|(?=Error:\n.{0,4000}\nNow let's retry))(.*)"
)


class ToolRequest(Struct, eq=False):
    seq: int
    use: ToolUse
    result: ToolResult | None = None
    # The model call that carried the result.
    reported_seq: int | None = None


def tool_requests(calls: Sequence[DecodedCall]) -> list[ToolRequest]:
    pending = _OpenRequests()
    for call in calls:
        # Back through the history, as far as the first round that has no new result.
        for age, reports in enumerate(_rounds(call.prompt.messages)):
            are_new = [pending.settle(call.seq, *report, may_be_old=age > 0) for report in reports]
            if not any(are_new):
                break
        if call.prompt.messages and call.prompt.messages[-1].role == "user":
            pending.settle_from_text(call.seq, call.prompt.messages[-1].text)
        for use in call.reply.message.tool_uses:
            pending.add(ToolRequest(call.seq, use))
        # A hosted tool's result is in a reply.
        for result in call.reply.message.tool_results:
            pending.settle(call.seq, None, result, may_be_old=False)
    return pending.requests


class _OpenRequests:
    def __init__(self) -> None:
        self.requests: list[ToolRequest] = []
        # Ids can repeat, or be missing: not every server makes them up with care.
        self._open_by_id: dict[str | None, list[ToolRequest]] = {}
        self._open_by_name: dict[str, list[ToolRequest]] = defaultdict(list)

    def add(self, request: ToolRequest) -> None:
        # A hosted call that waited for approval appears again when it is carried out.
        waiting = self._open_by_id.get(request.use.id, []) if request.use.id else []
        if request.use.hosted and any(each.use == request.use for each in waiting):
            return
        self.requests.append(request)
        self._open_by_id.setdefault(request.use.id, []).append(request)
        self._open_by_name[request.use.name].append(request)

    def settle_from_text(self, seq: int, text: str) -> None:
        """Take a user's message for the result of the last request, if that was made alone."""
        last = self.requests[-2:]
        is_alone = last and (len(last) == 1 or last[0].seq != last[1].seq)
        if is_alone and not last[-1].result and (found := _RESULT_AS_TEXT.match(text)):
            use = last[-1].use
            self.settle(seq, use, ToolResult(use.id, found[1]), may_be_old=False)

    def settle(
        self, seq: int, copy: ToolUse | None, result: ToolResult, *, may_be_old: bool
    ) -> bool:
        """Attach a result to the request that it answers. Return False if it was seen before."""

        def is_copied(request: ToolRequest) -> bool:
            use = request.use
            return copy is not None and (use.name, use.arguments) == (copy.name, copy.arguments)

        # If no model gave this id, the agent made it up: for a call without one, or for its own.
        made_up = result.use_id not in self._open_by_id
        candidates = self._open_by_id.setdefault(result.use_id, [])
        # Some agents leave out the id that the model gave.
        if copy and (made_up or (result.use_id is None and not candidates and not may_be_old)):
            candidates = list(filter(is_copied, self._open_by_name[copy.name]))
        elif result.use_id is None:
            name = result.name or (copy and copy.name)
            candidates = [each for each in candidates if name in (None, each.use.name)]
            # Without an id, an old result looks just like one for an unanswered call.
            candidates = list(filter(is_copied, candidates)) if may_be_old else candidates
        if not candidates:
            return made_up
        request = max(candidates, key=lambda each: (is_copied(each), each.seq))
        request.result, request.reported_seq = result, seq
        self._open_by_id[request.use.id].remove(request)
        self._open_by_name[request.use.name].remove(request)
        return True


def _rounds(messages: Sequence[Message]) -> Iterator[list[_Report]]:
    """Yield the tool results that follow each of the model's turns, the latest turn first."""
    results: list[ToolResult] = []
    uses: list[ToolUse] = []
    for message in reversed(messages):
        # In some APIs, each of a turn's parallel calls is a message of its own.
        if uses and message.role != "assistant":
            yield _with_copies(results, uses)
            results, uses = [], []
        # A hosted tool's result stands in the model's own message, and was settled with its reply.
        if message.role != "assistant":
            results[:0] = message.tool_results
        if results:
            uses[:0] = message.tool_uses
    yield _with_copies(results, uses)


def _with_copies(results: list[ToolResult], uses: list[ToolUse]) -> list[_Report]:
    copies: dict[str | None, list[ToolUse]] = defaultdict(list)
    for use in uses:
        if not use.hosted:
            copies[use.id].append(use)

    def take_copy(result: ToolResult) -> ToolUse | None:
        same = copies[result.use_id]
        named = (at for at, use in enumerate(same) if result.name in (None, use.name))
        return None if (at := next(named, None)) is None else same.pop(at)

    return [(take_copy(result), result) for result in results]
