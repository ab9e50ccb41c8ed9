"""Adds the client's part of the `playhead` package to a wheel or an sdist of `playhead-client`."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PARTS = ("__init__.py", "__main__.py", "py.typed", "client", "pytest_plugin")


class SourcesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An sdist holds the sources. In the repository they are beside this folder.
        root = Path(self.root)
        top = root if (root / "PKG-INFO").exists() else root.parent
        for part in (f"playhead/{name}" for name in PARTS):
            build_data["force_include"][str(top / part)] = part
