"""The upstream that a base-URL variable names."""

import pytest

from playhead_core.errors import PlayheadError
from playhead_recorder.environment import base_urls_in


@pytest.mark.parametrize(
    ("value", "url"),
    [
        (":8900", "http://127.0.0.1:8900"),
        ("https://:8900/", "https://127.0.0.1:8900/"),
        ("0.0.0.0", "http://0.0.0.0:11434"),
        ("gpu.test/ollama", "http://gpu.test:11434/ollama"),
        ("gpu.test:8900/a:b", "http://gpu.test:8900/a:b"),
        ("https://gpu.test", "https://gpu.test"),
        ("[::1]", "http://[::1]:11434"),
        ("::1", "http://[::1]:11434"),
        ('"[::1]:8900"', "http://[::1]:8900"),
    ],
)
def test_ollama_host_is_read_as_its_clients_do(value, url):
    assert base_urls_in({"OLLAMA_HOST": value}) == {"OLLAMA_HOST": url}


@pytest.mark.parametrize("value", [":port", "ftp://gpu.test"])
def test_a_bad_ollama_host_is_named(value):
    with pytest.raises(PlayheadError, match="OLLAMA_HOST is not"):
        base_urls_in({"OLLAMA_HOST": value})


def test_a_run_inside_another_has_the_true_upstream(project, upstream):
    agent = project.agent('print(ask("hello"))')
    inner = ["playhead", "record", "inner", "--", *agent]
    assert project.record(inner, env=upstream.env).stdout == "You said: hello\n"
    for cassette in (project.cassette(), project.cassette("inner")):
        assert cassette.header.setup.base_urls == upstream.env
        urls = [each.request.url for each in cassette.exchanges]
        assert urls == [f"{upstream.url}/v1/chat/completions"]
    # An inner recording is answered by the outer replay, and an inner replay needs neither.
    assert project.replay(inner).stdout == "You said: hello\n"
    assert project.replay(agent, name="inner").stdout == "You said: hello\n"
    inner_replay = ["playhead", "replay", "inner", "--", *agent]
    assert project.replay(inner_replay, "--allow-unplayed").stdout == "You said: hello\n"

    around = project.replay(["env", "no_proxy=*", *inner], code=1)
    assert "_BASE_URL leads to another Playhead run" in around.stderr
    assert len(upstream.requests) == 1


def test_a_gateway_whose_path_looks_like_a_runs_is_left_alone():
    given = {"OPENAI_BASE_URL": "http://gateway.test/team/https/api.openai.com/v1"}
    assert base_urls_in(given | {"PLAYHEAD_URL": "http://127.0.0.1:1/other"}) == given
