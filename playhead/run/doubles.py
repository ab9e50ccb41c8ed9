"""What stands in for the real thing in a run: mocks, a scripted model, and faults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from playhead.run.summary import Summary
from playhead.settings import Settings
from playhead_core.errors import Exit
from playhead_core.exchange import Channel, Request
from playhead_core.run_info import Setup
from playhead_core.source import Call, Reply, Source
from playhead_core.trial import MockState
from playhead_recorder.routing import ServerNames

# These load pydantic, Jinja and PyYAML, which a run without doubles is spared.
if TYPE_CHECKING:
    from playhead_replayer.faults import Fault
    from playhead_replayer.mocks import MockServer
    from playhead_replayer.scripted.model import ScriptedModel
    from playhead_replayer.scripted.script import Script


@dataclass(frozen=True)
class Doubles:
    """For one run, since mocks keep their state."""

    mocks: Sequence["MockServer"] = ()
    script: "Script | None" = None
    faults: Sequence["Fault"] = ()

    @classmethod
    def from_settings(cls, settings: Settings) -> "Doubles":
        return cls(
            [_mock(Path(path)) for path in settings.mock],
            _script(Path(settings.script)) if settings.script else None,
            _faults(Path(settings.faults)) if settings.faults else (),
        )


class Stage:
    """The source of a run: a double answers what is its own, and `rest` all else."""

    def __init__(
        self, doubles: Doubles, setup: Setup, rest: Source, say: Callable[[str], None]
    ) -> None:
        self.calls_to_rest = 0
        self._rest = rest
        self._names = ServerNames(setup)
        self._mocks = {mock.name: mock for mock in doubles.mocks}
        self._model: ScriptedModel | None = None
        if doubles.script:
            from playhead_replayer.scripted import model

            self._model = model.ScriptedModel(doubles.script, say)

    @property
    def mock_states(self) -> dict[str, MockState]:
        return {name: mock.snapshot() for name, mock in self._mocks.items()}

    def double_for(
        self, channel: Channel, request: Request, names: ServerNames | None = None
    ) -> Source | None:
        """`names` are those of another run, for a request of that run."""
        if channel == "mcp":
            return self._mocks.get((names or self._names).of(request) or "")
        if channel == "model" and self._model and self._model.takes(request):
            return self._model
        return None

    async def answer(self, call: Call, reply: Reply) -> None:
        double = self.double_for(call.channel, call.request)
        self.calls_to_rest += double is None
        await (double or self._rest).answer(call, reply)

    @property
    def flaw(self) -> str | None:
        """Why the run cannot stand as a recording."""
        if any(mock.faults for mock in self._mocks.values()):
            return "A mock failed"
        return "The script had no answer" if self._model and self._model.refusals else None

    def conclude(self, summary: Summary) -> list[str]:
        """Add what the doubles know to the summary, and return the lines that tell it."""
        if self._model and self._model.refusals:
            summary.misses += self._model.refusals
            summary.exit_code = Exit.DIFFERS
        lines = [
            f"The mock {name} failed: {failure}"
            for name, mock in self._mocks.items()
            for failure in dict.fromkeys(mock.faults)
        ]
        if lines:
            summary.exit_code, summary.error = Exit.ERROR, lines[0]
        return lines


def _mock(path: Path) -> "MockServer":
    from playhead_replayer import mocks

    return mocks.load(path)


def _script(path: Path) -> "Script":
    from playhead_core import written
    from playhead_replayer.scripted.script import Script

    return written.load(path, Script)


def _faults(path: Path) -> list["Fault"]:
    from playhead_core import written
    from playhead_replayer.faults import FaultsFile

    return written.load(path, FaultsFile).faults
