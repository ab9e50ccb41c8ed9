"""What checks are given where more is known of a run than its cassette."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from playhead.checks.judge_scores import Judge
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.risk import ToolFacts
from playhead_analysis.run import AnalysedRun


class WorkspaceFiles(NamedTuple):
    """The folder in which the agent ran."""

    folder: Path
    # All that it held at the start, relative to it. None if nobody looked.
    before: frozenset[Path] | None = None


class WorkspaceContext(CheckContext):
    def __init__(
        self,
        run: AnalysedRun,
        declared: Mapping[str, ToolFacts],
        folder: Path = Path(),
        stdout: str = "",
        *,
        files: WorkspaceFiles | None = None,
        judge: Judge | None = None,
        recording: AnalysedRun | None = None,
    ) -> None:
        """`recording` is the run whose conversation with the model this one has repeated."""
        super().__init__(run, declared, folder, stdout)
        self.files = files
        self.judge = judge
        self.recording = recording
