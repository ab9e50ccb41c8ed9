"""The pytest plug-in. Every pytest run loads it, so the engine loads only for a test that asks."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

from playhead.embedded.modes import MODES, Default
from playhead.pytest_plugin.closing import ClosingLines
from playhead.pytest_plugin.names import RUN_FIXTURE, has_cassette

if TYPE_CHECKING:
    from playhead.embedded.run import Run
    from playhead.pytest_plugin.covered import CoveredTest

_COVERED: "pytest.StashKey[CoveredTest]" = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    about = (
        "when to record Playhead's cassettes: none (the default: only replay), once (those that "
        "are missing), new_episodes (calls that are missing too), or all"
    )
    parser.getgroup("playhead").addoption("--playhead-mode", choices=MODES, help=about)
    parser.addini("playhead_mode", about)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "playhead(name=None, *, mode=None, **settings): run the test against a Playhead cassette.",
    )
    if (from_file := config.getini("playhead_mode")) and from_file not in MODES:
        raise pytest.UsageError(f"playhead_mode can be {', '.join(MODES)}, not {from_file!r}")
    patches = pytest.MonkeyPatch()
    config.add_cleanup(patches.undo)
    patches.setattr(Default, "from_flag", config.getoption("playhead_mode"))
    patches.setattr(Default, "from_file", from_file)
    patches.setattr(Default, "spelling", "--playhead-mode={}")
    config.pluginmanager.register(ClosingLines(config), ClosingLines.NAME)


@pytest.fixture
def cassette(_playhead_run: "Run") -> "Run":
    """The test's Playhead run: its tool calls, model calls, metrics, checks and SQL."""
    return _playhead_run


@pytest.fixture(autouse=True)
def _playhead_first(request: pytest.FixtureRequest) -> None:
    """Before the test's other fixtures, so that the cassette covers them too."""
    if has_cassette(request.node):
        request.getfixturevalue(RUN_FIXTURE)


@pytest.fixture
def _playhead_run(request: pytest.FixtureRequest) -> Iterator["Run"]:
    from playhead.pytest_plugin.covered import CoveredTest

    covered = request.node.stash[_COVERED] = CoveredTest(request.node)
    yield covered.run
    # pytest keeps its items to the end, and would keep every cassette with them.
    del request.node.stash[_COVERED]
    covered.close()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    __tracebackhide__ = True
    try:
        result = yield
    except (Exception, SystemExit, pytest.fail.Exception, pytest.skip.Exception) as error:
        if covered := item.stash.get(_COVERED, None):
            covered.end_call(error)
        raise
    if covered := item.stash.get(_COVERED, None):
        covered.end_call(None)
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if covered := item.stash.get(_COVERED, None):
        covered.note(report)
    return report
