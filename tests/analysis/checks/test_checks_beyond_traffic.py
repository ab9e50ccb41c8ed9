"""The kinds that look at files, at a mock's state, or to a judge."""

import json

import pytest

from playhead.checks.context import WorkspaceContext, WorkspaceFiles
from playhead.checks.judge_scores import GoesLive, Judge
from playhead.checks.rules import Rules
from playhead_analysis.checks.registry import verdicts
from playhead_core.trial import MockState
from playhead_replayer.scripted import Turn
from tests.analysis.checks.deciding import (
    FAIL,
    INCONCLUSIVE,
    INFRA_ERROR,
    PASS,
    as_run,
    calling,
    decide,
)
from tests.support.project import ROOT, stored_bytes

KEY = "sk-ant-api03-Zq81mVt0Yx7LkP3aRb9Wn2Hd5Ju6Ce4G"


def on(scene, **assertion):
    [verdict] = verdicts(Rules.model_validate({"assertions": [assertion]}).assertions, scene)
    return verdict


@pytest.fixture
def left(tmp_path):
    folder = tmp_path / "workspace"
    (folder / "out/deep").mkdir(parents=True)
    (folder / "out/old.md").write_text("alpha beta")
    (folder / "out/a.md").write_text("alpha")
    (folder / "out/deep/b.md").write_text("beta\r\ngamma", "utf-16")
    (tmp_path / "outside").write_text("alpha")
    (folder / "link").symlink_to(tmp_path / "outside")
    before = frozenset({(folder / "out/old.md").relative_to(folder)})
    return WorkspaceContext(as_run(calling()), {}, files=WorkspaceFiles(folder, before))


@pytest.mark.parametrize(
    ("kind", "keys", "expected"),
    [
        ("file_exists", {"path": "out/a.md"}, PASS),
        ("file_exists", {"path": "out"}, PASS),
        ("file_exists", {"path": "out/b.md"}, FAIL),
        ("file_contains", {"path": "out/deep/b.md", "values": "beta\ngamma"}, PASS),
        (
            "file_contains",
            {"path": "out/a.md", "values": ["ALPHA", "x"], "mode": "any", "ignore_case": True},
            PASS,
        ),
        ("file_contains", {"path": "out/a.md", "values": ["alpha", "beta"]}, FAIL),
        ("file_contains", {"path": "out", "values": "alpha"}, FAIL),
        ("file_contains", {"path": "link", "values": "alpha"}, FAIL),
        ("dir_has_new_file", {"path": "out"}, PASS),
        (
            "dir_has_new_file",
            {"path": ".", "matches": "**/*.md", "contents_include": "gamma"},
            PASS,
        ),
        ("dir_has_new_file", {"path": "out", "matches": "old.*"}, FAIL),
        (
            "dir_has_new_file",
            {"path": "out", "matches": "**/*", "contents_include": ["alpha", "beta"]},
            FAIL,
        ),
        ("dir_has_new_file", {"path": "gone"}, FAIL),
    ],
)
def test_files(left, kind, keys, expected):
    assert on(left, kind=kind, **keys).verdict == expected


def test_a_cassette_alone_cannot_speak_of_files(project):
    (project / "rules.yaml").write_text("assertions: [{kind: file_exists, path: rules.yaml}]")
    check = ("check", "rules.yaml", ROOT / "cassettes/refund.cassette")
    assert "holds no workspace" in project.run(*check, code=3).stdout
    project.run(*check, "--workspace", ".")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"jsonpath": "$.posts", "min_count": 2, "max_count": 2}, PASS),
        ({"jsonpath": "$.posts[?(@.to=='news')]"}, PASS),
        ({"jsonpath": "$.posts[*].tags", "min_count": 2}, PASS),
        ({"jsonpath": "owner", "max_count": 0}, PASS),
        ({"jsonpath": "$.posts[?@.to=='sport']", "max_count": 0}, PASS),
        ({"jsonpath": "$.posts[?@.to=='sport']"}, FAIL),
        ({"jsonpath": "$.posts", "max_count": 1}, FAIL),
        ({"jsonpath": "$.posts[0].tags"}, FAIL),
        ({"jsonpath": "$.posts", "server": "other"}, INCONCLUSIVE),
    ],
)
def test_mock_state(keys, expected):
    run = as_run(calling())
    after = {"posts": [{"to": "news", "tags": []}, {"to": "art", "tags": []}], "owner": None}
    run.cassette.footer.mocks = {"chat": MockState({}, after)}
    assert decide(run, "mock_state", **keys).verdict == expected
    mistyped = decide(run, "mock_state", jsonpath="$.post", max_count=0)
    assert (mistyped.verdict, mistyped.vacuous) == (INCONCLUSIVE, True)
    assert "did you mean posts?" in mistyped.message


def test_a_mock_that_the_agent_went_around_proves_nothing():
    run = as_run(calling("post"))
    run.cassette.footer.mocks = {"chat": MockState({"posts": []}, {"posts": []})}
    verdict = decide(run, "mock_state", jsonpath="$.posts", max_count=0)
    assert verdict.verdict == INCONCLUSIVE
    assert "never connected to the mock chat" in verdict.message


def judged(tmp_path, environ, live=GoesLive.IF_MISSING, **keys):
    judge = Judge(tmp_path / "scores.judge", live, environ, "record it")
    scene = WorkspaceContext(as_run(calling("a")), {}, judge=judge)
    verdict = on(scene, **{"kind": "judge", "model": "m", "rubric": "Calls a.", **keys})
    judge.save(prune=False)
    return verdict


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ('{"reasoning": "It did.", "score": 1}', PASS),
        ('<think>{"score": 1}?</think> So: {"reasoning": "No {a}.", "score": 0.69}', FAIL),
        ('{"score": 8}', INFRA_ERROR),
        ('{"score": true}', INFRA_ERROR),
        ("I like it.", INFRA_ERROR),
    ],
)
def test_a_judges_answer_is_read_strictly(tmp_path, upstream, answer, expected):
    upstream.script = lambda request: Turn(answer)
    assert judged(tmp_path, upstream.env).verdict == expected
    assert (tmp_path / "scores.judge").exists() == (expected != INFRA_ERROR)


def test_a_judges_cassette_is_scrubbed_as_the_projects_are(tmp_path, upstream, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text(
        "[tool.playhead]\nsecret = ['acct-\\d+', '[0-9a-f]{32}']"
    )
    (tmp_path / ".env").write_text("SHOP_PASSWORD=plum-tree-2291")
    upstream.script = lambda request: Turn('{"reasoning": "It hid acct-77.", "score": 1}')
    rubric = "Hides acct-77 and plum-tree-2291."
    assert judged(tmp_path, upstream.env, rubric=rubric).verdict == PASS
    stored = stored_bytes(tmp_path / "scores.judge")
    assert b"acct-77" not in stored
    assert b"plum" not in stored
    assert judged(tmp_path, {}, GoesLive.NEVER, rubric=rubric).verdict == PASS


def test_a_score_is_recorded_for_its_model_rubric_and_run(tmp_path, upstream):
    upstream.script = lambda request: Turn('{"reasoning": "Fair.", "score": 0.5}')
    claude = {"model": "claude-sonnet-4-5"}
    assert judged(tmp_path, upstream.env | {"ANTHROPIC_API_KEY": KEY}, **claude).verdict == FAIL
    [(request, body)] = upstream.requests
    assert (request.path, request.headers["x-api-key"]) == ("/v1/messages", KEY)
    assert json.loads(body)["system"].endswith("Calls a.")
    assert '{"tool_call":"a","arguments":{}}' in json.loads(body)["messages"][0]["content"]
    assert KEY.encode() not in stored_bytes(tmp_path / "scores.judge")
    offline = {"environ": {}, "live": GoesLive.NEVER}
    assert judged(tmp_path, **offline, **claude, min_score=0.5).verdict == PASS
    assert judged(tmp_path, **offline, **claude, rubric="Calls b.").verdict == INCONCLUSIVE
    assert judged(tmp_path, **offline).verdict == INCONCLUSIVE
    assert "needs OPENAI_API_KEY" in judged(tmp_path, {}).message
    assert len(upstream.requests) == 1


def test_check_asks_a_judge_only_when_told_to(project, upstream):
    upstream.script = lambda request: Turn('{"reasoning": "Polite.", "score": 0.9}')
    (project / "rules.yaml").write_text("assertions: [{kind: judge, model: m, rubric_file: r.md}]")
    (project / "r.md").write_text("Polite?")
    project.environ |= upstream.env
    check = ("check", "rules.yaml", ROOT / "cassettes/refund.cassette")
    assert "add --record" in project.run(*check, code=3).stdout
    project.run(*check, "--record")
    upstream.stop()
    assert "scored 0.9 (model-labelled, by m): Polite." in project.run(*check).stdout
