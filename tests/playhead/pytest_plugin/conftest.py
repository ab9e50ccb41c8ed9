import os
import textwrap

import pytest

# pytester forgets the modules that a run imports, and the engine should start only once.
import playhead.pytest_plugin.shared_fixtures  # noqa: F401
from tests.support.project import AGENTS, Project

HEAD = "import os, unittest, playhead, pytest\nfrom kit import ask\n"


@pytest.fixture(autouse=True)
def _environment(pytester, upstream, monkeypatch):
    bare = Project(pytester.path).environ | upstream.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST", "PYTEST_DEBUG_TEMPROOT"}:
        monkeypatch.delenv(name)
    for name, value in (bare | {"PYTEST_PLUGINS": "playhead.pytest_plugin"}).items():
        monkeypatch.setenv(name, value)
    pytester.syspathinsert(AGENTS)


@pytest.fixture
def write(pytester):
    def write(code, name="test_it"):
        pytester.makepyfile(**{name: HEAD + textwrap.dedent(code)})

    return write


@pytest.fixture
def run(pytester):
    def run(*flags, **outcomes):
        result = pytester.runpytest("--assert=plain", "--strict-markers", *flags)
        result.assert_outcomes(**outcomes)
        return result.stdout.str()

    return run
