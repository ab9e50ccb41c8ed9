import shlex
import sys
from pathlib import Path

import pytest

from playhead.demo import tour


def test_the_demo_runs_in_an_empty_folder_and_overwrites_nothing(project):
    (project / "playhead-demo").mkdir()
    result = project.run("demo")
    assert result.stdout.count("Refunded 24.99 for order A-1042.\n") == 2
    assert "amount: 24.99 → 25" in result.stdout
    assert "7 hits, 0 misses" in result.stderr
    assert "differs at params.arguments.amount" in result.stderr
    assert not list((project / "playhead-demo").iterdir())
    assert (project / "playhead-demo-2/cassettes/refund.cassette").exists()


@pytest.mark.parametrize("is_on_path", [True, False])
def test_the_demo_names_its_python_unless_that_is_on_path(
    tmp_path, monkeypatch, capsys, is_on_path
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent if is_on_path else tmp_path))
    monkeypatch.setattr(tour, "_run", lambda *_: None)
    tour.demo()
    hint = f"replace `python` with {shlex.quote(sys.executable)}\n"
    assert capsys.readouterr().out.endswith(hint) != is_on_path
