"""A project's own `.env` and settings, and `lint` and `scrub`, through the commands."""

import json

import pytest

from playhead_core.cassette import save
from tests.core.test_secrets import BODY
from tests.replayer.offline import chat, recording
from tests.support.project import stored_bytes


@pytest.mark.parametrize("name", [".env", ".env.local"])
def test_the_agents_own_env_file_is_learnt_from(project, upstream, name):
    (project / name).write_text(f"# shop\nexport SHOP_PASSWORD='{BODY}'\n")
    agent = project.agent(f"""
        from dotenv import dotenv_values
        ask("It is " + dotenv_values({name!r})["SHOP_PASSWORD"])
    """)
    project.record(agent, env=upstream.env)
    upstream.stop()
    assert BODY.encode() not in stored_bytes(project / "cassettes/run.cassette")
    (project / name).write_text("SHOP_PASSWORD=plum\n")
    project.replay(agent)


@pytest.mark.parametrize("pattern", ["open sesame now", r"open \w+ now"])
def test_a_scrubbed_phrase_replays_for_the_unchanged_agent_only(project, upstream, pattern):
    agent = project.agent("ask(f\"Say {os.environ.get('WORDS', 'open sesame now')} to it\")")
    project.record(agent, env=upstream.env)
    upstream.stop()
    project.run("scrub", "--secret", pattern)
    assert b"sesame" not in stored_bytes(project / "cassettes/run.cassette")
    project.replay(agent)
    project.replay(agent, env={"WORDS": "shut sesame now"}, code=1)


def test_lint_says_how_sure_it_is_and_a_setting_exempts_a_value(project):
    texts = f"DB_PASSWORD={BODY}", f"/a?key={BODY[::-1]}", 'password = "hunter2222"'
    save(recording(*map(chat, texts)), project / "a.cassette")

    def found(code):
        rows = json.loads(project.run("lint", "a.cassette", "--format", "json", code=code).stdout)
        return [(row["severity"], row["message"].partition(" in ")[0]) for row in rows]

    suspect = ("warning", "suspect value")
    assert found(1) == [("error", "named credential"), ("error", "possible credential"), suspect]
    project.run("scrub", "a.cassette")
    assert found(0) == [suspect]
    (project / "playhead.toml").write_text('not-secret = ["hunter2222"]')
    assert found(0) == []


def test_a_miss_for_want_of_a_token_names_the_dummy_that_replays(project, upstream):
    agent = project.agent("ask(f\"Open /feed?token={os.environ.get('SHOP_TOKEN', '')} now\")")
    project.record(agent, env=upstream.env | {"SHOP_TOKEN": BODY})
    assert "set the variable to `dummy`" in project.replay(agent, code=1).stderr
    project.replay(agent, env={"SHOP_TOKEN": "dummy"})
