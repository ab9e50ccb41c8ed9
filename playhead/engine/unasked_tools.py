"""Notices that a replayed agent has the result of a recorded tool without having asked the run.

The tool then ran where no hook stands, such as in a worker that never talks to the model.
"""

from collections import Counter, defaultdict
from functools import cached_property

from playhead_core.cassette import Cassette
from playhead_core.exchange import Request
from playhead_core.jsonvalue import dig
from playhead_core.protocols import own_tools
from playhead_core.protocols.dialects import model_calls
from playhead_replayer.matching.recordings import Recording


class UnaskedTools:
    """Counts calls by their tool's name, since equal calls may take each other's recordings."""

    def __init__(self, recorded: Cassette, expected: list[tuple[int, Recording]]) -> None:
        """`expected` holds the recorded calls, each after the `seq` of the reply that led to it."""
        self._recorded = recorded
        self._expected = expected
        self._unplayed = [each for _, each in reversed(expected)]
        self._asked: Counter[str] = Counter()
        self._served: set[int] = set()

    def note_call(self, request: Request) -> None:
        self._asked[str(dig(request.body, "params", "name"))] += 1

    def reported_in(self, seq: int) -> list[str]:
        """Note that a model request has matched, and return the unasked tools that it reports."""
        self._served.add(seq)
        while self._unplayed and not self._unplayed[-1].must_be_played:
            self._unplayed.pop()
        if not (self._unplayed and self._unplayed[-1].seq < seq and seq in self._reports):
            return []
        reported = Counter(name for each in self._served for name in self._reports.get(each, ()))
        return [name for name in reported - self._asked if name in self._reports[seq]]

    def due(self) -> list[str]:
        """Return the tools that the served replies led to more often than they were asked for."""
        led_to = (each for reply, each in self._expected if reply in self._served)
        return list(Counter(own_tools.name_of(each.exchange) for each in led_to) - self._asked)

    @cached_property
    def _reports(self) -> dict[int, list[str]]:
        """Map the `seq` of each model request to the tools whose results it is first to hold."""
        from playhead_analysis.calls.tool_calls import tool_calls
        from playhead_analysis.calls.tool_requests import tool_requests

        requests = tool_requests(model_calls(self._recorded.exchanges))
        reported_at = {(each.seq, each.use.name): each.reported_seq for each in requests}
        names = {each.seq: own_tools.name_of(each.exchange) for _, each in self._expected}
        found = defaultdict(list)
        for call in tool_calls(self._recorded):
            if call.model_seq is not None and call.mcp_seq in names:
                seq = reported_at.get((call.model_seq, call.requested_as or ""))
                if seq is not None:
                    found[seq].append(names[call.mcp_seq])
        return dict(found)
