"""What stands in for the real thing in a run: mocks, a scripted model, and faults."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from playhead.project.settings import Settings
from playhead_core.errors import PlayheadError
from playhead_core.run_info import Setup

# These load pydantic, Jinja and PyYAML, which a run without doubles is spared.
if TYPE_CHECKING:
    from playhead_replayer.faults import Fault
    from playhead_replayer.mocks import MockServer
    from playhead_replayer.scripted.script import Script


@dataclass(frozen=True)
class Overrides:
    """For one run, since mocks keep their state."""

    mocks: Sequence["MockServer"] = ()
    script: "Script | None" = None
    faults: Sequence["Fault"] = ()

    def __post_init__(self) -> None:
        if self.faults:
            from playhead_replayer.faults.fault import check_no_collision

            try:
                check_no_collision(self.faults)
            except ValueError as error:
                raise PlayheadError(str(error)) from None

    @classmethod
    def from_settings(cls, settings: Settings) -> "Overrides":
        return cls(
            [_mock(Path(path)) for path in settings.mock],
            _script(Path(settings.script)) if settings.script else None,
            _faults(Path(settings.faults)) if settings.faults else (),
        )

    def with_faults_of(self, recorded: Setup) -> "Overrides":
        if not recorded.faults:
            return self
        from playhead_replayer.faults.fault import with_recorded

        return replace(self, faults=with_recorded(self.faults, recorded.faults))


def _mock(path: Path) -> "MockServer":
    from playhead_replayer import mocks

    return mocks.load(path)


def _script(path: Path) -> "Script":
    from playhead_core import config
    from playhead_replayer.scripted.script import Script

    return config.load(path, Script)


def _faults(path: Path) -> list["Fault"]:
    from playhead_core import config
    from playhead_replayer.faults import FaultsFile

    return config.load(path, FaultsFile).faults
