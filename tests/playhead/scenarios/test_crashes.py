"""What a user is told when an agent fails in its workspace, and that the advice works."""

from tests.playhead.scenarios.projects import AGENT, SAYS_HELLO, checks, lay_out, trials, write

# As an agent on the MCP SDK does, it greets its server first and fails inside a task group.
READS_A_PROMPT = AGENT.replace(
    "messages = []",
    """
try:
    messages = [{"role": "system", "content": Path("system.md").read_text()}]
except OSError as error:
    raise ExceptionGroup("unhandled errors in a TaskGroup", [error])
""",
)
ASSERTS = {"assertions": [{"kind": "budget", "max_turns": 5}]}
ADVICE = "copy or link the files that it needs into scenarios/assets/"


def test_an_agent_that_misses_a_file_of_the_project(project, upstream):
    lay_out(project, {"greets": {"prompt": "Hi.", "mcp": "bank", **ASSERTS}})
    write(project, {"agent.py": READS_A_PROMPT, "system.md": "Be kind."})
    said = project.run("test", "--record", code=2, env=upstream.env).stdout
    assert "exited with 1: FileNotFoundError: [Errno 2] No such file" in said
    assert ADVICE in said
    assert not (project / "cassettes/greets/bot.cassette").exists()

    (project / "scenarios/assets").mkdir()
    (link := project / "scenarios/assets/system.md").symlink_to("../../system.md")
    project.run("test", "--record-failed", env=upstream.env)

    link.unlink()
    assert ADVICE in project.run("test", code=2).stdout
    assert not trials(project)["greets/bot"].is_stale


def test_a_crash_is_shown_beside_the_calls_that_it_left_unplayed(project, upstream):
    lay_out(project, {"talks": {"prompt": "Hi.", "follow_ups": ["Bye."], **ASSERTS}})
    write(project, {"agent.py": f"{AGENT}    raise KeyError('colour')"})
    project.run("test", "--record", code=1, env=upstream.env)
    assert "To replace it, add --record" in project.run("test", code=1).stdout

    write(project, {"agent.py": AGENT})
    project.run("test", "--record", env=upstream.env)
    write(project, {"agent.py": f"{AGENT}    raise KeyError('colour')"})
    assert "exited with 1: KeyError: 'colour'" in project.run("test", code=1).stdout


def test_the_cause_is_quoted_and_not_a_launchers_last_line(project):
    endings = {
        "node": ("TypeError: x is not a function", "    at main (a.js:1)\n\nNode.js v22.1.0"),
        "npm": ("npm error enoent Error: ENOENT: open", "npm error A complete log is in: /x"),
        "make": ("set SHOP_URL", "make: *** [Makefile:2: run] Error 1"),
        "plain": ("giving up", ""),
    }
    said = {name: f"OSError: retried\n{cause}\n{end}" for name, (cause, end) in endings.items()}
    said["make"] = "\n".join(endings["make"])
    agent = {"command": ["sh", "-c", 'echo "$SAID" >&2; exit 1']}
    fails = {"agent": agent, "script": SAYS_HELLO, **ASSERTS}
    lay_out(project, {name: fails | {"env": {"SAID": text}} for name, text in said.items()})
    project.run("test", code=2)
    for trial in trials(project).values():
        first = checks(trial)["run"].message.splitlines()[0]
        assert first.endswith(f"exited with 1: {endings[trial.scenario][0]}")
