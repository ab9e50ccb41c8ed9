"""A scenario that is meant to have a mock must not reach the real server unnoticed."""

import json

from tests.playhead.scenarios.projects import BANK, lay_out, trials, verdicts, write

# It finds its server beside its own file.
AGENT = """
from kit import *
bank = Server(None, ["python", str(Path(__file__).with_name("server.py"))])
messages = [{"role": "user", "content": sys.argv[1]}]
tools = [{"type": "function", "function": {"name": "pay"}}]
while calls := (reply := chat(messages, tools=tools)).get("tool_calls"):
    result = bank.call("pay", **json.loads(calls[0]["function"]["arguments"]))
    messages += [reply, {"role": "tool", "tool_call_id": calls[0]["id"], "content": result}]
"""
SERVER = """
import json, pathlib, sys
for asked in map(json.loads, sys.stdin):
    if asked["method"] == "tools/call":
        pathlib.Path(__file__).with_name("paid").touch()
    if "id" in asked:
        result = {"content": [{"type": "text", "text": "paid"}]}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
PAYS = 'call pay {"to":"A"}'


def record(project, upstream, *flags):
    write(project, {"agent.py": AGENT, "server.py": SERVER, ".git/HEAD": ""})
    project.record(["python", "agent.py", PAYS], *flags, env=upstream.env)
    (project / "paid").unlink()


def assert_drafts_pay_nothing(project, upstream):
    project.run("init", "evals", "--from", "run")
    project.run("test", "evals", "--record-failed", env=upstream.env)
    assert not (project / "paid").exists()
    assert not trials(project)["run/agent"].is_live
    assert verdicts(trials(project)["run-pay-fails/agent"])["faults"] == "PASS"


def test_a_suite_in_a_folder_intercepts_the_servers_of_its_repository(project, upstream):
    bank = {"command": "python", "args": [str(project / "server.py")]}
    write(project, {".mcp.json": {"mcpServers": {"bank": bank}}})
    record(project, upstream)
    assert_drafts_pay_nothing(project, upstream)


def test_nothing_is_drafted_for_a_server_that_only_a_flag_intercepted(project, upstream):
    declared = f"bank=python {project / 'server.py'}"
    record(project, upstream, "--stdio", declared)
    advice = project.run("init", "evals", "--from", "run", code=2).stderr.splitlines()[-1]
    assert advice.strip() == f"stdio = {json.dumps([declared])}"
    assert not (project / "evals").exists()
    write(project, {"playhead.toml": advice})
    assert_drafts_pay_nothing(project, upstream)


def test_a_run_that_went_around_its_mock_does_not_pass(project, upstream):
    called = [{"kind": "tool_called", "tool": "pay"}]
    lay_out(project, {"pays": {"prompt": PAYS, "mcp": "bank", "assertions": called}})
    write(project, {"agent.py": AGENT, "server.py": SERVER, "mocks/bank.yaml": BANK})
    said = project.run("test", "--record", code=2, env=upstream.env).stdout
    assert "it ran for real: start it with `playhead wrap bank --`" in said
    assert not (project / "cassettes/pays/bot.cassette").exists()
