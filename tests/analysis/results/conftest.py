import pytest

from tests.support.project import Project


@pytest.fixture
def playhead(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder that is also the test's own."""
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path)
    return lambda *arguments, code=0: project.run(*arguments, code=code)
