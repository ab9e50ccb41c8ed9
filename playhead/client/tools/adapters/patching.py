"""Puts a hook between a framework's method and the tool's function that it calls."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ..announcements import run_url
from ..calls import Call

FRAMEWORKS_OWN = "it is part of the framework"
_INJECTED = "_playhead_injected"


def swap_during(
    owner: type, name: str, needs: str, swaps: Callable[..., dict[str, Any] | None]
) -> None:
    """Have a method see other attributes on `self`: those that `swaps` gives for its arguments.

    The object itself is not changed, since it may be in several calls at once, and be copied or
    serialised. Raises unless the method reads the attribute `needs`, and so cannot pass the hook.
    """
    method = getattr(owner, name)
    require(method, needs)

    def subject(self: Any, args: Any, kwargs: Any) -> Any:
        attributes = run_url() and swaps(self, *args, **kwargs)
        return _Swapped(self, attributes) if attributes else self

    def patched(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return method(subject(self, args, kwargs), *args, **kwargs)

    async def patched_async(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await method(subject(self, args, kwargs), *args, **kwargs)

    is_async = inspect.iscoroutinefunction(method)
    setattr(owner, name, functools.wraps(method)(patched_async if is_async else patched))


def require(function: Any, attribute: str) -> None:
    if attribute not in inspect.unwrap(function).__code__.co_names:
        raise TypeError(f"{function.__qualname__} does not use {attribute}")


class _Swapped:
    """Acts as another object, but for some attributes."""

    def __init__(self, target: Any, attributes: dict[str, Any]) -> None:
        object.__setattr__(self, "parts", (target, attributes))

    def __getattribute__(self, name: str) -> Any:
        target, attributes = object.__getattribute__(self, "parts")
        return attributes[name] if name in attributes else getattr(target, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(object.__getattribute__(self, "parts")[0], name, value)


def hooked(function: Any, call_for: Callable[..., Call], *, is_async: bool = False) -> Any:
    """Return a function like another, which makes the `Call` that its arguments give."""

    def through_run(*args: Any, **kwargs: Any) -> Any:
        return call_for(*args, **kwargs).run(lambda: function(*args, **kwargs))

    async def through_run_async(*args: Any, **kwargs: Any) -> Any:
        return await call_for(*args, **kwargs).arun(lambda: function(*args, **kwargs))

    return functools.wraps(function)(through_run_async if is_async else through_run)


def named(names: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return a call's arguments by name, given the names of the tool's parameters."""
    keys = [*names, *map(str, range(len(names), len(args)))]
    return dict(zip(keys, args, strict=False)) | kwargs


def comes_from(thing: Any, *packages: str) -> bool:
    """Tell whether a function or class is defined in one of these packages or modules."""
    module = getattr(getattr(thing, "func", thing), "__module__", None)
    return f"{module}.".startswith(tuple(f"{package}." for package in packages))


def is_a(value: Any, *classes: str) -> bool:
    """Tell by name, for classes that only some versions have, or that are not imported yet."""
    return any(kind.__name__ in classes for kind in type(value).__mro__)


def as_injected(error: Exception) -> Exception:
    setattr(error, _INJECTED, True)
    return error


def is_injected(error: Exception) -> bool:
    return hasattr(error, _INJECTED)
