"""An agent whose shell commands and functions really run, recorded and replayed as a user would."""

import json
import re
import tomllib

import pytest

from playhead_replayer.scripted import Turn
from tests.support.upstream import last_text

AGENT = """
    import subprocess
    messages = [{"role": "user", "content": "Go."}]
    while calls := (reply := chat(messages)).get("tool_calls"):
        command = json.loads(calls[0]["function"]["arguments"])["command"]
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        result = {"role": "tool", "tool_call_id": calls[0]["id"], "content": done.stdout + done.stderr}
        messages += [reply, result]
"""
CHECK = "import unittest\nclass T(unittest.TestCase):\n    def test(self): assert open('price').read() == '5'"


@pytest.fixture
def recorded(project, upstream):
    def record(*commands, flags=()):
        """In a command, HASH is the last commit that a result has named."""

        def script(request):
            if (step := len(request["messages"]) // 2) == len(commands):
                return Turn("Done.")
            named = re.search(r"\b[0-9a-f]{7}\b", last_text(request))
            command = commands[step].replace("HASH", named[0] if named else "")
            return Turn(calls=[("bash", {"command": command})])

        upstream.script = script
        (project / "price").write_text("5")
        (project / "check.py").write_text(CHECK)
        agent = project.agent(AGENT)
        project.record(agent, *flags, env=upstream.env)
        upstream.stop()
        return agent

    return record


def test_everyday_commands_replay_and_a_regression_is_named(project, recorded):
    agent = recorded(
        "ls -la",
        "find . -type f",
        "python -B -m unittest check 2>&1 | tail -3",
        "rm -rf .git; git init -q; git -c user.name=$$ -c user.email=a@b.example commit --allow-empty -m Fix",
        "git show HASH; rm -rf .git",
    )
    said = project.replay(agent, "--summary", "/dev/stdout")
    assert {"playhead-files", "commits"} <= set(json.loads(said.stdout)["noise"])
    assert re.search(r"Rebound in replies: \w{7} → \w{7}", said.stderr)
    project.run("diff", "run", "@last", "--fail-on", "all")
    project.replay(agent, "--exact", code=1)

    (project / "price").write_text("6")
    said = project.replay(agent, code=1).stderr
    assert "the result of bash `python -B -m unittest check 2>&1 | tail -3`" in said
    assert "+ FAILED (failures=1)" in said
    assert "That fails the run." in project.replay(agent, "--allow-drift", code=1).stderr
    listed = project.run("diff", "run", "@last", "--fail-on", "results", code=1).stdout
    assert re.findall("«(.*?)»", listed) == ["OK", "FAILED (failures=1)"]
    assert "FAILED (failures=1)" in project.replay(agent, "--volatile-result", "bash").stderr
    assert "FAILED (failures=1)" in project.run("diff", "run", "@last", "--fail-on", "all").stdout


def test_allowed_drift_passes_and_leaves_a_mark(project, recorded):
    agent = recorded("cat price")
    (project / "price").write_text("6")
    said = project.replay(agent, "--allow-drift", "--out", "drifted").stderr
    assert "matching is loosened by --allow-drift" in said
    assert (
        "2 hits, 0 misses, 1 drift\n  Drift at exchange 1, in the result of bash `cat price`"
        in said
    )
    (project / "price").write_text("7")
    project.replay(agent, name="drifted", code=1)


def test_doctor_offers_a_rule_for_what_varies_and_none_for_a_regression(project, recorded):
    agent = recorded("echo worker $$", "echo total $(cat price)")
    (project / "price").write_text("6")
    said = project.run("doctor", "run", "--", *agent, code=1)
    assert tomllib.loads(said.stdout) == {"volatile": [r"worker \d+"]}
    assert "this is a change and not noise" in said.stderr
    assert "- total 5\n    + total 6" in said.stderr
    assert "every request matches" not in said.stderr


def test_a_users_rule_is_printed_used_and_marked(project, recorded):
    agent = recorded("echo worker $$")
    (project / "playhead.toml").write_text("[noise.workers]\ntext = 'worker (\\d+)'\n")
    printed = tomllib.loads(project.run("noise", env={"PYTHONIOENCODING": "ascii"}).stdout)
    assert printed["noise"]["pytest"]["what"]
    assert printed["tool"]["playhead"]["noise"] == {"workers": {"text": r"worker (\d+)"}}
    said = project.replay(agent).stderr
    assert "matching is loosened by noise.workers" in said
    assert "Known noise in tools' results: workers" in said
    project.run("diff", "run", "@last", "--fail-on", "all")


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ("text = '('", "noise.mine"),
        ("txet = 'a'", "unknown field `txet`"),
        ("kind = 'odd'\ntext = 'a'", "'odd'"),
        ("tool = 'a'", "needs `text`"),
        ("off = true", "no such rule"),
        ("kind = 'order'\ntext = '.+'", "needs `tool`, `command` or `within`"),
    ],
)
def test_a_broken_rule_is_named(project, rule, complaint):
    (project / "playhead.toml").write_text(f"[noise.mine]\n{rule}\n")
    assert complaint in project.run("noise", code=2).stderr
