"""Keeps credentials off the disk. The agent always gets the true bytes."""

from playhead_core.secrets.known import BLANK, PLACEHOLDER, Secrets
from playhead_core.secrets.streams import ReplyScrubber

__all__ = ["BLANK", "PLACEHOLDER", "ReplyScrubber", "Secrets"]
