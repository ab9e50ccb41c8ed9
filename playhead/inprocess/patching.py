"""Patches functions for a block, and exempts Playhead's own threads from the patches."""

import datetime
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from playhead_core.errors import PlayheadError

_thread = threading.local()


@contextmanager
def wrapping(owner: object, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Send a function's calls to `wrapper(original, *arguments)` for the length of a block."""
    original, is_own, is_on = getattr(owner, name), name in vars(owner), True

    def replacement(*arguments: Any, **options: Any) -> Any:
        if is_on:
            return wrapper(original, *arguments, **options)
        return original(*arguments, **options)

    setattr(owner, name, replacement)
    try:
        yield
    finally:
        is_on = False
        # A patch that the user has laid over this one may outlast it, as a fixture's does.
        if vars(owner).get(name) is replacement:
            if is_own:
                setattr(owner, name, original)
            else:
                delattr(owner, name)


def is_playheads_own() -> bool:
    return getattr(_thread, "is_own", False)


def claim_thread() -> None:
    """Mark this thread as Playhead's, so that its connections are not taken for the agent's."""
    _thread.is_own = True


@contextmanager
def as_playheads_own() -> Iterator[None]:
    claim_thread()
    try:
        yield
    finally:
        _thread.is_own = False


def refuse_if_frozen() -> None:
    """Raise if freezegun has stopped time.

    Call it before the engine is imported, which would keep freezegun's classes for good.
    """
    if datetime.datetime.__module__.startswith("freezegun"):
        raise PlayheadError(
            "a cassette cannot be opened while freezegun has stopped time. Freeze it inside the "
            "block, or in a marked test or its function-scoped fixtures"
        )


@contextmanager
def own_clocks_running() -> Iterator[None]:
    """Keep freezegun from stopping the clocks on Playhead's own threads.

    Otherwise calls would last for decades, timers would not fire, and certificates would be stale.
    """
    now = datetime.datetime.now

    def is_real(original: Callable[[], bool]) -> bool:
        return is_playheads_own() or original()

    def current(original: Callable[[], datetime.datetime]) -> datetime.datetime:
        return now(datetime.UTC).replace(tzinfo=None) if is_playheads_own() else original()

    with ExitStack() as patches:
        for name, wrapper in (("_should_use_real_time", is_real), ("get_current_time", current)):
            if hasattr(api := sys.modules.get("freezegun.api"), name):
                patches.enter_context(wrapping(api, name, wrapper))
        yield
