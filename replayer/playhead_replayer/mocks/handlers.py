"""Answers tools with the functions in a mock's `handler.py`."""

import asyncio
import inspect
import json
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.jsonvalue import Json, JsonObject, check_depth
from playhead_core.words import shorten
from playhead_replayer.mocks.templates import TemplateScope

_PREFIX = "tool_"
_in_handler: ContextVar[bool] = ContextVar("in_handler", default=False)


@dataclass
class HandlerState:
    data: JsonObject

    def mutate(self, change: Callable[[JsonObject], object]) -> None:
        change(self.data)

    def snapshot(self) -> JsonObject:
        return deepcopy(self.data)


@dataclass
class HandlerContext:
    """Gives a handler the mock's state and the call's details, as its second argument."""

    state: HandlerState
    server: str
    tool: str
    now: str
    uuid: str


@dataclass
class Handler:
    path: Path
    function: Callable[[JsonObject, HandlerContext], Json]
    server: str
    tool: str

    def __call__(self, scope: TemplateScope) -> tuple[Json, JsonObject]:
        state = HandlerState(deepcopy(scope.state))
        context = HandlerContext(state, self.server, self.tool, scope.now, scope.uuid)
        with _users_code(self.path):
            value = self.function(deepcopy(scope.args), context)
            if inspect.iscoroutine(value):
                value = asyncio.run(value)
            return {"ok": True} if value is None else as_json(value), deepcopy(state.data)


def as_json(value: Json) -> Json:
    """Copy a value into JSON's types. What JSON lacks, such as a date, becomes text."""
    copy = json.loads(json.dumps(value, default=str, allow_nan=False))
    check_depth(copy)
    return copy


def load_handlers(path: Path, server: str) -> dict[str, Handler]:
    """Run a handler file and return its functions by tool. No two mocks share its variables."""
    source = read_settings_text(path)
    module = ModuleType(f"playhead_mock_handler_{id(source)}")
    module.__file__ = str(path.absolute())
    # Dataclasses look their module up.
    sys.modules[module.__name__] = module
    try:
        with _users_code(path):
            exec(compile(source, str(path), "exec"), vars(module))
    finally:
        del sys.modules[module.__name__]
    listed = getattr(module, "HANDLERS", {})
    if not isinstance(listed, dict) or not all(map(callable, listed.values())):
        raise PlayheadError(f"{path}: HANDLERS must map the names of tools to functions")
    named = {
        name.removeprefix(_PREFIX): function
        for name, function in vars(module).items()
        if name.startswith(_PREFIX) and callable(function)
    }
    return {tool: Handler(path, each, server, tool) for tool, each in (listed | named).items()}


class _Stdout:
    """Sends a handler's prints to stderr. `redirect_stdout` would affect every other thread too."""

    def __init__(self, stdout: TextIO) -> None:
        self._stdout = stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if _in_handler.get() else self._stdout, name)


@contextmanager
def _users_code(path: Path) -> Iterator[None]:
    if not isinstance(sys.stdout, _Stdout):
        sys.stdout = _Stdout(sys.stdout)
    token = _in_handler.set(True)
    try:
        yield
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        raise PlayheadError(_describe(error, path)) from None
    finally:
        _in_handler.reset(token)


def _describe(error: BaseException, path: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines, cause = [each.lineno for each in frames if each.filename == str(path)], str(error)
    if isinstance(error, SyntaxError) and error.filename == str(path):
        lines, cause = [error.lineno], error.msg
    where = f"{path}, line {lines[-1]}" if lines else path
    return f"{where}: {type(error).__name__}: {shorten(cause, 200)}"
