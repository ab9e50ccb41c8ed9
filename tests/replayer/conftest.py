import pytest

from tests.replayer.faults.runs import Runs


@pytest.fixture
def runs(project):
    return Runs(project)
