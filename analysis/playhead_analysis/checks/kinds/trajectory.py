from collections import deque
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal, Self

from pydantic import model_validator

from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.checks.calls import ArgumentMode, ListedCall, described, listed, seqs
from playhead_analysis.checks.check import ToolCheck
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.verdicts import Finding, failed, passed
from playhead_core.words import count


class TrajectoryCall(ListedCall):
    argument_mode: ArgumentMode | None = None
    """In place of the trajectory's own."""


class Trajectory(ToolCheck):
    """The run's tool calls agree with a list."""

    kind: Literal["trajectory"]
    calls: list[TrajectoryCall]
    """The calls that are expected."""
    mode: Literal["strict", "unordered", "subset", "superset", "in_order"] = "strict"
    """What the run's calls must be to the list."""
    argument_mode: ArgumentMode = "superset"
    """What a call's arguments must be to those listed, in every mode."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not self.calls and self.mode in ("superset", "in_order"):
            raise ValueError(f"with no calls, every run would pass in {self.mode} mode")
        return self

    def named_tools(self) -> Iterable[str]:
        return [call.tool for call in self.calls]

    def subject(self) -> str:
        return self.mode

    def decide(self, context: CheckContext) -> Finding:
        made = context.run.tool_calls
        pairs = self._pairs(made)
        paired = set(pairs.values())
        missing = [each for at, each in enumerate(self.calls) if at not in pairs]
        extra = [call for call in made if call.position not in paired]
        may_add = self.mode in ("superset", "in_order")
        problems = []
        if missing and self.mode != "subset":
            where = " or out of place" if self.mode in ("strict", "in_order") else ""
            problems.append(f"missing{where}: {listed(each.described() for each in missing)}")
        if extra and not may_add:
            problems.append(f"unexpected: {listed(map(described, extra))}")
        if not problems:
            message = f"{len(pairs):,} of {count(len(made), 'call')} matched the list"
            return passed(message, seqs(made[at] for at in paired), final=may_add)
        problems.append(f"the run called {listed(call.tool for call in made) or 'nothing'}")
        # An unseen call could fill a place in an order, but cannot make room for one too many.
        final = bool(extra) and self.mode in ("unordered", "subset")
        return failed("; ".join(problems), seqs(made if missing else extra), final=final)

    def _pairs(self, made: Sequence[ToolCall]) -> dict[int, int]:
        """For each listed call that has one, the position of its own call in the run."""
        if self.mode not in ("strict", "in_order"):
            return self._matching(range(len(self.calls)), made)
        pairs: dict[int, int] = {}
        start = 0
        # Calls that one reply asked for have no order among themselves.
        for _, group in groupby(made, lambda call: call.seq):
            together = list(group)
            for end in range(min(start + len(together), len(self.calls)), start, -1):
                found = self._matching(range(start, end), together)
                if self.mode == "strict" or len(found) == end - start:
                    pairs |= found
                    start = end
                    break
        return pairs

    def _matching(self, wanted: range, made: Sequence[ToolCall]) -> dict[int, int]:
        return _largest_matching(
            {at: [call.position for call in made if self._fits(at, call)] for at in wanted}
        )

    def _fits(self, at: int, call: ToolCall) -> bool:
        return self.calls[at].fits(call, self.calls[at].argument_mode or self.argument_mode)


def _largest_matching(choices: dict[int, list[int]]) -> dict[int, int]:
    """By augmenting paths: a first come, first served pairing can strand a stricter entry."""
    chosen: dict[int, int] = {}
    owners: dict[int, int] = {}
    for entry in choices:
        call, reached_from = _path_to_free_call(entry, choices, owners)
        while call is not None:
            taker = owners[call] = reached_from[call]
            chosen[taker], call = call, chosen.get(taker)
    return chosen


def _path_to_free_call(
    start: int, choices: dict[int, list[int]], owners: dict[int, int]
) -> tuple[int | None, dict[int, int]]:
    reached_from: dict[int, int] = {}
    waiting = deque([start])
    while waiting:
        entry = waiting.popleft()
        for call in choices[entry]:
            if call not in reached_from:
                reached_from[call] = entry
                if call not in owners:
                    return call, reached_from
                waiting.append(owners[call])
    return None, reached_from
