import os
import subprocess
from unittest import mock

import pytest

from playhead.project.revision import current_revision


def git(*arguments, cwd="."):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@b.example", *arguments]
    return subprocess.check_output(command, cwd=cwd, text=True).strip()


def committed(folder):
    git("init", "-qb", "fix/prix-é", cwd=folder)
    git("commit", "-qm", "Start", "--allow-empty", "--no-gpg-sign", cwd=folder)
    return git("rev-parse", "HEAD", cwd=folder)


def revision(**variables):
    with mock.patch.dict(os.environ, variables, PATH=os.environ["PATH"], clear=True):
        return current_revision()


def test_the_head_is_read_in_every_layout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert revision() == (None, None)
    assert revision(CI_COMMIT_SHA="a" * 40, CI_COMMIT_BRANCH="main") == ("a" * 40, "main")
    commit = committed(tmp_path)
    assert revision(GITHUB_REF="refs/heads/other") == (commit, "fix/prix-é")
    git("worktree", "add", "-q", "second")
    git("pack-refs", "--all")
    (tmp_path / "second/below").mkdir()
    monkeypatch.chdir("second/below")
    assert revision() == (commit, "second")
    git("checkout", "-q", "--detach")
    assert revision() == revision(GITHUB_REF="refs/tags/v1") == (commit, None)
    assert revision(GITHUB_HEAD_REF="topic", GITHUB_REF="refs/pull/1/merge") == (commit, "topic")
    assert revision(GITHUB_HEAD_REF="", GITHUB_REF="refs/heads/main") == (commit, "main")


@pytest.mark.parametrize("content", [b"", b"\xff\0", b"gitdir: gone"])
def test_a_damaged_repository_has_none(tmp_path, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").write_bytes(content)
    assert revision() == (None, None)


def test_a_run_carries_them(project, upstream):
    commit = committed(project / ".")
    project.record(project.agent("ask('hello')"), env=upstream.env)
    assert project.sql("select git_commit, git_branch from runs") == [(commit, "fix/prix-é")]
