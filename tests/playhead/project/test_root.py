from pathlib import Path

import pytest

from playhead.project import paths
from tests.playhead.scenarios.projects import SAYS_HELLO, lay_out
from tests.support.project import Project


@pytest.mark.parametrize(
    ("there", "found"),
    [
        ([], ".playhead"),
        (["a/.git/"], "../../.playhead"),
        (["a/pyproject.toml"], "../../.playhead"),
        (["a/.git/", "a/b/playhead.toml"], "../.playhead"),
        (["a/pyproject.toml", "a/b/.git"], "../.playhead"),
        (["a/b/suite.yml"], "../.playhead"),
        (["a/scenarios/"], "../../.playhead"),
        (["a/.git/", "a/b/suite.yaml"], "../../.playhead"),
        (["a/.git/", "a/.playhead/", "a/b/.playhead/"], "../.playhead"),
        (["a/.playhead/", "a/b/.git/"], "../.playhead"),
        (["a/.playhead/"], ".playhead"),
        ([".git/", ".playhead/"], ".playhead"),
    ],
)
def test_where_a_project_keeps_its_state(tmp_path, monkeypatch, there, found):
    (tmp_path / "a/b/c").mkdir(parents=True)
    for name in there:
        (tmp_path / name).mkdir() if name.endswith("/") else (tmp_path / name).touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path / "a/b/c")
    assert paths.state() == Path(found)


def test_results_are_the_same_from_anywhere_in_a_project(project):
    (project / ".git").mkdir()
    evals = Project(project / "evals")
    evals.environ = project.environ
    lay_out(evals, {"hello": {"prompt": "Hi.", "script": SAYS_HELLO}})
    assert "results are in ../.playhead/results/" in evals.run("test").stderr
    query = "select run_id, name from runs"
    assert project.sql(query, "@results") == evals.sql(query, "@results")
    evals.run("baseline", "create")
    assert (evals / "baseline.yaml").exists()
    assert not (evals / ".playhead").exists()


def test_so_is_the_last_replay(project, upstream):
    (project / "playhead.toml").touch()
    below = Project(project / "src")
    below.environ = project.environ
    agent = below.agent("ask('hello')")
    below.record(agent, name="日" * 75, env=upstream.env)
    below.replay(agent, name="日" * 75)
    assert "hello" in project.run("show", "@last").stdout
    assert not (below / ".playhead").exists()
