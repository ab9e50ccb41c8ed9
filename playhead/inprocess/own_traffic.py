"""Tells Playhead's own connections from the agent's, by the thread that makes them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_thread = threading.local()


def is_playheads_own() -> bool:
    return getattr(_thread, "is_own", False)


def claim_thread() -> None:
    _thread.is_own = True


@contextmanager
def as_playheads_own() -> Iterator[None]:
    claim_thread()
    try:
        yield
    finally:
        _thread.is_own = False
