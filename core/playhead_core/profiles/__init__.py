"""What Playhead knows of coding agents: one TOML file each, named after the agent's command.

A cassette holds a profile's name and not its rules, so a better profile helps old cassettes.
"""

from functools import cache
from pathlib import Path

import msgspec

from playhead_core.profiles.schema import Profile

__all__ = ["Profile", "names", "profile"]

_FOLDER = Path(__file__).parent


@cache
def names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in _FOLDER.glob("*.toml")))


@cache
def profile(name: str | None) -> Profile:
    """One with no rules for None, and for a name that only a newer Playhead knows."""
    if name is None or name not in names():
        return Profile()
    return msgspec.toml.decode((_FOLDER / f"{name}.toml").read_bytes(), type=Profile)
