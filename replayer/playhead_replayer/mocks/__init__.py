"""Stateful MCP servers, each described by a `mock.yaml`."""

from playhead_replayer.mocks.file import MockFile
from playhead_replayer.mocks.loading import load
from playhead_replayer.mocks.server import MockServer

__all__ = ["MockFile", "MockServer", "load"]
