"""Opens a test's cassette before its first fixture, and closes it after its last teardown."""

from collections.abc import Generator
from os import PathLike
from typing import TYPE_CHECKING, NoReturn

import pytest

from playhead.inprocess.patching import refuse_if_frozen
from playhead.pytest_plugin import names
from playhead.pytest_plugin.terminal_summary import SECTION, TerminalSummary
from playhead_core.errors import PlayheadError
from playhead_core.words import shorten

if TYPE_CHECKING:
    from playhead.inprocess.options import CassetteOptions


class CassetteTest:
    """Holds one test's run, and is a plug-in for as long as that test runs."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        self._was_called = self._has_failed = self._has_reported = False
        self._was_interrupted = False
        TerminalSummary.of(item.config).orphans.mark_used(item)
        options = options_for(item)
        from playhead.inprocess.inprocess_run import InProcessRun

        try:
            self._block = InProcessRun(options)
        except PlayheadError as error:
            fail(f"playhead: {error}")
        self.run = self._block.run

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        __tracebackhide__ = True
        try:
            result = yield
        except (Exception, SystemExit, pytest.fail.Exception, pytest.skip.Exception) as error:
            self._end_call(error)
            raise
        self._end_call(None)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._was_called |= report.when == "call"
        self._has_failed |= not report.passed
        return report

    def pytest_keyboard_interrupt(self) -> None:
        self._was_interrupted = self._has_failed = True

    def _end_call(self, error: BaseException | None) -> None:
        """Fail the test if the replay differed. An error in teardown would leave it as passed."""
        block = self._block
        # `pytest.exit` leaves no report to say so.
        self._has_failed |= error is not None
        block.begin_teardown()
        if block.has_missed:
            effect = f"\nThe test then raised {type(error).__name__}: {shorten(str(error), 100)}"
            self._has_reported = True
            fail(block.report + (effect if error else ""))
        # unittest keeps its failures and skips for the report, and they explain what is unplayed.
        has_ended_early = error or getattr(self._item, "_excinfo", None)
        if not has_ended_early and (report := block.differences_so_far()):
            self._has_reported = True
            fail(report)

    def close(self) -> None:
        block = self._block
        # pytest remembers every plug-in that it has had, and would keep each cassette in memory.
        del self._block, self.run
        failure = block.close(failed=self._has_failed or not self._was_called)
        if self._was_interrupted:
            # pytest makes no report of this teardown.
            summary = TerminalSummary.of(self._item.config)
            summary.interrupted += [block.report] if block.may_write else []
        elif failure and not self._has_reported:
            fail(block.report)
        elif block.may_write:
            self._item.add_report_section("teardown", SECTION, block.report)


def options_for(item: pytest.Item) -> "CassetteOptions":
    # From the module's mark to the test's own, so that the nearest has the last word.
    marks = list(item.iter_markers("playhead"))[::-1]
    given = {key: value for mark in marks for key, value in mark.kwargs.items()}
    given.pop("name", None)
    name = names.given_name(item) or names.own_path(item)
    try:
        refuse_if_frozen()
        from playhead.inprocess.options import resolve_options

        if any(len(mark.args) > 1 for mark in marks) or not isinstance(name, str | PathLike):
            raise PlayheadError("the playhead mark takes one name, and then only keywords")
        return resolve_options(name, item.config.rootpath, given)
    except PlayheadError as error:
        fail(f"playhead: {error}")


def fail(message: str) -> NoReturn:
    raise pytest.fail.Exception(message, pytrace=False) from None
