"""YAML files that people write. Each loads into a model, or gets one line: file, line and cause.

This loads pydantic and PyYAML, so import it only where such a file is read.
"""

from playhead_core.config.loading import load, mistake, yaml_file
from playhead_core.config.models import ConfigModel, OrText, Text, Texts, as_list, json_schema

__all__ = [
    "ConfigModel",
    "OrText",
    "Text",
    "Texts",
    "as_list",
    "json_schema",
    "load",
    "mistake",
    "yaml_file",
]
