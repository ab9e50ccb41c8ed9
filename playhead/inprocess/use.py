"""Defines `playhead.use_cassette`. The engine is imported only when a block is entered."""

import inspect
import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, cast

from playhead.inprocess.modes import RecordMode
from playhead.inprocess.patching import refuse_if_frozen
from playhead_core.errors import PlayheadError

if TYPE_CHECKING:
    from playhead.inprocess.run import Run

type _Path = str | os.PathLike[str]


def use_cassette(
    name: _Path, *, mode: RecordMode | None = None, out: _Path | None = None, **settings: object
) -> "CassetteUse":
    """Replay a cassette, or record it, in a `with` or `async with` block or a decorated function.

    `name` is as on the command line, and each setting has its flag's name: `allow_unplayed=True`.
    `out` keeps a replay's own cassette. A replay that differs raises `MismatchError` at its end.
    """
    if not isinstance(name, str | os.PathLike):
        raise PlayheadError('use_cassette needs the name of a cassette: @use_cassette("refund")')
    return CassetteUse(name, {"mode": mode, "out": out, **settings})


class CassetteUse:
    """Starts a new run each time that it is entered, or that its function is called."""

    def __init__(self, name: _Path, options: dict[str, object]) -> None:
        self._name = name
        self._options = options

    def __enter__(self) -> "Run":
        __tracebackhide__ = True
        try:
            refuse_if_frozen()
            from playhead.inprocess.inprocess_run import InProcessRun
            from playhead.inprocess.options import resolve_options

            self._block = InProcessRun(resolve_options(self._name, Path.cwd(), self._options))
        except PlayheadError as error:
            raise error.with_traceback(None) from None
        return self._block.run

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        failed = bool(error.code) if isinstance(error, SystemExit) else error is not None
        failure = self._block.close(failed=failed)
        if failure and not isinstance(error, KeyboardInterrupt):
            raise failure from error
        print(self._block.report, file=sys.stderr)

    # The listeners need nothing of the caller's event loop, and are swapped in milliseconds.
    async def __aenter__(self) -> "Run":
        return self.__enter__()

    async def __aexit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        self.__exit__(kind, error, traceback)

    def __call__[Function: Callable[..., Any]](self, function: Function) -> Function:
        tests = (inspect.isclass, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        if any(is_unfit(function) for is_unfit in tests):
            raise PlayheadError(
                "use_cassette decorates a function, and not a class or a generator: "
                "put a `with` block inside it"
            )

        def in_block(*arguments: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            with self:
                return function(*arguments, **options)

        async def awaited_in_block(*arguments: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            async with self:
                return await function(*arguments, **options)

        wrapper = awaited_in_block if inspect.iscoroutinefunction(function) else in_block
        return cast(Function, wraps(function)(wrapper))
