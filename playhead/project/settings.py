"""Settings: from flags, then `playhead.toml`, then `[tool.playhead]` in `pyproject.toml`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from playhead_analysis.calls.price_overrides import Price
from playhead_core.run_info import Via


@dataclass(frozen=True)
class Settings:
    """In a file, each has its flag's name: `allow-unplayed`, `pass`."""

    via: Via | None = None
    agent: str | None = None
    mcp: list[str] = field(default_factory=list)
    stdio: list[str] = field(default_factory=list)
    mcp_config: str | None = None
    mock: list[str] = field(default_factory=list)
    script: str | None = None
    faults: str | None = None
    capture: list[str] = field(default_factory=list)
    pass_: list[str] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    match_header: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    volatile: list[str] = field(default_factory=list)
    volatile_result: list[str] = field(default_factory=list)
    noise: dict[str, dict[str, Any]] = field(default_factory=dict)
    secret: list[str] = field(default_factory=list)
    tag: dict[str, str] = field(default_factory=dict)
    exact: bool = False
    in_turn: bool = False
    allow_drift: bool = False
    allow_unplayed: bool = False
    isolate: bool = False
    pace: float = 0
    fail_on: list[str] = field(default_factory=list)
    max_increase: list[str] = field(default_factory=list)
    prices: dict[str, Price] = field(default_factory=dict)


SETTING_NAMES = frozenset(each.name for each in fields(Settings))


def load(flags: Mapping[str, Any] | None = None) -> Settings:
    """A flag that is None was not given. Lists and tags add to the files' and the rest replace."""
    from playhead.project.settings_files import read_settings

    settings = Settings()
    given = {name: value for name, value in (flags or {}).items() if name in SETTING_NAMES}
    for layer in (*read_settings(), given):
        changes = {
            name: _combined(getattr(settings, name), value)
            for name, value in layer.items()
            if value is not None
        }
        settings = replace(settings, **changes)
    return settings


def _combined(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, list):
        return list(dict.fromkeys([*earlier, *later]))
    return earlier | later if isinstance(earlier, dict) else later
