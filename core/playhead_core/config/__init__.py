"""Loads the YAML files that users write, such as mocks, faults and scenarios.

`document` parses a file and validates it against a pydantic model built on `models`, or raises one
error that names the file, the line and the cause.
`plain_yaml` is the safe parser underneath, which also reads other recorders' files.

This loads pydantic and PyYAML, so import it only where such a file is read.
"""

from playhead_core.config.document import error_at, load, yaml_file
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
