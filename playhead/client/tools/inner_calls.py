"""Marks the HTTP requests that a running tool makes, so that the run knows that they are its own.

The mark is a header, which the run removes. It is sent only while some tool is running.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from .imports import when_imported

_HEADER = "playhead-within"


class OpenCall(NamedTuple):
    number: int
    hook: str
    tool: str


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


def _mark() -> str | None:
    if call := current():
        return str(call.number)
    # A thread that a tool starts has no context, so nothing is known of any other thread.
    known = [*_open.values(), threading.main_thread()]
    return "none" if _open and threading.current_thread() in known else None


def _before(owner: Any, name: str, add_mark: Callable[..., None]) -> None:
    """Have a method, which may be async, first call `add_mark(mark, *args)` if there is a mark."""
    method = getattr(owner, name, None)
    if method is None:
        return

    @functools.wraps(method)
    def marking(*args: Any, **kwargs: Any) -> Any:
        if mark := _mark():
            add_mark(mark, *args)
        return method(*args, **kwargs)

    setattr(owner, name, marking)


def _patch_http_client(module: Any) -> None:
    def add(mark: str, connection: Any, *_: Any) -> None:
        connection.putheader(_HEADER, mark)

    _before(module.HTTPConnection, "endheaders", add)


def _mark_request(mark: str, _: Any, request: Any, *__: Any) -> None:
    request.headers[_HEADER] = mark


def _patch_httpx(module: Any) -> None:
    for client in (module.Client, module.AsyncClient):
        _before(client, "_send_single_request", _mark_request)


def _patch_aiohttp(module: Any) -> None:
    _before(module.TCPConnector, "connect", _mark_request)


_unpatched: dict[str, Callable[[Any], None]] = {
    "http.client": _patch_http_client,
    "httpx": _patch_httpx,
    "httpx2": _patch_httpx,
    "aiohttp": _patch_aiohttp,
}
