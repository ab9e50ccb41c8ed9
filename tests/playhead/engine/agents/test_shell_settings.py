"""The settings by which an agent's commands would go past the hook of `--tools`."""

import shlex

import pytest

from playhead.engine.launch import check_shell_is_reached
from playhead_core import profiles
from playhead_core.errors import PlayheadError

POLICY = "codex -c shell_environment_policy"
SANDBOX = '{"sandbox": {"enabled": true}}'


@pytest.mark.parametrize(
    ("command", "given", "says"),
    [
        ("claude", {"CLAUDE_CODE_SHELL_PREFIX": "log"}, "the environment sets env.CLAUDE_CODE_"),
        ("claude", {"CLAUDE_CODE_SHELL": "/bin/zsh"}, None),
        ("claude", {".claude/settings.local.json": SANDBOX}, "local.json sets sandbox.enabled"),
        (f"claude --settings '{SANDBOX}'", {}, "--settings sets sandbox.enabled"),
        (
            f"claude --settings '{SANDBOX.replace('true', 'false')}'",
            {".claude/settings.json": SANDBOX},
            None,
        ),
        (f"{POLICY}.inherit=core", {}, "-c sets shell_environment_policy.inherit"),
        (f"{POLICY}.inherit=all", {}, None),
        (f"{POLICY}.include_only='[\"PATH\"]'", {}, "include_only"),
        (f"{POLICY}.include_only='[\"BASH_ENV\"]'", {}, None),
        (f"{POLICY}.exclude='[\"AWS_*\"]'", {}, None),
        (f"{POLICY}.exclude='[\"bash_*\"]'", {}, "exclude"),
        ("gemini", {"GEMINI_SANDBOX": "docker"}, "GEMINI_SANDBOX"),
        ("gemini", {"GEMINI_SANDBOX": "false"}, None),
        ("opencode", {"./opencode.jsonc": '{"shell": "bash", // mine\n}'}, "sets shell"),
        ("pi", {".pi/settings.json": '{"shellPath": "/bin/zsh"}'}, "sets shellPath"),
        ("pi", {".pi/settings.json": '{"shellPath": "/opt/bash"}'}, None),
    ],
)
def test_only_a_setting_that_avoids_the_hook_is_refused(
    tmp_path, monkeypatch, command, given, says
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    environ = {name: value for name, value in given.items() if "/" not in name}
    for name in given.keys() - environ.keys():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(given[name])
    words = shlex.split(command)
    if says:
        with pytest.raises(PlayheadError, match=says):
            check_shell_is_reached(profiles.profile(words[0]), words, environ)
    else:
        check_shell_is_reached(profiles.profile(words[0]), words, environ)
