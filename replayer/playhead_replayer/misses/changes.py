"""Describes how requests changed as data, and groups the changes of many runs by their field."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from playhead_core.equivalence import Difference
from playhead_core.secrets import Secrets
from playhead_core.words import printable, shorten
from playhead_replayer.misses.excerpts import excerpts, place


class Change(NamedTuple):
    """One way in which a run differs from its cassette. Its texts are short and scrubbed."""

    # A place as `--ignore` takes it, with `[*]` for each index, or else one of the phrases below.
    where: str
    before: str | None = None
    after: str | None = None


NOT_RECORDED = Change("a call that was never recorded")
ASKED_AGAIN = Change("a call that is made more often than it was recorded")
UNPLAYED = Change("a recorded call that is no longer made")


class ChangeGroup(NamedTuple):
    """The runs in which one field changed, with the commonest of its changes."""

    where: str
    before: str | None
    after: str | None
    # Whether the field changed in just that way each time.
    is_uniform: bool
    runs: list[str]


def changes_in(differences: Iterable[Difference], secrets: Secrets) -> list[Change]:
    return [
        Change(_field(each, secrets), *map(printable, excerpts(each, secrets)))
        for each in differences
    ]


def group_by_field(by_run: Mapping[str, Iterable[Change]]) -> list[ChangeGroup]:
    """Group the changes of runs, which may have any names. The largest group comes first."""
    runs: dict[str, dict[str, None]] = defaultdict(dict)
    changes: dict[str, Counter[Change]] = defaultdict(Counter)
    # Sorted, so that the order in which parallel runs end does not choose the example.
    for run in sorted(by_run):
        for change in dict.fromkeys(by_run[run]):
            runs[change.where][run] = None
            changes[change.where][change] += 1
    groups = [
        ChangeGroup(*seen.most_common(1)[0][0], len(seen) == 1, list(runs[where]))
        for where, seen in changes.items()
    ]
    return sorted(groups, key=lambda group: (-len(group.runs), group.where))


def _field(difference: Difference, secrets: Secrets) -> str:
    general = re.sub(r"\[\d+\]", "[*]", place(difference))
    return shorten(printable(secrets.scrub_text(general)), 100)
