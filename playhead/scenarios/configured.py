"""What the project's `playhead.toml` and `.mcp.json` mean for its scenarios."""

import os
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from playhead.engine.overrides import Overrides
from playhead.project import settings
from playhead.project.root import upward
from playhead.project.settings import Settings
from playhead.scenarios.case import Case
from playhead_recorder.mcp.config import read_mcp_config
from playhead_recorder.stdio.path_shims import can_shim


def configured(
    cases: Sequence[Case], root: Path, *, only_to_list: bool = False
) -> tuple[list[Case], Settings]:
    """Its mocks, script and faults lie under a scenario's own: left out, calls would go live.

    `only_to_list` leaves the mocks out, since to load one runs its handler.
    """
    with chdir(root):
        chosen = settings.load()
        loaded = replace(chosen, mock=[]) if only_to_list else chosen
        doubles = Overrides.from_settings(loaded)
        paths = [Path(each).absolute() for each in loaded.mock]
    mocks = {mock.name: path for mock, path in zip(doubles.mocks, paths, strict=True)}

    def with_doubles(case: Case) -> Case:
        own = case.task
        script, faults = own.script or doubles.script, own.faults or list(doubles.faults)
        return replace(
            case, task=replace(own, mocks=mocks | own.mocks, script=script, faults=faults)
        )

    return list(map(with_doubles, cases)), chosen


def mcp_config_of(root: Path, chosen: Settings) -> Path:
    """The nearest, since a suite is often a folder in its agent's repository."""
    if chosen.mcp_config:
        return root / chosen.mcp_config
    usual = [folder / ".mcp.json" for folder in upward(root)]
    return next(filter(os.path.isfile, usual), usual[0])


def declared_servers(root: Path) -> set[str]:
    """Those that a trial intercepts. The folder need not be there yet."""
    with chdir(next(filter(os.path.isdir, upward(root)))):
        chosen = settings.load()
    config = read_mcp_config(mcp_config_of(root, chosen), os.environ)
    return {
        *config.commands,
        *config.urls,
        *(each.partition("=")[0].strip() for each in chosen.stdio),
    }


def beyond_reach(root: Path, chosen: Settings) -> list[str]:
    """The declared stdio servers that no run can intercept."""
    declared = read_mcp_config(mcp_config_of(root, chosen), os.environ).commands
    return [name for name, words in declared.items() if not (can_shim(words) or "wrap" in words)]
