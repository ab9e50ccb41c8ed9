"""Keeps credentials off the disk. The agent always gets the true bytes."""

from playhead_core.secrets.known import BLANK, DUMMY_KEY, PLACEHOLDER, Secrets, blank_url
from playhead_core.secrets.streams import ReplyScrubber

__all__ = ["BLANK", "DUMMY_KEY", "PLACEHOLDER", "ReplyScrubber", "Secrets", "blank_url"]
