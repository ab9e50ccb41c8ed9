"""An agent that loads its key and base URL from a `.env` file, which is not committed."""

import pytest

from tests.core.test_secrets import BODY
from tests.support.project import stored_bytes

ASKS = """
    import dotenv, openai, anthropic
    dotenv.load_dotenv()
    asked = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
    print(openai.OpenAI().chat.completions.create(**asked).choices[0].message.content)
    print(anthropic.Anthropic().messages.create(max_tokens=9, **asked).content[0].text)
"""


def write_env(path, upstream):
    variables = upstream.env | {"OPENAI_API_KEY": f"a{BODY}", "ANTHROPIC_API_KEY": f"b{BODY}"}
    lines = [f'export {name}="{value}" # mine' for name, value in variables.items()]
    path.write_text("\r\n".join(["not a line", "GROQ_BASE_URL=nonsense", *lines]))


@pytest.mark.parametrize("folder", [".", "src"])
def test_a_replay_needs_neither_the_file_nor_a_flag(project, upstream, folder):
    (project / folder).mkdir(exist_ok=True)
    write_env(file := project / folder / ".env", upstream)
    agent = project.agent(ASKS, f"{folder}/agent.py")
    said = project.record(agent).stdout
    assert BODY.encode() not in stored_bytes(project / "cassettes/run.cassette")
    upstream.stop()
    file.unlink()
    assert project.replay(agent).stdout == said == "You said: hi\n" * 2


def test_a_file_that_is_still_there_has_the_say(project, upstream):
    write_env(project / ".env", upstream)
    project.record(project.agent("import dotenv; dotenv.load_dotenv(); ask('a')"))
    agent = project.agent("import dotenv; dotenv.load_dotenv(); ask('a'); ask('b')")
    assert "1 added" in project.replay(agent, "--record-misses").stderr
    (project / ".env").write_text("OPENAI_BASE_URL=https://other.example/v1")
    assert "other.example" in project.replay(agent, code=1).stderr


def test_a_url_that_the_agent_never_used_is_not_given_to_it(project, upstream):
    (project / ".env").write_text("GROQ_BASE_URL=https://unused.example")
    agent = project.agent("ask('a'); print(os.environ.get('GROQ_BASE_URL'))")
    project.record(agent, env=upstream.env)
    (project / ".env").unlink()
    assert project.replay(agent).stdout == "None\n"


def test_setting_every_base_url_may_not_hide_the_files(project, upstream):
    write_env(project / ".env", upstream)
    # It calls nobody, so that a failure here cannot reach a vendor.
    refused = project.record(["touch", "ran"], "--via", "base-url", code=2)
    assert "Export OPENAI_BASE_URL first." in refused.stderr
    assert not (project / "ran").exists()
    project.record(project.agent(ASKS), "--via", "base-url", env=upstream.env)
