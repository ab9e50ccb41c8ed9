"""The cassette: one run's exchanges in one file. docs/cassettes.md describes the format."""

from playhead_core.cassette.reading import Cassette, failed_path, load, partial_path
from playhead_core.cassette.writer import CassetteWriter, save

__all__ = ["Cassette", "CassetteWriter", "failed_path", "load", "partial_path", "save"]
