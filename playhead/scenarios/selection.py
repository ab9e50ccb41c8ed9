"""Which of a project's cases a run is asked for."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from playhead.scenarios.case import Case
from playhead_core.errors import PlayheadError
from playhead_core.words import did_you_mean


class Shard(NamedTuple):
    number: int = 1
    of: int = 1

    @classmethod
    def parse(cls, given: str) -> "Shard":
        found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", given.strip())
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise PlayheadError(f"--shard takes i/n with i from 1 to n, such as 2/4, not {given!r}")
        return cls(int(found[1]), int(found[2]))

    def share(self, cases: Sequence[Case]) -> list[Case]:
        return list(cases[self.number - 1 :: self.of])


def select(
    cases: Sequence[Case], filters: Sequence[str], agents: Sequence[str], models: Sequence[str]
) -> list[Case]:
    """A word that selects nothing is an error, so that a slip cannot pass for a green run."""
    for word in filters:
        if not any(_fits(case.task.name, word) for case in cases):
            hint = did_you_mean(word, {case.task.name for case in cases})
            raise PlayheadError(f"--filter {word} fits no scenario{hint}")
    chosen = [
        case
        for case in cases
        if not filters or any(_fits(case.task.name, word) for word in filters)
    ]
    _check_known("agent", agents, {case.agent.name for case in chosen})
    chosen = [case for case in chosen if not agents or case.agent.name in agents]
    _check_known("model", models, {case.model for case in chosen if case.model})
    return [case for case in chosen if not models or case.model in models]


def _fits(name: str, word: str) -> bool:
    return word in name or fnmatchcase(name, word)


def _check_known(noun: str, asked: Sequence[str], known: set[str]) -> None:
    if unknown := [name for name in asked if name not in known]:
        there_are = f"; they have {', '.join(sorted(known)) or 'none'}"
        hint = did_you_mean(unknown[0], known) or there_are
        raise PlayheadError(f"none of these scenarios has the {noun} {unknown[0]!r}{hint}")
