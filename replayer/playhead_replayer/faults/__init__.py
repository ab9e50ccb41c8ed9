"""Faults: failures made to order, at chosen calls of a tool or of the model."""

from playhead_replayer.faults.fault import Fault, Faults, FaultsFile

__all__ = ["Fault", "Faults", "FaultsFile"]
