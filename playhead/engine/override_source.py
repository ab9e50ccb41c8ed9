"""The source of a run: each double answers what is its own, and faults lie over all of it."""

from typing import TYPE_CHECKING

from playhead.engine.overrides import Overrides
from playhead.engine.result import Summary, listing
from playhead.engine.session import Session
from playhead_core.channels import CHANNELS, Channel
from playhead_core.errors import Exit
from playhead_core.exchange import Request
from playhead_core.source import Call, Reply, Source
from playhead_core.trial import MockState
from playhead_recorder.mcp.config import ServerNames

if TYPE_CHECKING:
    from playhead.engine.replay_source import FaultDivergence
    from playhead_replayer.faults.injector import ArmedFault
    from playhead_replayer.scripted.model import ScriptedModel


class OverrideSource:
    _rest: Source

    def __init__(self, doubles: Overrides, session: Session) -> None:
        """Notes the faults in the session's set-up."""
        setup = session.header.setup
        setup.faults = session.secrets.scrub_json([each.to_json() for each in doubles.faults])
        self.calls_to_rest = 0
        self._calls_to_doubles = 0
        self._doubles = doubles
        self._names = ServerNames(setup)
        self._mocks = {mock.name: mock for mock in doubles.mocks}
        self._model: ScriptedModel | None = None
        if doubles.script:
            from playhead_replayer.scripted import model

            self._model = model.ScriptedModel(doubles.script, session.say)
        self._faults: list[ArmedFault] = []

    def over(self, rest: Source, detours: "FaultDivergence | None" = None) -> Source:
        """The run's source, in which `rest` answers what no double does."""
        self._rest = rest
        return self._with_faults(detours) if self._doubles.faults else self

    def _with_faults(self, detours: "FaultDivergence | None") -> Source:
        from playhead_replayer.faults.fault import is_recorded_in
        from playhead_replayer.faults.injector import ArmedFault, Injector

        recorded = detours.recorded_faults if detours else ()
        self._faults = [
            ArmedFault(each, is_recorded_in(each, recorded)) for each in self._doubles.faults
        ]
        if not detours:
            return Injector(self._faults, self, self._names.of)
        return Injector(
            self._faults,
            self,
            self._names.of,
            lambda call: (
                None if self.double_for(call.channel, call.request) else detours.peek(call)
            ),
            detours.note_firing,
        )

    def double_for(
        self, channel: Channel, request: Request, names: ServerNames | None = None
    ) -> Source | None:
        """`names` are those of another run, for a request of that run."""
        if CHANNELS[channel].is_mcp and self._mocks:
            return self._mocks.get((names or self._names).of(request) or "")
        if CHANNELS[channel].is_model and self._model and self._model.takes(request):
            return self._model
        return None

    async def answer(self, call: Call, reply: Reply) -> None:
        if double := self.double_for(call.channel, call.request):
            self._calls_to_doubles += 1
        else:
            self.calls_to_rest += 1
        await (double or self._rest).answer(call, reply)

    @property
    def mocked_calls(self) -> int:
        return self._calls_to_doubles - self._refusals

    @property
    def mock_states(self) -> dict[str, MockState]:
        return {name: mock.snapshot() for name, mock in self._mocks.items()}

    @property
    def flaw(self) -> str | None:
        """Why the run cannot stand as a recording."""
        if any(mock.errors for mock in self._mocks.values()):
            return "A mock failed"
        return "The script had no answer" if self._refusals else None

    @property
    def _refusals(self) -> int:
        return self._model.refusals if self._model else 0

    def conclude(self, summary: Summary) -> list[str]:
        """Add what the doubles know to the summary, and return the lines that tell it."""
        if self._refusals:
            summary.misses += self._refusals
            if not summary.error:
                summary.exit_code = Exit.DIFFERS
        lines = [
            f"The mock {name} failed: {failure}"
            for name, mock in self._mocks.items()
            for failure in dict.fromkeys(mock.errors)
        ]
        if lines:
            summary.exit_code, summary.error = Exit.ERROR, lines[0]
        fired = [str(each.fault) for each in self._faults if each.has_fired]
        summary.fired_faults = len(fired)
        summary.unfired_faults = [each.why_unfired for each in self._faults if not each.has_fired]
        lines += [f"Faults that fired: {listing(fired)}"] if fired else []
        return lines + [f"A fault never fired: {each}" for each in summary.unfired_faults]
