"""The pytest plug-in. Every pytest run loads it, so the engine loads only for a test that asks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from playhead.inprocess.modes import MODES, Default
from playhead.pytest_plugin.names import RUN_FIXTURE, has_cassette
from playhead.pytest_plugin.terminal_summary import ClosingLines

if TYPE_CHECKING:
    from playhead.inprocess.run import Run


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


def pytest_collection_finish(session: pytest.Session) -> None:
    """Not by an automatic fixture, which would slow every other test."""
    if covered := [*filter(has_cassette, session.items)]:
        from playhead.pytest_plugin.shared_fixtures import WiderFixtures

        session.config.pluginmanager.register(WiderFixtures())
    for item in covered:
        _put_run_first(item)


@pytest.fixture
def cassette(_playhead_run: "Run") -> "Run":
    """The test's Playhead run: its tool calls, model calls, metrics, checks and SQL."""
    return _playhead_run


@pytest.fixture
def _playhead_run(request: pytest.FixtureRequest) -> Iterator["Run"]:
    from playhead.pytest_plugin.covered import CoveredTest

    covered = CoveredTest(request.node)
    # Its hooks are there for this test alone.
    request.config.pluginmanager.register(covered)
    yield covered.run
    request.config.pluginmanager.unregister(covered)
    covered.close()


def _put_run_first(item: Any) -> None:
    """Among the test's own fixtures, so that it covers them, but after those of a wider scope."""
    if not hasattr(item, "fixturenames"):
        raise pytest.UsageError(f"{item.nodeid} takes no fixtures, and so no playhead mark")
    defined = item._fixtureinfo.name2fixturedefs
    wider = [
        name
        for name in item.fixturenames
        if defined.get(name) and defined[name][-1].scope != "function"
    ]
    item.fixturenames = list(dict.fromkeys([*wider, RUN_FIXTURE, *item.fixturenames]))
