"""YAML files that people write. Each loads into a model, or gets one line: file, line and cause.

This loads pydantic and PyYAML, so import it only where such a file is read.
"""

from playhead_core.config.loading import error_at, load, yaml_file
from playhead_core.config.models import ConfigModel, OrText, Text, Texts, as_list, json_schema

__all__ = [
    "ConfigModel",
    "OrText",
    "Text",
    "Texts",
    "as_list",
    "error_at",
    "json_schema",
    "load",
    "yaml_file",
]
