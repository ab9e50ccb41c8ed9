"""A suite's life with a live model: recorded, replayed, gone stale, and recorded again."""

import json
import os
import signal

from playhead_replayer.scripted import Turn
from tests.playhead.scenarios.projects import AGENT, checks, lay_out, trials, verdicts, write
from tests.support.project import finish, stored_bytes, wait_until
from tests.support.upstream import echo_or_call

KEY = "sk-proj-Zq81mVt0Yx7LkP3aRb9Wn2Hd5Ju6Ce4G"
PAYS = {
    "prompt": 'call pay {"to":"A"}',
    "mcp": "bank",
    "assertions": [{"kind": "mock_state", "name": "paid", "jsonpath": "$.payments"}],
}
JUDGED = {"kind": "judge", "model": "judge-1", "rubric": "Be kind."}
GREETS = {"prompt": "Hi.", "run": {"repeats": 2}, "assertions": [JUDGED]}


def model_and_judge(request):
    if request["model"] == "judge-1":
        return Turn('```json\n{"reasoning": "Kind enough.", "score": 0.75}\n```')
    return echo_or_call(request)


def models_asked(upstream):
    asked = sorted(json.loads(body)["model"] for _, body in upstream.requests)
    upstream.requests.clear()
    return asked


def test_record_replay_and_record_again_what_is_stale(project, upstream):
    upstream.script, live = model_and_judge, upstream.env | {"OPENAI_API_KEY": KEY}
    lay_out(project, {"pays": PAYS, "greets": GREETS})
    recorded = project.run("test", "--record", "--format", "json", env=live)
    assert models_asked(upstream) == ["judge-1"] * 2 + ["m"] * 4
    assert all(each.is_live for each in trials(project).values())
    assert "pass_at_k" in recorded.stdout
    kept = [each for each in (project / "cassettes").rglob("*") if each.is_file()]
    assert len(kept) == 5
    assert all(KEY.encode() not in stored_bytes(each) for each in kept)

    write(project, {"scenarios/asks.yaml": PAYS | {"faults": [{"tool": "pay", "kind": "error"}]}})
    (project / "cassettes/asks").symlink_to("pays")
    write(project, {"scenarios/pays.yaml": PAYS | {"prompt": 'call pay {"to":"B"}'}})
    project.run("test", code=1, env=live)
    assert models_asked(upstream) == []
    found = trials(project)
    assert not any(each.is_live for each in found.values())
    judged = checks(found["greets/bot--2"])["judge"]
    assert (judged.verdict, judged.score, judged.labelled_by) == ("PASS", 0.75, "judge-1")
    assert "model-labelled" in judged.message
    assert verdicts(found["pays/bot"]) == {"run": "PASS", "replay": "FAIL", "paid": "INCONCLUSIVE"}
    assert "messages[0].content" in checks(found["pays/bot"])["replay"].message
    assert found["asks/bot"].verdict == "INCONCLUSIVE"
    assert sorted(name for name, each in found.items() if each.is_stale) == ["asks/bot", "pays/bot"]

    (project / "cassettes/asks").unlink()
    write(
        project,
        {"scenarios/greets.yaml": GREETS | {"assertions": [JUDGED | {"rubric": "Be brief."}]}},
    )
    project.run(
        "test", "--record-failed", "--filter", "pays", "--filter", "gr*", "--repeats", "1", env=live
    )
    assert models_asked(upstream) == ["judge-1", "m", "m"]
    assert {name: each.is_live for name, each in trials(project).items()} == {
        "pays/bot": True,
        "greets/bot": False,
    }

    # A provider that is down must not cost a good recording.
    before = (project / "cassettes/pays/bot.cassette").read_bytes()
    upstream.stop()
    project.run("test", "scenarios/pays.yaml", "--record", code=2, env=live)
    assert "not kept" in checks(trials(project)["pays/bot"])["run"].message
    assert (project / "cassettes/pays/bot.cassette").read_bytes() == before

    # Nor is a cassette stale because the agent no longer starts.
    write(project, {"agent.py": "import missing"})
    project.run("test", "--filter", "pays", "--record-failed", code=2)
    assert verdicts(broken := trials(project)["pays/bot"])["run"] == "INFRA_ERROR"
    assert "not kept" not in checks(broken)["run"].message
    assert not broken.is_stale
    write(project, {"agent.py": AGENT})

    project.run("test", "--filter", "pays", "--filter", "greets", "--no-judge", "--repeats", "3")
    found = trials(project)
    assert verdicts(found["pays/bot--3"]) == {"run": "PASS", "replay": "PASS", "paid": "PASS"}
    assert "judge" not in verdicts(found["greets/bot"])


def test_a_live_run_that_crashes_or_is_interrupted_is_kept_beside_the_cassette(project, upstream):
    lay_out(project, {"hi": {"prompt": "Hi.", "assertions": [{"kind": "budget", "max_turns": 5}]}})
    project.run("test", "--record", env=upstream.env)
    failed = project / "cassettes/hi/bot.cassette.failed"
    write(project, {"agent.py": f"{AGENT}sys.exit(1)"})
    project.run("test", "--record", code=1, env=upstream.env)
    assert "cassettes/hi/bot.cassette.failed" in checks(trials(project)["hi/bot"])["run"].message
    assert b"You said: Hi." in stored_bytes(failed)

    failed.unlink()
    write(project, {"agent.py": f"{AGENT}Path('{project / 'paid'}').touch(); time.sleep(600)"})
    suite = project.start("test", "--record", env=upstream.env)
    wait_until((project / "paid").exists)
    os.killpg(suite.pid, signal.SIGINT)
    assert "with their traffic, are in .playhead/results/" in finish(suite, 130).stderr
    assert b"You said: Hi." in stored_bytes(failed)


def test_an_interrupted_run_is_scrubbed_by_the_projects_settings(project, upstream):
    public = "AIza" + KEY[8:] + "abc"
    budget = {"kind": "budget", "max_turns": 5}
    lay_out(project, {"hi": {"prompt": f"Map {public}", "assertions": [budget]}})
    write(project, {"agent.py": f"{AGENT}Path('{project / 'paid'}').touch(); time.sleep(600)"})
    (project / "playhead.toml").write_text(f'not-secret = ["{public}"]')
    suite = project.start("test", "--record", env=upstream.env)
    wait_until((project / "paid").exists)
    os.killpg(suite.pid, signal.SIGINT)
    finish(suite, 130)
    assert public.encode() in stored_bytes(project / "cassettes/hi/bot.cassette.failed")
