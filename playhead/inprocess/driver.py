"""`record` and `replay` wait for their agent. On a thread of their own, they wait for a block."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from playhead.engine.result import Summary
from playhead.engine.session import Embedded, Handover


class Driver(Embedded):
    def __init__(self) -> None:
        self.said: list[str] = []
        self._handover: Future[Handover] = Future()
        self._exit_code: Future[int] = Future()
        self._summary: Future[Summary] = Future()

    def start(self, run: Callable[[], Summary]) -> Handover:
        """`run` has this driver as its occupant."""
        threading.Thread(target=self._drive, args=[run], name="playhead-run", daemon=True).start()
        either: list[Future[Any]] = [self._handover, self._summary]
        wait(either, return_when=FIRST_COMPLETED)
        if not self._handover.done():
            self._summary.result()
        return self._handover.result()

    def finish(self, exit_code: int) -> Summary:
        self._exit_code.set_result(exit_code)
        return self._summary.result()

    def say(self, message: str) -> None:
        self.said.append(message)

    def occupy(self, handover: Handover) -> int:
        self._handover.set_result(handover)
        return self._exit_code.result()

    def _drive(self, run: Callable[[], Summary]) -> None:
        try:
            self._summary.set_result(run())
        except BaseException as error:
            self._summary.set_exception(error)
