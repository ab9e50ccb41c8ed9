"""A reviewed list of verdicts, and the gate that lets only its failures through."""

from playhead_analysis.results.baseline.comparison import (
    BaselineGate,
    accept,
    create_baseline,
    gate,
)
from playhead_analysis.results.baseline.file import BaselineFile
from playhead_analysis.results.baseline.report import render

__all__ = ["BaselineFile", "BaselineGate", "accept", "create_baseline", "gate", "render"]
