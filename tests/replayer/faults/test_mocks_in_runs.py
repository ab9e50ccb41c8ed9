"""The ways by which an agent reaches a mock, and what a run keeps of it."""

import json
import os
from pathlib import Path

import pytest

from playhead.engine.overrides import Overrides
from playhead.engine.setup import prepare
from playhead.project.settings import Settings
from playhead_core.errors import PlayheadError
from playhead_replayer import mocks
from tests.replayer.faults.runs import TILL, calling, till, via_listener

PAY = ("pay", {"amount": 5})


def test_a_declared_program_is_never_started_and_the_flags_need_no_repeating(project):
    (project / "till.yaml").write_text(TILL)
    (project / "script.yaml").write_text("turns: [{say: Hello}]")
    (project / "faults.yml").write_text("faults: [{kind: error, tool: pay, message: Shut}]")
    (project / "playhead.toml").write_text('via = "base-url"')
    (project / ".mcp.json").write_text('{"mcpServers": {"till": {"command": "not-installed"}}}')
    agent = project.agent("""
        till = Server(None, ["not-installed"])
        print(ask("Hi"), till.call("pay", amount=1), till.call("pay", amount=2))
    """)
    flags = ["--mock", "till.yaml", "--script", "script.yaml", "--faults", "faults.yml"]
    assert project.record(agent, *flags).stdout == "Hello Shut paid in full\n"
    assert project.cassette().footer.mocks["till"].after == {"paid": [2]}
    assert project.replay(agent).stdout == "Hello Shut paid in full\n"


def test_a_mock_answers_at_its_declared_url_even_if_that_host_is_passed(runs, upstream):
    url = f"{upstream.url}/mcp"
    (runs.project / ".mcp.json").write_text(json.dumps({"mcpServers": {"till": {"url": url}}}))
    agent = calling(lambda: via_listener(f"{url}/"), PAY)
    run = runs.record(agent, mock_file=TILL, pass_=[upstream.host])
    assert run.returned == ["paid in full"]
    assert [call.server for call in run.tool_calls] == ["till"]
    assert not upstream.requests


def test_the_config_lists_a_mock_and_a_replay_owes_it_nothing(runs):
    def listed():
        servers = json.loads(Path(os.environ["PLAYHEAD_MCP_CONFIG"]).read_text())["mcpServers"]
        assert servers == {
            "my-till": {"type": "http", "url": os.environ["PLAYHEAD_MCP_MY_TILL_URL"]}
        }
        return servers["my-till"]["url"]

    named = TILL.replace("name: till", "name: my-till")
    runs.record(calling(listed, PAY), mock_file=named)
    run = runs.replay(calling(listed, ("pay", {"amount": 9})), mock_file=named)
    assert (run.summary.hits, run.summary.unplayed) == (0, 0)
    assert run.cassette.footer.mocks["my-till"].after == {"paid": [9]}


def test_a_mock_that_fails_in_itself_is_playheads_error(runs):
    run = runs.replay(calling(till, PAY), mock_file=TILL.replace("amount", "amount / 0"), code=2)
    assert run.summary.error.startswith("The mock till failed: ")
    assert run.summary.error in run.said


def test_a_coding_agent_is_given_each_mock_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("mock.yaml").write_text(TILL)
    mock = mocks.load(Path("mock.yaml"))
    _, option = prepare(Settings(), ["claude"], overrides=Overrides([mock])).launch.command
    given = json.loads(option.partition("=")[2])["mcpServers"]
    assert given["till"]["args"] == ["wrap", "till", "--", "false"]
    with pytest.raises(PlayheadError, match="two mocks are named alike: till and till"):
        prepare(Settings(), ["claude"], overrides=Overrides([mock, mock]))
