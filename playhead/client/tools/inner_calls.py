"""Tracks which tool's call the running code is inside, also in the threads that a tool starts."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from .imports import when_imported


@dataclass(eq=False)
class OpenCall:
    number: int
    hook: str
    tool: str
    outer: "OpenCall | None" = None
    # Why a replay must run it, from what it has done so far.
    steers: str | None = None

    def steer(self, reason: str) -> None:
        self.steers = reason
        if self.outer:
            self.outer.steer(reason)


_current: ContextVar[OpenCall | None] = ContextVar("playhead_tool_call", default=None)
# Each running call, with the thread that it began in.
_open: dict[OpenCall, threading.Thread] = {}
_unpatched_lock = threading.Lock()


def current() -> OpenCall | None:
    """Return the call that this code runs in. A task may outlive the call that started it."""
    call = _current.get()
    return call if call in _open else None


@contextmanager
def inside(call: OpenCall) -> Iterator[None]:
    with _unpatched_lock:
        while _unpatched:
            when_imported(*_unpatched.popitem())
    _open[call] = threading.current_thread()
    token = _current.set(call)
    try:
        yield
    finally:
        del _open[call]
        _current.reset(token)


def mark() -> str | None:
    """Return the number of the call that a request made here belongs to, `none`, or nothing."""
    if call := current():
        return str(call.number)
    # Another thread may be at work for a tool, through a queue that carries no context.
    known = [*_open.values(), threading.main_thread()]
    return "none" if _open and threading.current_thread() in known else None


def _as_now(work: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that does some work, in any thread, inside the call that is current."""
    call = current()

    def carrying(*args: Any, **kwargs: Any) -> Any:
        token = _current.set(call)
        try:
            return work(*args, **kwargs)
        finally:
            _current.reset(token)

    return carrying


def _patch_threading(module: Any) -> None:
    start = module.Thread.start

    @functools.wraps(start)
    def starting(thread: Any) -> None:
        if current():
            thread.run = _as_now(thread.run)
        start(thread)

    module.Thread.start = starting


def _patch_thread_pool(module: Any) -> None:
    submit = module.ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def submitting(pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Outside a call too, since a tool may have started the pool's thread.
        is_plain = type(pool).__name__ != "InterpreterPoolExecutor"
        return submit(pool, _as_now(work) if _open and is_plain else work, *args, **kwargs)

    module.ThreadPoolExecutor.submit = submitting


_unpatched: dict[str, Callable[[Any], None]] = {
    "threading": _patch_threading,
    "concurrent.futures.thread": _patch_thread_pool,
}
