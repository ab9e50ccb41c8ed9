"""Tells when a new fault has led a replay off its recorded path, which is not a regression."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from playhead_core.diagnostics import AnswerAfterFault, Line
from playhead_core.jsonvalue import JsonObject
from playhead_core.source import Call
from playhead_replayer.live.fallback import LiveFallbackSource
from playhead_replayer.playback.source import Playback

if TYPE_CHECKING:
    from playhead_replayer.faults import Fault
    from playhead_replayer.faults.injector import ArmedFault


class FaultDivergence:
    """Notes which faults fire in a replay that were not in its recording."""

    def __init__(
        self, recorded_faults: Sequence[JsonObject], playback: Playback, live: LiveFallbackSource
    ) -> None:
        self.recorded_faults = recorded_faults
        self.peek = live.peek
        self._playback, self._live = playback, live
        # The new faults that fired while the run still followed its recording.
        self._causes: list[Fault] = []

    def note_firing(self, armed: "ArmedFault", call: Call) -> None:
        if armed.is_recorded and not armed.fault.reaches_the_server:
            self._live.consume_recorded_fault(call)
        elif not (armed.is_recorded or armed.fault.kind == "delay" or self._playback.misses):
            self._causes.append(armed.fault)
            self._playback.reporter.suggests_doctor = False

    @property
    def excuses_unplayed(self) -> bool:
        """Tell whether a tool's fault fired. After a model's, the agent should simply retry."""
        return any(fault.tool for fault in self._causes)

    def why_inconclusive(self, *, is_model_recorded: bool) -> Line | None:
        """Explain why the run cannot be judged, if a new fault is the cause."""
        left_model = any(each.exchange.traits.is_model for each in self._live.unplayed)
        if not (self._causes and (self._playback.misses or (self.excuses_unplayed and left_model))):
            return None
        why = f"a new fault ({self._causes[0]}) led the agent where the cassette cannot follow"
        remedy = AnswerAfterFault("model" if is_model_recorded else "mcp")
        return (f"Inconclusive: {why}. ", remedy, ".")
