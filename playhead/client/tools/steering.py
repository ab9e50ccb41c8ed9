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
            _snapshot(_attributes(each) if _is_agents_own(each) else each) for each in self._state
        ]


def _is_agents_own(value: Any) -> bool:
    """Tell whether the agent defines an object's class, and keeps its data in attributes."""
    name = type(value).__module__
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    is_library = name.partition(".")[0] in sys.stdlib_module_names or "-packages/" in path
    return not (is_library or isinstance(value, dict | list | set))


def _attributes(value: Any) -> dict[str, Any]:
    """Return the public ones. A lazy one is not read, and filling its cache is no write."""
    if not getattr(value, "__dict__", None):
        return values.fields_of(value)
    found = {name: item for name, item in list(vars(value).items()) if name[:1] != "_"}
    kind: Any = type(value)
    for name in _cached_properties(kind):
        found.pop(name, None)
    return found


@functools.lru_cache(256)
def _cached_properties(kind: Any) -> list[str]:
    members = [pair for each in kind.__mro__ for pair in vars(each).items()]
    return [name for name, member in members if isinstance(member, functools.cached_property)]


class _Identity:
    """Equals another of the same object, and keeps its address from being reused."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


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
    elif values.is_data_class(type(value)) and (fields := _attributes(value)):
        items = list(fields.values())
    else:
        return _Identity(value)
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
