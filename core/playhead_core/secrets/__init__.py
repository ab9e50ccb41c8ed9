"""Keeps credentials off the disk. The agent always gets the true bytes."""

from playhead_core.secrets.known import DUMMY_KEY, PLACEHOLDER, Secrets
from playhead_core.secrets.streams import ReplyScrubber
from playhead_core.secrets.urls import BLANK, blank_url

__all__ = ["BLANK", "DUMMY_KEY", "PLACEHOLDER", "ReplyScrubber", "Secrets", "blank_url"]
