"""Runs stateful MCP servers, each described by a `mock.yaml`.

`loading` builds a `MockServer` from the file, whose keys are in `file`. The `server` checks each
call against its tool's schema (`tools`). Then a Python function (`handlers`) or the first rule that
applies (`rules`) gives the result and the next state. Text in a rule is a Jinja template
(`templates`), which runs in the `sandbox`.
"""

from playhead_replayer.mocks.file import MockFile
from playhead_replayer.mocks.loading import load
from playhead_replayer.mocks.server import MockServer

__all__ = ["MockFile", "MockServer", "load"]
