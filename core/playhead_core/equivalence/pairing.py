"""A recorded value and the live one that stands for it."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from playhead_core.jsonvalue import JsonPath
from playhead_core.secrets.rules import is_distinctive


class Kind(StrEnum):
    CREDENTIAL = "credential"
    PORT = "loopback port"
    FOLDER = "folder"
    TEMP_NAME = "temp folder"
    CLOCK = "clock reading"
    ID = "id"
    VOLATILE = "volatile value"
    # At the places that an agent's profile names.
    AGENTS_ID = "agent's id"
    AGENTS_FACT = "machine fact or timing"


_ONE_TO_ONE = frozenset({Kind.CREDENTIAL, Kind.PORT, Kind.TEMP_NAME, Kind.ID, Kind.AGENTS_ID})
# Once paired in their place, these may stand anywhere.
RANDOM_NAMES = (Kind.TEMP_NAME, Kind.AGENTS_ID)


class Pair(NamedTuple):
    kind: Kind
    old: str
    new: str
    # Where the two were met.
    path: JsonPath = ()


class Gap(NamedTuple):
    """The place where two texts part."""

    old: str
    new: str
    # In `old`: the first character that differs, and the first that no rule has explained.
    at: int
    floor: int
    # Add this to a position in `old`, from `floor` to `at`, to get the same place in `new`.
    shift: int
    path: JsonPath


class Bridge(NamedTuple):
    """One way over a gap: `pair.old` stands at `start`, and `pair.new` at the same place."""

    start: int
    pair: Pair


class Pairs:
    """The pairs that a run has settled on."""

    def __init__(self) -> None:
        self._new_of: dict[tuple[Kind, str], Pair] = {}
        self._old_of: dict[tuple[Kind, str], str] = {}
        self._by_kind: dict[Kind, list[Pair]] = {kind: [] for kind in Kind}

    def of_kind(self, kind: Kind) -> list[Pair]:
        return self._by_kind[kind]

    def new_for(self, kind: Kind, old: str) -> str | None:
        return pair.new if (pair := self._new_of.get((kind, old))) else None

    def holds(self, pair: Pair) -> bool:
        return self.new_for(pair.kind, pair.old) == pair.new

    def allows(self, pair: Pair, pending: Iterable[Pair] = ()) -> bool:
        """False if the pair would make two values of one, or one of two."""
        kind, old, new, _ = pair
        if kind is Kind.CREDENTIAL and not is_distinctive(new):
            # The same dummy is often given for every key.
            pending = [it for it in pending if it.old == old]
            return self.new_for(kind, old) in (None, new) and all(it.new == new for it in pending)
        return kind not in _ONE_TO_ONE or (
            self.new_for(kind, old) in (None, new)
            and self._old_of.get((kind, new), old) == old
            and all((it.old == old) == (it.new == new) for it in pending if it.kind is kind)
        )

    def add(self, pair: Pair) -> None:
        if self._new_of.setdefault((pair.kind, pair.old), pair) is pair:
            self._by_kind[pair.kind].append(pair)
        self._old_of.setdefault((pair.kind, pair.new), pair.old)
