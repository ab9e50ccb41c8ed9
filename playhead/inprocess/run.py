"""Shows a run to assertions: one that is under way, one that has ended, or a stored cassette."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playhead.console import show
from playhead.inprocess.modes import RecordMode
from playhead.inprocess.options import checked_mode
from playhead.project import paths, settings
from playhead.project.paths import shown
from playhead_analysis import run as analysis
from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.checks.verdicts import Status, Verdict, overall
from playhead_analysis.db.tables.traffic import MODEL_CALLS
from playhead_core import cassette
from playhead_core.diagnostics import unfinished_recording
from playhead_core.errors import PlayheadError

# DuckDB and the checks load only for a test that asks for them.
if TYPE_CHECKING:
    from playhead.checks.context import WorkspaceFiles
    from playhead_analysis.db.database import Database

type _Path = str | os.PathLike[str]
type Rules = _Path | Mapping[str, Any] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class ModelCall:
    """Describes one call to a model, with the columns of the `model_calls` table."""

    seq: int
    dialect: str
    provider: str | None
    model: str | None
    streamed: bool
    input_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None
    finish_reason: str | None
    text: str | None
    error: str | None


class Run:
    """Answers questions about a run. Inside a block, it shows the run so far.

    It comes from `use_cassette`, the `cassette` fixture or `load`.
    """

    def __init__(
        self,
        path: Path,
        read: Callable[[], cassette.Cassette],
        chosen: settings.Settings,
        mode: RecordMode,
    ) -> None:
        self._path, self._read, self._settings, self._mode = path, read, chosen, mode
        # A judge's model is reached as it would be outside the block.
        self._environ = dict(os.environ)
        self._analysed: analysis.AnalysedRun | None = None
        self._opened: Database | None = None

    def __repr__(self) -> str:
        return f"<playhead.Run of {shown(self._path)}>"

    @property
    def path(self) -> Path:
        """The cassette that is recorded, replayed or loaded."""
        return self._path

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The tool calls, in the order in which they were asked for."""
        return list(self._current().tool_calls)

    @property
    def model_calls(self) -> list[ModelCall]:
        rows: Iterable[dict[str, Any]] = MODEL_CALLS.rows(self._current())
        return [ModelCall(*(row[each.name] for each in fields(ModelCall))) for row in rows]

    @property
    def answer(self) -> str | None:
        """The last text that a model gave, which is what the checks of output read."""
        from playhead_analysis.checks.context import CheckContext

        answer = CheckContext(self._current(), {}).answer
        return answer.text if answer else None

    def metrics(self, expect: Iterable[str] | None = None) -> dict[str, Any]:
        """Return the row of `run_metrics`. Tools to `expect` add the two rates about them."""
        from playhead_analysis.db.metrics import metrics

        expected = [expect] if isinstance(expect, str) else None if expect is None else [*expect]
        return metrics(self._database(), expected).objects()[0]

    def sql(self, query: str, /, **parameters: object) -> list[dict[str, Any]]:
        """Query the tables of `playhead sql` for this run alone. `$name` is a parameter."""
        return self._database().query(query, parameters or None).objects()

    def verdicts(
        self, rules: Rules, *, workspace: "_Path | WorkspaceFiles | None" = None
    ) -> list[Verdict]:
        """Decide one assertion, a list of them, or a rules file by its path or its content.

        `workspace` is the folder that the checks of files look in.
        """
        __tracebackhide__ = True
        from playhead.inprocess.checking import decide

        try:
            return decide(
                rules, self._current(), workspace, self._mode, self._environ, self._settings
            )
        except PlayheadError as error:
            # The mistake is the caller's, and Playhead's own frames would only bury it.
            raise error.with_traceback(None) from None

    def check(self, rules: Rules, *, workspace: _Path | None = None) -> None:
        """Decide rules as `verdicts` does, and raise `AssertionError` unless the required pass."""
        __tracebackhide__ = True
        from playhead_analysis.checks.report import report
        from playhead_analysis.render.rows import Format, Screen

        found = self.verdicts(rules, workspace=workspace)
        if overall(found) is not Status.PASS:
            raise AssertionError(report(found, Format.TABLE, Screen()).rstrip())

    def _current(self) -> analysis.AnalysedRun:
        now = self._read()
        if not self._analysed or self._analysed.cassette is not now:
            self._analysed = analysis.AnalysedRun(
                self._path.stem, self._path, now, self._settings.analysis
            )
            self._opened = None
        return self._analysed

    def _database(self) -> "Database":
        from playhead_analysis.db.database import Database
        from playhead_analysis.db.store import Store

        run = self._current()
        if not self._opened:
            store = Store()
            store.attach()
            store.add(run)
            store.flush()
            self._opened = Database(store, [(run.id, run.name, run.path)])
        return self._opened


def load(name: _Path) -> Run:
    """Load a stored cassette, named as on the command line: `refund`, a path, or `@last`."""
    path = paths.to_read(os.fspath(name))
    stored = cassette.load(path)
    if stored.footer is None:
        show(unfinished_recording(path))
    return Run(path.absolute(), lambda: stored, settings.load(), checked_mode())
