import json
import re
from contextlib import chdir

import pytest
from typer.testing import CliRunner

from tests.support.cli import app


@pytest.fixture(scope="session")
def write_report():
    """Runs the command in a folder, and gives the file that it wrote."""

    def write(folder, *arguments):
        with chdir(folder):
            result = CliRunner().invoke(app, ["report", *arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return folder / "report.html"

    return write


@pytest.fixture
def data_of(write_report, tmp_path):
    """The data in a report of what is in `tmp_path`."""

    def read(*arguments):
        page = write_report(tmp_path, *arguments).read_text()
        return json.loads(re.search('type="application/json">(.*?)</script>', page)[1])

    return read
