"""Compares a suite's results with a *baseline*: a reviewed file of accepted verdicts.

The *gate* passes the failures that the baseline lists, and blocks any others.
"""

from playhead_analysis.results.baseline.comparison import (
    BaselineGate,
    accept,
    create_baseline,
    gate,
)
from playhead_analysis.results.baseline.file import BaselineFile
from playhead_analysis.results.baseline.report import render

__all__ = ["BaselineFile", "BaselineGate", "accept", "create_baseline", "gate", "render"]
