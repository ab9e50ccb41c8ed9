"""The cassette: one run's exchanges in one file. docs/cassettes.md describes the format."""

from playhead_core.cassette.growing import GrowingCassette
from playhead_core.cassette.reading import Cassette, failed_path, load, partial_path
from playhead_core.cassette.writing import save

__all__ = ["Cassette", "GrowingCassette", "failed_path", "load", "partial_path", "save"]
