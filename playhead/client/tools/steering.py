"""Finds out whether a running tool writes its framework's state, so that a replay must run it."""

import functools
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

from . import inner_calls, values

_MOST_DEEP = 8
# In a larger container, only the coming and going of items is seen.
_MOST_ITEMS = 200
_SCALARS = (str, bytes, int, float, type(None))


class Watch:
    """Compares the objects that a framework gave to a tool with how they were at the start."""

    def __init__(self, state: tuple[Any, ...]) -> None:
        self._state = state
        self._before = self._snapshot()

    def reason(self) -> str | None:
        return None if self._snapshot() == self._before else "the run's state changed as it ran"

    def _snapshot(self) -> list[Any]:
        return [
            _snapshot(values.fields_of(each) if _is_agents_own(each) else each)
            for each in self._state
        ]


def _is_agents_own(value: Any) -> bool:
    """Tell whether the agent defines an object's class, and keeps its data in attributes."""
    name = type(value).__module__
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    is_library = name.partition(".")[0] in sys.stdlib_module_names or "-packages/" in path
    return not (is_library or isinstance(value, dict | list | set))


def _snapshot(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Copy data. A client or connection is only identified: using one is no write to state."""
    if isinstance(value, _SCALARS):
        return value
    if id(value) in within or len(within) > _MOST_DEEP:
        return id(value)
    if isinstance(value, dict):
        items = [*value, *value.values()]
    elif isinstance(value, list | tuple | set | deque):
        items = list(value)
    elif values.is_data_class(type(value)) and (fields := values.fields_of(value)):
        items = list(fields.values())
    else:
        return id(value)
    if len(items) > _MOST_ITEMS:
        return list(map(id, items))
    return [_snapshot(item, (*within, id(value))) for item in items]


def steers_if_called(
    owner: Any, name: str, reason: str, when: Callable[..., object] = lambda *_, **__: True
) -> None:
    """Patch a framework's method, if it has it, so that a tool which calls it is left to run."""
    if (method := getattr(owner, name, None)) is None:
        return

    @functools.wraps(method)
    def noting(*args: Any, **kwargs: Any) -> Any:
        if (call := inner_calls.current()) and when(*args, **kwargs):
            call.steer(reason)
        return method(*args, **kwargs)

    setattr(owner, name, noting)
