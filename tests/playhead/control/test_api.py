"""The control API, as a client in another language uses it."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pytest

from tests.support.project import Project


@contextmanager
def started(project):
    command = [sys.executable, "-P", "-m", "playhead", "engine"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=project.environ, **pipes) as engine:
        greeting = json.loads(engine.stdout.readline())
        assert 1 in greeting["apis"]
        headers = {"Authorization": f"Bearer {greeting['token']}"}
        with httpx2.Client(
            base_url=f"{greeting['url']}/v1", headers=headers, trust_env=False
        ) as api:
            api.timeout = 60
            yield api
    assert engine.returncode == 0


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("engine") / "work") as project, started(project) as api:
        yield api


def open_run(api, project, **options):
    context = {"cwd": str(project.folder), "env": project.environ, "language": "javascript"}
    cassette = {"test": {"file": "shop.test.ts", "name": "refunds"}}
    return api.post(
        "runs", json={"context": context, "cassette": cassette, "options": options}
    ).json()


def ask(run, upstream, prompt):
    url = f"{run['listener']['base_url']}/http/{upstream.host}/v1/chat/completions"
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
    return httpx2.post(url, json=body, trust_env=False, verify=False)


def test_a_run_is_recorded_replayed_and_asked_about(api, project, upstream):
    def post(route, **body):
        return api.post(f"runs/{run['id']}/{route}", json=body).json()

    run = open_run(api, project, mode="once")
    assert run["path"] == str(project / "cassettes/shop.test/refunds.cassette")
    ask(run, upstream, 'call refund {"amount": 5}')
    assert post("finish")["error"] is None
    assert post("tool-calls")["calls"][0]["arguments"] == {"amount": 5}
    assert post("model-calls")["calls"][0]["dialect"]
    assert post("metrics", expect=["refund"])["metrics"]["tool_hit_rate"] == 1
    assert post("verdicts", rules={"kind": "tool_called", "tool": "refund"})["passed"]
    query = "select date '2020-01-02' as day, 1.5 as part, 'nan'::double as nan, $n as n"
    rows = post("sql", query=query, parameters={"n": [1]})["rows"]
    assert rows == [{"day": "2020-01-02", "part": 1.5, "nan": None, "n": [1]}]
    assert post("release") == {}
    assert post("answer")["error"]["kind"] == "request"

    run = open_run(api, project)
    assert "allowUnplayed: true" in post("finish")["error"]["message"]
    run = open_run(api, project, allowUnplayed=True)
    assert ask(run, upstream, "other").status_code == 400
    assert post("finish", failed=True)["error"]["kind"] == "mismatch"
    assert len(upstream.requests) == 1
    message = open_run(api, project, alowUnplayed=True)["error"]["message"]
    assert "did you mean allowUnplayed?" in message


@pytest.mark.parametrize(
    ("route", "given", "status", "message"),
    [
        ("load", {"headers": {"Authorization": ""}}, 401, "token"),
        ("load", {"headers": {"Authorization": "Bearer other"}}, 401, "token"),
        ("../v0/load", {}, 404, "no API 'v0'"),
        ("nothing", {}, 404, "there is no nothing"),
        ("runs/0/finish", {}, 404, "has ended"),
        ("load", {"content": "[1"}, 400, "must be a JSON object"),
        ("load", {"json": {"context": {"cwd": "/"}}}, 400, "context: .*`env`"),
    ],
)
def test_a_bad_request_is_refused(api, route, given, status, message):
    response = api.post(route, **given)
    assert response.status_code == status
    assert re.search(message, response.json()["error"]["message"])


def test_an_engine_whose_client_has_gone_keeps_the_traffic_and_nothing_else(project, upstream):
    with started(project) as api:
        run = open_run(api, project, mode="all")
        ask(run, upstream, "one")
    assert os.listdir(project / "cassettes/shop.test") == ["refunds.cassette.partial"]
    assert not os.path.exists(run["listener"]["bundle"])
    assert not os.path.exists(run["variables"]["PLAYHEAD_RUN"])
