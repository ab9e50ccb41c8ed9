import json
import os
import re
import select
from pathlib import Path

import pytest

from playhead.agent_config.hooks.config import load
from playhead.agent_config.hooks.events import make_event
from playhead.agent_config.hooks.firing import fire
from playhead.agent_config.hooks.matching import holds, javascript_regex, matches
from playhead_core.errors import PlayheadError
from tests.playhead.agent_config.lint.workspace import hooks, write

SETTINGS = ".claude/settings.json"
LS = make_event("PreToolUse", tool="Bash", input={"command": "ls"})


def prints(**output):
    return f"echo '{json.dumps(output)}'"


def permits(decision, /, **more):
    return prints(
        hookSpecificOutput={"hookEventName": "PreToolUse", "permissionDecision": decision}, **more
    )


def fired(*handlers, event=LS):
    write(SETTINGS, hooks(*handlers, event=event["hook_event_name"]))
    return fire(load(Path()), event)


# fmt: off
@pytest.mark.parametrize(("handlers", "decision", "reason"), [
    (["true"], "none", ""),
    (["echo no >&2; exit 2"], "block", "no"),
    (["echo oops >&2; exit 1"], "none", "exit 1: oops"),
    ([permits("deny") + "; exit 1"], "block", ""),
    ([permits("allow") + "; exit 2"], "block", ""),
    ([permits("allow", decision="block", reason="old")], "block", "old"),
    ([prints(decision="approve")], "allow", ""),
    (["echo hello; " + permits("deny")], "none", ""),
    ([permits("block")], "none", "permissionDecision must be one of"),
    ([permits("deny", reason=None)], "none", "reason cannot be null"),
    ([prints(hookSpecificOutput={"permissionDecision": "deny"})], "none", "needs \"hookEventName\""),
    ([prints(permissionDecision="deny")], "none", "ignored outside hookSpecificOutput"),
    ([prints(**{"continue": False})], "none", "holds back no tool"),
    ([{"command": "exit 1", "onFailure": "block"}], "block", "exit 1"),
    ([{"command": "exit 2", "async": True}], "none", "async"),
    ([{"command": "exit 2", "if": "Bash(rm *)"}], "none", "no hook matches"),
    ([{"command": "no-such-program", "args": []}], "none", "could not start"),
    (["yes"], "none", "more than 16 MiB"),
    (["true", permits("allow")], "allow", ""),
    ([permits("ask"), permits("allow")], "ask", ""),
    ([permits("ask"), permits("defer")], "defer", ""),
    ([permits("defer"), permits("deny"), permits("allow")], "block", ""),
    ([permits("allow"), {"type": "prompt", "prompt": "Safe?"}], None, "not run"),
    (["exit 2", {"type": "prompt", "prompt": "Safe?"}], "block", ""),
])
def test_decisions(handlers, decision, reason):
    firing = fired(*handlers)
    assert firing.decision == decision
    assert reason in firing.reason


@pytest.mark.parametrize(("event", "command", "decision"), [
    ("PermissionRequest", "exit 2", "none"),
    ("PermissionRequest", prints(hookSpecificOutput={"hookEventName": "PermissionRequest", "decision": {"behavior": "deny"}}), "block"),
    ("PostToolUse", prints(decision="block"), "block"),
    ("UserPromptSubmit", prints(**{"continue": False}), "block"),
    ("Stop", "exit 2", "block"),
    ("SessionStart", "exit 2", "none"),
    ("WorktreeCreate", "exit 1", "block"),
])
def test_each_event_has_its_own_rules(event, command, decision):
    tool = "Bash" if event.startswith("P") else None
    assert fired(command, event=make_event(event, tool=tool)).decision == decision


@pytest.mark.parametrize(("matcher", "yes", "no"), [
    ("Edit", "Edit", "NotebookEdit"),
    ("Edit|Write, Read", "Read", "read"),
    ("Edit.*", "NotebookEdit", "Write"),
    ("Task", "Agent", "TaskCreate"),
    ("mcp__a-b__c", "mcp__a-b__c", "mcp__a-b__cd"),
    ("^Bash$", "Bash", "Bash\n"),
    (r"(?<a>o)\k<a>", "Tool", "Tol"),
    (r"^\A[^]\Z", "A\nZ", "b"),
    (r"^[\w-.]+$", "a-b.c", "é"),
    ("^a{,2}|[]", "a{,2}", "aa"),
])
def test_matchers(matcher, yes, no):
    assert matches(matcher, make_event("PreToolUse", tool=yes))
    assert not matches(matcher, make_event("PreToolUse", tool=no))


@pytest.mark.parametrize(("condition", "tool", "value", "runs"), [
    ("Bash(git *)", "Bash", "A=b git push", True),
    ("Bash(git:*)", "Bash", "npm test && git", True),
    ("Bash(git *)", "Bash", "for a in b; do timeout 3 git log; done", True),
    ("Bash(git *)", "Bash", 'echo "$(git log)"', True),
    ("Bash(git *)", "Bash", "cat <<E\nhi\nE", True),
    ("Bash(git *)", "Bash", "echo 'a; git log' $(date)", False),
    ("Bash(git push *)", "Bash", "echo $(date)", True),
    ("Bash(git push *)", "Bash", "git pull", False),
    ("Bash(ls *)", "Bash", "lsblk", False),
    ("Bash(ls)", "Bash", "ls > out.txt", True),
    ("Edit(*.ts)", "Edit", "/p/src/a.ts", True),
    ("Edit(*.ts)", "Edit", "/elsewhere/a.ts", False),
    ("Edit(*.ts)", "Write", "/p/a.ts", False),
    ("Read(src/**)", "Read", "/p/src/a/b", True),
    ("Read(src/**)", "Read", "/p/vendor/src/a", False),
    ("Read(**/src/**)", "Read", "/p/vendor/src/a", True),
    ("Read(//etc/*)", "Read", "/p/../etc/hosts", True),
    ("WebFetch(domain:*.a.test)", "WebFetch", "https://b.c.A.test/x", True),
    ("WebFetch(domain:*.a.test)", "WebFetch", "https://a.test", False),
    ("mcp__shop__pay", "mcp__shop__pay", "", True),
    ("mcp__shop", "mcp__shop__pay", "", False),
    ("Grep(a)", "Grep", "", None),
])
def test_conditions(condition, tool, value, runs):
    event = make_event("PreToolUse", tool=tool, input=dict.fromkeys(("command", "file_path", "url"), value))
    assert holds(condition, event, Path("/p")) is runs
# fmt: on


@pytest.mark.parametrize("source", ["*a", "a++", "(?P<a>b)", "(?>a)", "(a", "[a", "a\\"])
def test_what_javascript_refuses(source):
    with pytest.raises(re.error):
        javascript_regex(source)


def test_a_timeout_ends_the_whole_group_and_decides_nothing():
    os.mkfifo("held")
    with open(os.open("held", os.O_RDONLY | os.O_NONBLOCK)) as held:
        firing = fired(
            {"command": f"exec 3> held; sleep 60 & {permits('deny')}; wait", "timeout": 0.5}
        )
        # The pipe ends once the last process that holds it has.
        assert select.select([held], [], [], 30)[0]
    assert (firing.decision, firing.reason) == ("none", "timed out after 0.5 s")


def test_hooks_run_side_by_side():
    waits = {"command": "until [ -e go ]; do sleep 0.01; done; exit 2", "timeout": 20}
    assert fired(waits, "touch go").decision == "block"


def test_what_a_hook_is_given(monkeypatch):
    for name in ("ANTHROPIC_AUTH_TOKEN", "AWS_SECRET_ACCESS_KEY", "NEW_VENDOR_API_KEY"):
        monkeypatch.setenv(name, "withheld")
    given = hooks("cat > event; env > env; echo ran >> runs")
    write(SETTINGS, given | {"env": {"LIMIT": "20", "OPENAI_API_KEY": "withheld"}})
    write(".claude/settings.local.json", given)
    arguments = {"command": "$(touch ran) `touch ran`\n'\"\ud83d" + "a" * 300_000}
    fire(load(Path()), make_event("PreToolUse", tool="Bash", input=arguments))
    event, env = json.loads(Path("event").read_text()), Path("env").read_text()
    assert (event["tool_input"], event["cwd"]) == (arguments, str(Path.cwd()))
    assert {"LIMIT=20", f"CLAUDE_PROJECT_DIR={Path.cwd()}"} <= set(env.splitlines())
    assert "withheld" not in env
    assert not Path("ran").exists()
    assert Path("runs").read_text() == "ran\n"


def test_plugins_and_front_matter():
    write("plugin/guard.sh", '#!/bin/sh\necho "$1" >&2; exit 2', 0o755)
    handler = {"command": "${CLAUDE_PLUGIN_ROOT}/guard.sh", "args": ["$HOME; a"]}
    assert (
        fire(load(Path(), [write("plugin/hooks/hooks.json", hooks(handler))]), LS).reason
        == "$HOME; a"
    )
    agent = write(".claude/agents/a.md", f"---\n{json.dumps(hooks('exit 2', event='Stop'))}\n---\n")
    assert fire(load(Path(), [agent]), make_event("SubagentStop")).decision == "block"


def test_local_settings_can_turn_hooks_off():
    write(".claude/settings.local.json", {"disableAllHooks": True})
    assert fired("exit 2").answers == []


def test_the_home_folders_settings_are_read_only_if_named():
    own = write(Path.home() / SETTINGS, hooks("exit 2"))
    assert fired("true").decision == "none"
    with pytest.raises(PlayheadError, match="only if they are named"):
        load(Path.home())
    named = load(Path(), [own])
    assert (fire(named, LS).decision, named.project) == ("block", Path.cwd())
