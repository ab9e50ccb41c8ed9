"""`--tools` for a coding agent, through real shells. The agent starts them as Claude Code does."""

import json
import shutil

import pytest

from playhead_core import profiles
from playhead_recorder.shell.shims import command_in
from tests.support.project import Project, stored_bytes

AGENT = """
import shlex, signal, subprocess, tempfile
from concurrent.futures import ThreadPoolExecutor

shell, folder = env.get("OTHER_SHELL") or env["CLAUDE_CODE_SHELL"], os.getcwd()
env["CLAUDECODE"] = "1"
subprocess.run([shell, "-c", "echo set-up >> ../shells"], check=True)

def bash(command, run_in_background=False, timeout=60, shell=shell):
    global folder
    with tempfile.NamedTemporaryFile("r") as last, tempfile.TemporaryFile("w+") as out:
        script = f"true && eval {shlex.quote(command)} < /dev/null && pwd -P >| {last.name}"
        script += env.get("NEW_ENDING", "")
        streams = {"stdout": out, "stderr": out, "start_new_session": True}
        process = subprocess.Popen([shell, "-c", script], cwd=folder, **streams)
        if run_in_background:
            background.append(process)
            while not out.tell():
                time.sleep(0.01)
        else:
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        folder = last.read().strip() or folder
        out.seek(0)
        return f"{out.read()}exit {process.poll()}"

background, messages = [], [{"role": "user", "content": "Go"}]
tools = [{"type": "function", "function": {"name": "Bash"}}]
while calls := (reply := chat(messages, tools=tools)).get("tool_calls"):
    messages.append(reply)
    run = lambda call: bash(**json.loads(call["function"]["arguments"]))
    for call, result in zip(calls, ThreadPoolExecutor().map(run, calls)):
        print(json.dumps(result))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
for process in background:
    print(process.poll())
    os.killpg(process.pid, signal.SIGTERM)
"""
COMMAND = ["python", "agent.py"]
RECORDING = ("--tools", "--agent", "claude", "--script", "script.yaml")
KEY = "sk-ant-api03-" + "Zq7xW2mK9pLr4TvB8nYc" * 4
STEPS = [
    'echo ran >> ../ran; echo $(<version); echo err >&2; echo "built in 0.$RANDOM"s',
    "mkdir out; cd out; pwd > where; cat ../../key >> where",
    "echo more >> where; echo 2 > ../version; bash -c 'ls'; exit 3",
    "kill -TERM $$",
]


def prepare(project, *turns):
    project.environ["OPENAI_BASE_URL"] = "https://api.openai.com/v1"
    project.agent(AGENT)
    (project / "version").write_text("1\n")
    (project / "../key").write_text(KEY + "\n")

    def call(each):
        return {"tool": "Bash", "arguments": {"command": each} if isinstance(each, str) else each}

    script = [{"call": [*map(call, it)] if isinstance(it, list) else call(it)} for it in turns]
    (project / "script.yaml").write_text(json.dumps({"turns": [*script, {"say": "Done."}]}))


def results(done):
    return [json.loads(line) for line in done.stdout.splitlines() if line != "None"]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("commands") / "work") as project:
        prepare(project, *STEPS)
        yield project, project.record(COMMAND, *RECORDING)


@pytest.fixture
def clone(project, recording):
    prepare(project, *STEPS)
    shutil.copytree(recording[0] / "cassettes", project / "cassettes")
    return project


def test_each_command_is_one_row_and_the_agents_own_shell_is_none(recording):
    project, done = recording
    assert results(done)[0].startswith("1\nerr\nbuilt in")
    assert "Left to run" not in done.stderr
    assert results(done)[1:] == ["exit 0", "where\nexit 3", "exit -15"]
    rows = project.sql("select tool, outcome, mcp_seq from tool_calls order by position")
    assert rows == [
        ("Bash", "ok", 1),
        ("Bash", "ok", 3),
        ("Bash", "error", 5),
        ("Bash", "error", 7),
    ]
    assert KEY.encode() not in stored_bytes(project / "cassettes/run.cassette")


def test_a_replay_runs_no_command_and_makes_the_same_files(clone, recording):
    assert clone.replay(COMMAND).stdout == recording[1].stdout
    assert not (clone / "../ran").exists()
    assert (clone / "../shells").read_text() == "set-up\n"
    assert (clone / "out/where").read_text() == f"{clone / 'out'}\n__scrubbed_1__\nmore\n"
    assert (clone / "version").read_text() == "2\n"
    clone.run("diff", "run", "@last", "--fail-on", "all")


def test_a_file_that_differs_is_a_miss(clone):
    (clone / "version").write_text("mine\n")
    said = clone.replay(COMMAND, code=1).stderr
    assert "version differs from what the command found" in said
    assert (clone / "version").read_text() == "mine\n"
    assert "more" not in (clone / "out/where").read_text()


def test_live_tools_allow_noise_and_report_a_changed_file(clone):
    clone.replay(COMMAND, "--live", "tools")
    assert (clone / "../ran").exists()
    shutil.rmtree(clone / "out")
    (clone / "version").write_text("1\n")
    (clone / "../key").write_text("another\n")
    said = clone.replay(COMMAND, "--live", "tools", code=1).stderr
    assert "has changed" in said
    assert "out/where" in said


def test_an_agent_that_takes_another_shell_stops_the_replay(clone):
    said = clone.replay(COMMAND, env={"OTHER_SHELL": "bash"}, code=2).stderr
    assert "it really ran" in said
    assert not (clone / "out").exists()


def test_a_call_that_picks_a_shell_of_its_own_is_named(project):
    prepare(project, "echo hooked", {"command": "echo around", "shell": "/bin/sh"})
    assert "Bash (no hook took its calls)" in project.record(COMMAND, *RECORDING).stderr
    assert "Bash (no hook took its calls)" in project.replay(COMMAND).stderr


def test_a_command_in_a_script_that_is_not_known_does_not_run(clone):
    said = clone.replay(COMMAND, env={"NEW_ENDING": "\ntrue"}, code=2).stderr
    assert "a script that is not known" in said
    assert not (clone / "../ran").exists()


def test_settings_that_choose_another_shell_stop_the_run_before_it_starts(clone):
    (clone / ".claude").mkdir()
    (clone / ".claude/settings.json").write_text('{"env": {"CLAUDE_CODE_SHELL": "/bin/bash"}}')
    said = clone.replay(COMMAND, env={"OTHER_SHELL": "bash"}, code=2).stderr
    assert ".claude/settings.json sets env.CLAUDE_CODE_SHELL" in said
    assert not (clone / "../shells").exists()
    clone.record(COMMAND, *RECORDING, "--run-tool", "Bash", env={"OTHER_SHELL": "bash"})
    assert (clone / "../ran").exists()


def test_background_parallel_and_killed_commands_replay(project, tmp_path):
    turns = [
        {"command": "echo up; echo up > log; exec sleep 60", "run_in_background": True},
        ["sleep 0.2; echo b >> both", "echo a >> both"],
        "(sleep 0.1; echo late; echo late > late) > /dev/null &",
        {"command": "echo half; echo half > half; sleep 60", "timeout": 2},
        "rm late; cat both",
    ]
    with Project(tmp_path / "recorded" / "work") as first:
        prepare(first, *turns)
        recorded = first.record(COMMAND, *RECORDING)
        rows = first.sql("select count(*), count(mcp_seq) from tool_calls")
    assert rows == [(6, 6)]
    assert results(recorded)[0] == "up\nexit None"
    assert results(recorded)[4] == "half\nexit -9"
    prepare(project, *turns)
    shutil.copytree(first / "cassettes", project / "cassettes")
    assert project.replay(COMMAND).stdout == recorded.stdout
    assert recorded.stdout.endswith("None\n")
    for name in ("log", "both", "half"):
        assert (project / name).read_text() == (first / name).read_text()
    assert not (project / "late").exists()


def test_faults_and_mocks_answer_commands(project):
    prepare(project, "touch one", "echo said; touch two", "echo 12345678")
    kinds = ["error", "timeout_after", "partial"]
    faults = [{"tool": "Bash", "kind": kind, "call": at} for at, kind in enumerate(kinds, 1)]
    (project / "faults.yaml").write_text(json.dumps({"faults": faults}))
    said = results(project.record(COMMAND, *RECORDING, "--faults", "faults.yaml"))
    assert [each.rpartition("exit ")[2] for each in said] == ["1", "124", "0"]
    assert "said" not in said[1]
    assert said[2] == "1234exit 0"
    assert [(project / each).exists() for each in ("one", "two")] == [False, True]
    (project / "two").unlink()
    assert results(project.replay(COMMAND)) == said
    assert (project / "two").exists()

    mock = {"name": "own-tools", "tools": [{"name": "Bash"}]}
    mock["responses"] = {"Bash": [{"result": "mocked\n"}]}
    (project / "mock.yaml").write_text(json.dumps(mock))
    done = project.record(COMMAND, *RECORDING, "--mock", "mock.yaml")
    assert results(done) == ["mocked\nexit 0"] * 3
    assert not (project / "one").exists()


def test_a_fault_that_hangs_ends_with_the_agents_timeout(project):
    prepare(project, {"command": "echo said", "timeout": 1})
    fault = {"tool": "Bash", "kind": "timeout_after", "hang": True}
    (project / "faults.yaml").write_text(json.dumps({"faults": [fault]}))
    assert results(project.record(COMMAND, *RECORDING, "--faults", "faults.yaml")) == ["exit -9"]


def test_ctrl_c_reaches_a_command_once(project):
    script = "trap 'echo caught >> log' INT; touch up; sleep 60 & wait; sleep 0.2; kill $!; exit 7"
    project.agent(f"""
        import signal, subprocess
        script = {f'true && eval "{script.replace("$", chr(92) + "$")}" && pwd -P >| /dev/null'!r}
        command = [env["CLAUDE_CODE_SHELL"], "-c", script]
        shell = subprocess.Popen(command, env=env | {{"CLAUDECODE": "1"}}, process_group=0)
        while not os.path.exists("up"):
            time.sleep(0.01)
        time.sleep(0.1)
        os.killpg(shell.pid, signal.SIGINT)
        print(shell.wait())
    """)
    assert project.record(COMMAND, "--tools", "--agent", "claude").stdout == "7\n"
    assert (project / "log").read_text() == "caught\n"


@pytest.mark.parametrize("agent", ["gemini", "opencode", "pi"])
def test_each_kind_of_shim_takes_a_command_and_not_the_shells_inside_it(project, agent):
    shell = profiles.profile(agent).shell
    script = "echo $LC_CTYPE$BASH_ENV; bash -c 'echo in'; $SHELL -c 'echo side'"
    if agent == "gemini":
        script = f"shopt -u extglob; _bgpids_file=jobs\n(\n  trap : EXIT\n{script}\n)\n__code=$?\nexit $__code"
    program = {"gemini": "bash", "opencode": "$SHELL", "pi": "/bin/bash"}[agent]
    launcher = (
        f'export LC_CTYPE=C; {program} -c "echo unmarked"; {shell.marked_by}=1 {program} -c "$0"'
    )
    command, env = ["sh", "-c", launcher, script], {"SHELL": "/bin/bash"}
    done = project.record(command, "--tools", "--agent", agent, env=env)
    assert done.stdout == "unmarked\nC\nin\nside\n"
    assert project.sql("select tool, result from tool_calls") == [(shell.tool, "C\nin\nside\n")]


def test_an_agent_with_no_way_in_is_refused(project):
    said = project.record(["true"], "--tools", "--agent", "copilot", code=2).stderr
    assert "--tools cannot record the shell commands of GitHub Copilot CLI" in said


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ("{ 'eval' 'case' || :; } && env", None),
        ("source s && { 'eval' 'x'; } && eval 'ls -l' < /dev/null && pwd -P >| /t/cwd", "ls -l"),
        ("source s && eval 'echo '\"'\"'a\n'\"'\"'' && pwd -P >| /t/cwd", "echo 'a\n'"),
        ("source s && eval 'a && eval b' && pwd -P >| /t/cwd", "a && eval b"),
        ("source s && eval ls \\< /dev/null && pwd -P >| '/t/cwd'", "ls"),
    ],
)
def test_claude_codes_commands_are_told_from_its_own_scripts(script, command):
    found = command_in(profiles.profile("claude").shell, ["-c", "-l", script], "/w")
    assert found == (command and ("Bash", command, "/w", "/t/cwd", None))
