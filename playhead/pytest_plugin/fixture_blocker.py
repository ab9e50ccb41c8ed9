"""Stops the calls of a shared fixture that serves a replay, outside any cassette.

It sets no variable and redirects no client, so the clients that the fixture makes work afterwards.
"""

import inspect
import os
import subprocess
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from subprocess import Popen
from typing import Any

from playhead.client.block import is_any_open
from playhead.client.children import as_text
from playhead.client.engine import own_engine
from playhead.client.errors import PlayheadError
from playhead.client.patching import Original, wrapping
from playhead.client.sockets import SocketBlocker


class SharedFixtureBlocker:
    """Asks a guard of the engine's about each connection, and opens that at the first."""

    def __init__(self, replay: Mapping[str, Any], culprit: str) -> None:
        """`replay` is the request that would open the run which the fixture serves."""
        self._request = {**replay, "culprit": culprit}
        self._guard: str | None = None
        self._opening = threading.Lock()
        self._thread = threading.get_ident()
        self._listened_to: object = None

    @contextmanager
    def blocking(self) -> Iterator[None]:
        with SocketBlocker(self._stop_reason).on_sockets(), ExitStack() as patches:
            patches.enter_context(wrapping(Popen, "__init__", self._start_child))
            patches.enter_context(wrapping(Popen, "__exit__", self._end_child))
            yield

    def finish(self) -> list[str]:
        """Return the messages about the calls that were stopped."""
        try:
            return list(self._ask("finish")["refusals"]) if self._guard else []
        except PlayheadError as error:
            return [str(error)]

    def _ask(self, route: str, **body: object) -> Any:
        with self._opening:
            if not self._guard:
                self._engine = own_engine()
                self._guard = self._engine.ask("guards", **self._request)["id"]
        return self._engine.ask(f"guards/{self._guard}/{route}", **body)

    def _stop_reason(self, connection: Mapping[str, object]) -> str | None:
        # A block that is opened inside the fixture answers for its own calls.
        if is_any_open():
            return None
        reason: str | None = self._ask("connection", **connection, env=dict(os.environ))["stop"]
        return reason

    def _start_child(self, original: Original, child: object, *words: Any, **options: Any) -> Any:
        """Give the listeners to a child that is waited for. They close when it ends."""
        if self._thread != threading.get_ident() or is_any_open() or not _is_waited_for():
            return original(child, *words, **options)
        environ = self._ask("listen", env=as_text(options.get("env")))["env"]
        with ExitStack() as listeners:
            listeners.callback(self._ask, "unlisten")
            original(child, *words, **options | {"env": environ})
            self._listened_to = child
            listeners.pop_all()
        return None

    def _end_child(self, original: Original, child: object, *raised: Any) -> Any:
        try:
            return original(child, *raised)
        finally:
            if child is self._listened_to:
                self._ask("unlisten")


def _is_waited_for() -> bool:
    """Tell whether `subprocess.run` or `call` is on the stack. A patch would miss importers."""
    return any(
        frame.f_globals is vars(subprocess) and frame.f_code.co_name in ("run", "call")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
