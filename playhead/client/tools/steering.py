"""Finds out whether a running tool writes its framework's state, so that a replay must run it."""

import functools
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any, NamedTuple

from . import inner_calls, values

_MOST_DEEP = 8
# In a larger container, only the coming and going of items is seen.
_MOST_ITEMS = 200
_SCALARS = (str, bytes, int, float, type(None))


class _Place(NamedTuple):
    """Says where in a tool's state a value is."""

    path: tuple[Any, ...]
    # The last attribute on that path, or with none its first key.
    name: str = ""
    # Whether it is in an ordinary object inside the state, which may be data or a client.
    is_doubtful: bool = False


class Watch:
    """Compares the objects that a framework gave to a tool with how they were at the start.

    Leaving a tool to run repeats its side effects. So a change that may be a client's bookkeeping
    or a parallel tool's does not steer, and is only reported as one that a replay `loses`.
    """

    def __init__(self, state: tuple[Any, ...], function: Any) -> None:
        self.steers: str | None = None
        self.loses: str | None = None
        self._state = [each for each in state if not isinstance(each, _SCALARS)]
        self._function = function
        # The functions of the tools that ran on the same state meanwhile.
        self._others: list[Any] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        _watches.append(self)
        for other in list(_watches) if self._state else ():
            if other is not self and {*map(id, self._state)} & {*map(id, other._state)}:
                self._others.append(other._function)
                other._others.append(self._function)
        try:
            before = self._snapshot()
            yield
            after = self._snapshot()
        finally:
            _watches.remove(self)
        for place in before | after:
            if before.get(place, _Place) != after.get(place, _Place):
                self._judge(place)

    def _judge(self, place: _Place) -> None:
        # Of parallel tools, the writer is taken to be one whose code names what changed.
        is_own = not self._others or place.name in _names_in(self._function)
        if is_own and not place.is_doubtful:
            self.steers = "the run's state changed as it ran"
        elif is_own or not any(place.name in _names_in(each) for each in self._others):
            self.loses = f"the run's state ({place.name})" if place.name else "the run's state"

    def _snapshot(self) -> dict[_Place, Any]:
        found: dict[_Place, Any] = {}
        for number, each in enumerate(self._state):
            _copy(each, _Place((number,)), (), found)
        return found


_watches: list[Watch] = []


def _names_in(function: Any) -> set[str]:
    """Return the attributes, globals and strings that a function's own code spells out."""
    function = inspect.unwrap(getattr(function, "func", function))
    found, codes = set(), [getattr(function, "__code__", None)]
    for code in filter(None, codes):
        found |= {*code.co_names, *(each for each in code.co_consts if isinstance(each, str))}
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    return found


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


def _copy(value: Any, place: _Place, within: tuple[int, ...], found: dict[_Place, Any]) -> None:
    """Note each value in some data by its place. A library's client is only identified."""
    if isinstance(value, _SCALARS):
        # NaN differs from itself.
        found[place] = repr(value) if isinstance(value, float) else value
        return
    path, name, is_doubtful = place
    is_data = values.is_data_class(type(value))
    parts: list[tuple[Any, str, Any]]
    if id(value) in within or len(within) > _MOST_DEEP:
        found[place] = id(value)
        return
    if isinstance(value, dict):
        parts = [(key, name or str(key), item) for key, item in list(value.items())]
    elif isinstance(value, list | tuple | set | deque):
        parts = [(at, name, item) for at, item in enumerate(list(value))]
    elif (is_data or _is_agents_own(value)) and (fields := _attributes(value)):
        is_doubtful |= bool(within) and not is_data
        parts = [(key, key, item) for key, item in fields.items()]
    else:
        found[place] = _Identity(value)
        return
    if is_doubtful and not place.is_doubtful:
        found[place] = _Identity(value)
    if len(parts) > _MOST_ITEMS:
        found[_Place((*path, None), name, is_doubtful)] = [(it[0], id(it[2])) for it in parts]
        return
    if not parts and within:
        found[place] = type(value)
    for key, its_name, item in parts:
        _copy(item, _Place((*path, key), its_name, is_doubtful), (*within, id(value)), found)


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
