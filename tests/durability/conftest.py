import sys
from contextlib import closing

import pytest

from tests.durability.runs import Forker, Runs


@pytest.fixture(scope="session")
def forker():
    if sys.platform != "linux":
        pytest.skip("it takes Linux's namespaces and its accounts of memory")
    with closing(Forker()) as forker:
        yield forker


@pytest.fixture
def runs(forker, project):
    with closing(Runs(forker, project)) as runs:
        yield runs
