"""Faults in a replay. A new one leads the agent off the recorded path, which is no regression."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from playhead_core.jsonvalue import JsonObject
from playhead_core.source import Call
from playhead_replayer.live.fallback import LiveFallbackSource
from playhead_replayer.playback.source import Playback

if TYPE_CHECKING:
    from playhead_replayer.faults import Fault
    from playhead_replayer.faults.injector import Aimed


class FaultDivergence:
    def __init__(
        self, recorded_faults: Sequence[JsonObject], playback: Playback, mixer: LiveFallbackSource
    ) -> None:
        self.recorded_faults = recorded_faults
        self.foresee = mixer.foresee
        self._playback = playback
        self._mixer = mixer
        # The new faults that fired while the run still followed its recording.
        self._causes: list[Fault] = []

    def note_firing(self, aimed: "Aimed", call: Call) -> None:
        if aimed.is_recorded and not aimed.fault.reaches_the_server:
            self._mixer.pass_over_fault(call)
        elif not (aimed.is_recorded or aimed.fault.kind == "delay" or self._playback.misses):
            self._causes.append(aimed.fault)
            self._playback.reporter.suggests_doctor = False

    @property
    def excuses_unplayed(self) -> bool:
        """After a fault of the model, in contrast, the agent is expected to try again."""
        return any(fault.tool for fault in self._causes)

    def why_inconclusive(self, *, is_model_recorded: bool) -> str:
        """Empty if the run can be judged."""
        left_model = any(each.exchange.traits.is_model for each in self._mixer.unplayed)
        if not (self._causes and (self._playback.misses or (self.excuses_unplayed and left_model))):
            return ""
        remedy = "--live model or a script" if is_model_recorded else "--live mcp or a mock"
        return (
            f"Inconclusive: a new fault ({self._causes[0]}) led the agent where the cassette "
            f"cannot follow. Use {remedy}."
        )
