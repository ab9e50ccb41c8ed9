"""A profile from the command line to the cassette, with a script in the agent's place."""

import sys

SCRIPT = """
import json, os, sys
from kit import *
server = json.loads(sys.argv[1].partition("=")[2])["mcpServers"]["bare"]
Server(None, [server["command"], *server["args"]]).close()
print(ask(env["DISABLE_AUTOUPDATER"], metadata={"user_id": str(os.getpid())}))
"""


def test_a_command_named_claude_gets_its_profile(project, upstream):
    (project / "claude").write_text(f"#!{sys.executable}{SCRIPT}")
    (project / "claude").chmod(0o755)
    env = {"OPENAI_BASE_URL": f"{upstream.url}/v1"}
    recorded = project.record(["./claude"], "--mcp", "bare=python -m bare_server", env=env)
    assert recorded.stderr.startswith("playhead: using the profile for Claude Code\n")
    header = project.cassette().header
    assert (header.setup.agent, header.setup.ignore) == ("claude", [])
    assert header.command == ["./claude"]
    assert project.replay(["./claude"]).stdout == recorded.stdout
    project.run("diff", "run", "@last", "--fail-on", "all")
    assert "metadata.user_id" in project.replay(["./claude"], "--exact", code=1).stderr
