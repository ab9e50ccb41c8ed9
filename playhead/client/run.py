"""Shows a run to assertions: one that is under way, one that has ended, or a stored cassette."""

import json
import os
import sys
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from playhead.client import values
from playhead.client.engine import Engine, context, own_engine
from playhead.client.errors import PlayheadError
from playhead.client.options import StrPath
from playhead.client.records import ModelCall, Status, ToolCall, Verdict, from_row

Rules = StrPath | Mapping[str, Any] | Iterable[Mapping[str, Any]]

# The runs that have been collected, which their engines may forget. A finalizer can be called
# anywhere, so it sends nothing itself.
_unused: list[tuple[int, Engine, str]] = []


class Run:
    """Answers questions about a run. Inside a block, it shows the run so far.

    It comes from `use_cassette`, the `cassette` fixture or `load`.
    """

    def __init__(self, engine: Engine, run_id: str, path: Path) -> None:
        self._engine, self._id, self._path = engine, run_id, path
        weakref.finalize(self, _unused.append, (os.getpid(), engine, run_id))

    def __repr__(self) -> str:
        return f"<playhead.Run of {str(self._path).removeprefix(f'{_folder()}{os.sep}')}>"

    @property
    def path(self) -> Path:
        """The cassette that is recorded, replayed or loaded."""
        return self._path

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The tool calls, in the order in which they were asked for."""
        return [from_row(ToolCall, row) for row in self._ask("tool-calls")["calls"]]

    @property
    def model_calls(self) -> list[ModelCall]:
        return [from_row(ModelCall, row) for row in self._ask("model-calls")["calls"]]

    @property
    def answer(self) -> str | None:
        """The last text that a model gave, which is what the checks of output read."""
        answer: str | None = self._ask("answer")["answer"]
        return answer

    def metrics(self, expect: Iterable[str] | None = None) -> dict[str, Any]:
        """Return the row of `run_metrics`. Tools to `expect` add the two rates about them."""
        expected = [expect] if isinstance(expect, str) else None if expect is None else [*expect]
        return dict(values.decode(self._ask("metrics", expect=expected)["metrics"]))

    def sql(self, query: str, /, **parameters: object) -> list[dict[str, Any]]:
        """Query the tables of `playhead sql` for this run alone. `$name` is a parameter."""
        __tracebackhide__ = True
        found = self._ask("sql", query=query, parameters=values.encode(parameters), cwd=_folder())
        return list(values.decode(found["rows"]))

    def verdicts(self, rules: Rules, *, workspace: StrPath | None = None) -> list[Verdict]:
        """Decide one assertion, a list of them, or a rules file by its path or its content.

        `workspace` is the folder that the checks of files look in.
        """
        __tracebackhide__ = True
        rows = self._decide(rules, workspace)["verdicts"]
        typed = (
            row | {"verdict": Status(row["verdict"]), "evidence": tuple(row["evidence"])}
            for row in rows
        )
        return [from_row(Verdict, row) for row in typed]

    def check(self, rules: Rules, *, workspace: StrPath | None = None) -> None:
        """Decide rules as `verdicts` does, and raise `AssertionError` unless the required pass."""
        __tracebackhide__ = True
        if not (decided := self._decide(rules, workspace))["passed"]:
            raise AssertionError(decided["report"])

    def _decide(self, rules: Rules, workspace: StrPath | None, **more: object) -> Any:
        __tracebackhide__ = True
        given = rules if isinstance(rules, str | os.PathLike | Mapping) else list(rules)
        return self._ask(
            "verdicts",
            rules=json.loads(json.dumps(given, default=_as_json)),
            cwd=_folder(),
            workspace=workspace and os.fspath(workspace),
            **more,
        )

    def _ask(self, route: str, **body: object) -> Any:
        __tracebackhide__ = True
        try:
            return self._engine.ask(f"runs/{self._id}/{route}", **body)
        except PlayheadError as error:
            # The mistake is the caller's, and Playhead's own frames would only bury it.
            raise error.with_traceback(None) from None


def load(name: StrPath) -> Run:
    """Load a stored cassette, named as on the command line: `refund`, a path, or `@last`."""
    release_unused()
    engine = own_engine()
    loaded = engine.ask("load", context=context(), name=os.fspath(name))
    if loaded["report"]:
        print(loaded["report"], file=sys.stderr)
    return Run(engine, loaded["id"], Path(loaded["path"]))


def release_unused() -> None:
    with suppress(IndexError):
        while True:
            owner, engine, run_id = _unused.pop()
            if owner == os.getpid():
                with suppress(PlayheadError):
                    engine.ask(f"runs/{run_id}/release")


def _folder() -> str | None:
    """Return the working folder, from which paths are read, unless it has been removed."""
    with suppress(OSError):
        return os.getcwd()
    return None


def _as_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise PlayheadError(f"an assertion holds {value!r}, which is not a JSON value")
