import pytest

from tests.faults.runs import Runs


@pytest.fixture
def runs(project):
    return Runs(project)
