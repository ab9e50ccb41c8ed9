"""What the runs of a suite add up to, and its reports. Each run is a cassette with a `Trial`."""

from playhead_analysis.results.outcome import TrialOutcome, merged
from playhead_analysis.results.report import junit, render, write_all
from playhead_analysis.results.tally import Results

__all__ = ["Results", "TrialOutcome", "junit", "merged", "render", "write_all"]
