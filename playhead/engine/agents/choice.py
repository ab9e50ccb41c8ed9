"""Which profile applies to a command."""

import re
from collections.abc import Sequence
from os.path import basename

from playhead_core import profiles
from playhead_core.errors import PlayheadError

NO_PROFILE = "none"

_PACKAGE_RUNNERS = frozenset({"npx", "bunx", "pnpx", "uvx"})
_VERSION = re.compile(r"(?<=.)(?:@|==).*")


def choose(asked: str | None, command: Sequence[str], recorded: str | None) -> str | None:
    """By `--agent`, or else the command, or else the cassette that is being replayed."""
    if asked == NO_PROFILE:
        return None
    if asked and asked not in profiles.names():
        known = ", ".join(profiles.names())
        raise PlayheadError(f"there is no profile {asked!r}: --agent takes {known} or {NO_PROFILE}")
    named = (name for name in profiles.names() if position_in(command, name) is not None)
    return asked or next(named, recorded)


def position_in(command: Sequence[str], name: str) -> int | None:
    """Of the word that starts this agent. None if something else does, such as a script."""
    program = basename(command[0]) if command else None
    known_as = {name, profiles.profile(name).package or name}
    if program in known_as:
        return 0
    if program in _PACKAGE_RUNNERS:
        at = next((at for at, word in enumerate(command) if at and word[:1] != "-"), 0)
        if _VERSION.sub("", command[at]) in known_as:
            return at
    return None
