"""What Playhead says at the end of a pytest run: what was recorded, and what no test uses."""

import os
from typing import Any

import pytest

from playhead.pytest_plugin.orphans import Orphans

# Of a test's report, which xdist carries from the worker.
SECTION = "playhead"

_FROM_WORKER = "playhead_orphans"
_COMPLETE = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class ClosingLines:
    NAME = "playhead-closing-lines"

    def __init__(self, config: pytest.Config) -> None:
        self.orphans = Orphans(config)
        self._config = config
        # What each process that ran tests takes for orphans.
        self._suspected: list[set[str]] = []
        config.pluginmanager.register(self.orphans, "playhead-orphans")

    @classmethod
    def of(cls, config: pytest.Config) -> "ClosingLines":
        plugin = config.pluginmanager.get_plugin(cls.NAME)
        assert isinstance(plugin, cls)
        return plugin

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if exitstatus not in _COMPLETE or session.shouldstop or session.shouldfail:
            self._suspected.append(set())
        elif (output := getattr(self._config, "workeroutput", None)) is not None:
            output[_FROM_WORKER] = list(self.orphans.find())
        elif not self._suspected:
            self._suspected.append(self.orphans.find())

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._suspected.append(set(getattr(node, "workeroutput", {}).get(_FROM_WORKER, ())))

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        lines = [
            text.removeprefix("playhead: ")
            for report in terminalreporter.stats.get("", ())
            for title, text in getattr(report, "sections", ())
            if title == f"Captured {SECTION} teardown"
        ]
        if orphans := self._suspected and set.intersection(*self._suspected):
            lines.append("No test uses these cassettes:")
            start = self._config.invocation_params.dir
            lines += [f"  {os.path.relpath(path, start)}" for path in sorted(orphans)]
        if lines:
            terminalreporter.section("playhead")
            terminalreporter.line("\n".join(lines))
