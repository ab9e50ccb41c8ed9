"""Choosing a profile, finding the agent's servers, and starting it with no login."""

import json
import os
import re
import tomllib

import pytest

from playhead.engine.launch import choose_profile
from playhead.engine.setup import dummy_keys, prepare
from playhead.project.settings import Settings
from playhead_core import profiles
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Request
from playhead_core.hosts import patterns
from playhead_core.run_info import Setup
from playhead_recorder.routing import Bypass, Router
from tests.analysis.traffic import Agent, exchange

SHOP = {"mcpServers": {"shop": {"command": "python", "args": ["shop.py"]}}}
WRAPPED = ["wrap", "shop", "--", "python", "shop.py"]


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "home")})
    monkeypatch.chdir(tmp_path)


def write(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w") as file:
        file.write(text)


@pytest.mark.parametrize("name", profiles.names())
def test_every_profile_is_whole(name):
    profile = profiles.profile(name)
    command = profile.task.command_for("fix {model}", "small")
    assert choose_profile(None, command, None) == name
    assert command[-1].endswith("fix {model}")
    assert "small" in command
    launch = profile.launch
    patterns(*launch.drop, *launch.drop_in_replay, *launch.downloads)
    for place in profile.matching.varies:
        assert re.compile(place.text).groups == 1
        assert not re.search(place.within or place.text, "")


@pytest.mark.parametrize(
    ("asked", "command", "recorded", "chosen"),
    [
        (None, "/opt/bin/claude -p hi", None, "claude"),
        (None, "npx -y @openai/codex@0.1 exec", None, "codex"),
        (None, "uvx mini-swe-agent==2.4.6 -t hi", None, "mini"),
        (None, "mini-swe-agent -t hi", None, "mini"),
        (None, "python claude", None, None),
        (None, "npx", None, None),
        (None, "./ask.sh", "gemini", "gemini"),
        ("pi", "claude", "gemini", "pi"),
        ("none", "claude", "claude", None),
    ],
)
def test_the_flag_comes_before_the_command_and_the_cassette(asked, command, recorded, chosen):
    assert choose_profile(asked, command.split(), recorded) == chosen


def test_a_cassette_cannot_name_a_file_as_its_profile():
    write("mine.toml", 'title = "Mine"')
    assert profiles.profile(os.path.abspath("mine")).title == ""


@pytest.mark.parametrize(
    ("command", "path", "text"),
    [
        (["claude"], "home/.claude.json", json.dumps(SHOP)),
        (["claude"], "home/.claude.json", json.dumps({"projects": {"HERE": SHOP}})),
        (["claude", "--mcp-config", "a.json", "b.json"], "b.json", json.dumps(SHOP)),
        (["claude", f"--mcp-config={json.dumps(SHOP)}"], "unused", ""),
        (["copilot", "--additional-mcp-config", "@a.json"], "a.json", json.dumps(SHOP)),
        (["gemini"], ".gemini/settings.json", f"// Ours\n{json.dumps(SHOP)}"),
        (["codex", "-c", "mcp_servers.shop.command=python"], "home/.codex/config.toml", "[mcp_servers.shop]\nargs = ['shop.py']"),
        (["opencode"], "opencode.jsonc", '{"$schema": "https://a.example", "mcp": {"off": {"enabled": false, "command": "x"}, "shop": {"type": "local", "command": ["python", "shop.py"],},}}'),
    ],
)  # fmt: skip
def test_servers_are_found_where_the_agent_declares_them(command, path, text):
    write(path, text.replace("HERE", os.getcwd()))
    setup, launch = prepare(Settings(), command)
    assert setup.stdio == {"shop": ["python", "shop.py"]}
    assert launch.command == command


def test_a_server_is_added_in_each_agents_own_way():
    adding = Settings(mcp=["shop=python shop.py"])
    _, option, *rest = prepare(adding, ["claude", "-p", "hi"]).launch.command
    assert json.loads(option.partition("=")[2])["mcpServers"]["shop"]["args"] == WRAPPED
    assert rest == ["-p", "hi"]
    assignment = prepare(adding, ["npx", "@openai/codex", "exec"]).launch.command[3]
    assert tomllib.loads(assignment)["mcp_servers"]["shop"]["args"] == WRAPPED
    os.environ["OPENCODE_CONFIG_CONTENT"] = '{"theme": "dark"}'
    config = json.loads(prepare(adding, ["opencode"]).launch.variables["OPENCODE_CONFIG_CONTENT"])
    assert (config["theme"], config["mcp"]["shop"]["command"][1:]) == ("dark", WRAPPED)


def test_a_replay_adds_the_personal_servers_that_it_lacks_but_not_their_commands():
    recorded = Agent().lists("shop").lists("of_the_project")
    stdio = {"shop": ["python", "shop.py"], "of_the_project": ["a"], "unused": ["b"]}
    recorded.header.setup = Setup(agent="claude", stdio=stdio, personal_servers=["shop", "unused"])
    _, option = prepare(Settings(), ["claude"], recorded.cassette).launch.command
    assert '["wrap", "shop", "--", "false"]' in option
    write("home/.claude.json", json.dumps(SHOP))
    assert prepare(Settings(), ["claude"], recorded.cassette).launch.command == ["claude"]


def test_a_replay_limits_retries_but_leaves_room_for_the_recorded_ones():
    def attempts(recorded):
        return prepare(Settings(), ["mini"], recorded).launch.variables.get(variable)

    variable = "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT"
    recorded = Agent().model(("1", "bash", {}))
    assert attempts(None) is None
    assert attempts(recorded.cassette) == "3"
    for _ in range(4):
        recorded.add(exchange(recorded.cassette.exchanges[0].request, {}, status=429))
    assert attempts(recorded.cassette) == "7"
    os.environ[variable] = "10"
    assert attempts(recorded.cassette) is None


def test_the_users_own_variables_stand():
    os.environ["PI_OFFLINE"] = "0"
    assert prepare(Settings(), ["pi"]).launch.variables == {"PI_TELEMETRY": "0"}


@pytest.mark.parametrize(
    ("settings", "command", "says"),
    [
        (Settings(agent="clod"), "claude", "there is no profile 'clod': --agent takes claude, "),
        (Settings(mcp=["a=b"]), "python", "needs a coding agent's profile"),
        (Settings(mcp=["a=b"]), "gemini", "takes no server from outside its own files"),
        (Settings(mcp=["a=b"], agent="claude"), "./ask.sh", "the command must be claude itself"),
        (Settings(mcp=["a.b=c"]), "codex", "--mcp takes a name of letters"),
        (Settings(mcp=["a"]), "codex", "--mcp takes 'NAME=COMMAND ARGS'"),
        (Settings(), "claude --mcp-config {", "cannot read the configuration in --mcp-config"),
    ],
)
def test_bad_input_is_named(settings, command, says):
    with pytest.raises(PlayheadError, match=re.escape(says)):
        prepare(settings, command.split())


@pytest.mark.parametrize(
    ("agent", "url", "headers", "variable"),
    [
        ("claude", "api.anthropic.com/v1/messages", [], "ANTHROPIC_API_KEY"),
        ("claude", "api.anthropic.com/v1/messages", [("anthropic-beta", "a,oauth-1")], "CLAUDE_CODE_OAUTH_TOKEN"),
        ("codex", "api.openai.com/v1/responses", [], "CODEX_API_KEY"),
    ],
)  # fmt: skip
def test_a_replay_logs_in_as_the_recording_did(agent, url, headers, variable):
    recorded = Agent().add(exchange(Request("POST", f"https://{url}", headers, {}), {})).cassette
    assert list(dummy_keys(recorded, agent, may_go_live=False)) == [variable]
    assert not dummy_keys(recorded, agent, may_go_live=True)


@pytest.mark.parametrize(
    ("agent", "url", "recording", "replaying"),
    [
        ("claude", "api.anthropic.com/api/claude_code/settings", Bypass.PASSED, Bypass.NOT_FOUND),
        ("codex", "chatgpt.com/backend-api/codex/models", Bypass.NOT_FOUND, Bypass.NOT_FOUND),
        ("opencode", "github.com/BurntSushi/ripgrep/releases/a.tgz", Bypass.PASSED, Bypass.PASSED),
        (None, "github.com/BurntSushi/ripgrep/releases/a.tgz", "http", "http"),
    ],
)
def test_side_requests_stay_off_the_timeline(agent, url, recording, replaying):
    routers = (Router(Setup(agent=agent), replaying=each) for each in (False, True))
    request = Request("GET", f"https://{url}")
    assert [router.route(request) for router in routers] == [recording, replaying]
