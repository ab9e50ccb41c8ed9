"""Where two JSON values differ."""

from collections.abc import Callable, Iterator

from playhead_analysis.diff.changes import Change, Kind
from playhead_analysis.run import Run
from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json, JsonPath

# Whether a string, number, boolean or null of the baseline means the same as the candidate's.
type Same = Callable[[Json, Json], bool]

_ABSENT = object()


def sameness(baseline: Run, candidate: Run) -> Same:
    """Every verdict that a value changed comes from the function returned here."""
    return _equal


def differences(kind: Kind, root: str, before: Json, after: Json, same: Same) -> Iterator[Change]:
    """In the order of the document. The order of an object's keys is no change."""
    pending: list[tuple[JsonPath, Json, Json]] = [((root,) if root else (), before, after)]
    while pending:
        path, old, new = pending.pop()
        if isinstance(old, dict) and isinstance(new, dict):
            pending += _children(path, old, new)
        elif isinstance(old, list) and isinstance(new, list):
            pending += _children(path, dict(enumerate(old)), dict(enumerate(new)))
        elif old is _ABSENT:
            yield Change(kind, "added", jsonvalue.format_path(path), after=new)
        elif new is _ABSENT:
            yield Change(kind, "removed", jsonvalue.format_path(path), before=old)
        elif isinstance(old, dict | list) or isinstance(new, dict | list) or not same(old, new):
            yield Change(kind, "changed", jsonvalue.format_path(path), old, new)


def structured(text: str | None) -> Json:
    """Text that holds JSON, parsed so that its changes have paths."""
    parsed = jsonvalue.parse_container(text or "")
    jsonvalue.check_depth(parsed)
    return text if parsed is None else parsed


def _children[Key: (str, int)](
    path: JsonPath, old: dict[Key, Json], new: dict[Key, Json]
) -> list[tuple[JsonPath, Json, Json]]:
    keys = reversed(old | new)
    return [((*path, key), old.get(key, _ABSENT), new.get(key, _ABSENT)) for key in keys]


def _equal(before: Json, after: Json) -> bool:
    # 1 is 1.0, but not true.
    return bool(before == after) and isinstance(before, bool) == isinstance(after, bool)
