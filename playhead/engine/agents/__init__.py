"""Puts a coding agent's profile to work in a run. The profiles are in `playhead_core.profiles`."""
