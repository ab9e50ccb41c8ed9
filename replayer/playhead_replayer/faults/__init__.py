"""Makes chosen calls of a tool or of the model fail, to test how an agent copes.

A fault (`fault`) names a kind of failure and the calls that it targets. The `injector` wraps any
source and counts those calls. When a fault is due, `tool_faults` or `model_faults` gives the reply.
A fault has fired once it has changed what the agent gets.
"""

from playhead_replayer.faults.fault import Fault, Faults, FaultsFile

__all__ = ["Fault", "Faults", "FaultsFile"]
