"""YAML files that people write. Each loads into a model, or gets one line: file, line and cause.

This loads pydantic and PyYAML, so import it only where such a file is read.
"""

from playhead_core.written.loading import load
from playhead_core.written.models import Text, Texts, Written, json_schema

__all__ = ["Text", "Texts", "Written", "json_schema", "load"]
