"""Lets `playhead doctor` see a test that replays the cassette by an engine of its own.

The doctor names a folder in a variable. A link there says which cassette it examines. The test's
engine plays on past noise in that cassette, records nothing, and leaves its run in the folder.
"""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from playhead.engine.hosting import run_agent
from playhead.engine.result import RunResult
from playhead.engine.session import Session
from playhead_core.cassette import Cassette, load, save

if TYPE_CHECKING:
    from playhead_replayer.matching.matcher import Matcher

VARIABLE = "_PLAYHEAD_DOCTOR"

_EXAMINED, _SUBSTITUTE, _RUN = "examined", "substitute.cassette", "run.cassette"


def run(
    session: Session, path: Path, in_its_place: Cassette | None = None
) -> tuple[RunResult, Cassette | None]:
    """Run the doctor's command, and return also the run of any test that replayed `path`."""
    with TemporaryDirectory() as folder:
        Path(folder, _EXAMINED).symlink_to(path.absolute())
        if in_its_place:
            save(in_its_place, Path(folder, _SUBSTITUTE))
        session.launch.variables[VARIABLE] = folder
        result, of_test = run_agent(session), Path(folder, _RUN)
        return result, load(of_test) if of_test.exists() else None


def is_examined(path: Path) -> bool:
    folder = os.environ.get(VARIABLE)
    return bool(folder) and Path(folder or "", _EXAMINED).resolve() == path.resolve()


def matcher() -> "type[Matcher]":
    from playhead_replayer.misses.diagnosis import Diagnosis

    return Diagnosis


def replayed_in_place_of(path: Path) -> Cassette | None:
    """Return the first replay, if the doctor is running the command for the second time."""
    substitute = Path(os.environ.get(VARIABLE, ""), _SUBSTITUTE)
    return load(substitute) if is_examined(path) and substitute.exists() else None


def hand_over(path: Path, run_cassette: Path) -> None:
    if is_examined(path):
        shutil.copyfile(run_cassette, Path(os.environ[VARIABLE], _RUN))
