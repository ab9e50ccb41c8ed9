import json
import os
import pty
import signal
import textwrap
from functools import partial

import psutil
import pytest

from tests.support.project import finish

COUNTS_SIGNALS = """
    import signal
    ask("hello")
    received = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: received.append(number))
    print("ready", os.isatty(0), os.isatty(1), flush=True)
    while not received:
        time.sleep(0.01)
    time.sleep(0.3)
    print("got", *received, flush=True)
    sys.exit(5)
"""


def test_the_agent_owns_stdin_stdout_and_the_exit_code(project, upstream):
    agent = project.agent("print(ask(input()), end=''); sys.exit(42)")
    flags = ["--summary", "summary.json"]
    recorded = project.record(agent, *flags, env=upstream.env, stdin="hi\n", code=42)
    assert recorded.stdout == "You said: hi"
    assert project.replay(agent, stdin="hi\n", code=42).stdout == "You said: hi"
    project.replay(agent, *flags, stdin="bye\n", code=1)
    summary = json.loads((project / "summary.json").read_text())
    wanted = {"exit_code": 1, "agent_exit_code": 42, "hits": 0, "misses": 1, "unplayed": 1}
    assert wanted.items() <= summary.items()


def test_a_death_by_signal_is_reported_as_a_shell_would(project, upstream):
    project.record(project.agent("ask('hi'); os.kill(os.getpid(), 9)"), env=upstream.env, code=137)
    assert project.cassette().footer.exit_code == 137


def test_the_exit_code_is_kept_when_playheads_parent_ignores_its_children(project, upstream):
    agent = project.agent("ask('hi'); sys.exit(42)")
    ignoring = partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
    project.record(agent, env=upstream.env, preexec_fn=ignoring, code=42)


REAPED_FIRST = """
    import os, pathlib, threading
    from playhead.process.agent import AgentProcess
    ended, wait = threading.Event(), AgentProcess._wait
    AgentProcess._wait = lambda agent: (ended.wait(), wait(agent))
    os.mkdir("run")
    agent = AgentProcess(["sleep", "60"], os.environ, pathlib.Path("run"))
    agent.end_all()
    ended.set()
    print(agent.exit_code.result(timeout=30))
"""


def test_an_agent_that_is_reaped_while_being_ended_has_an_exit_code(project):
    process = project.start("-c", textwrap.dedent(REAPED_FIRST), program="python")
    assert finish(process).stdout == f"{128 + signal.SIGTERM}\n"


def test_the_agent_starts_with_no_signal_blocked_or_ignored(project):
    result = project.record(["sh", "-c", "yes | head -1; kill -TERM $$; echo alive"], code=2)
    assert result.stdout == "y\n"
    assert "Broken pipe" not in result.stderr


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGTERM, os.kill), (signal.SIGINT, os.killpg)]
)
def test_a_signal_reaches_the_agent_once(project, upstream, number, send):
    process = project.start("record", "run", "--", *project.agent(COUNTS_SIGNALS), env=upstream.env)
    assert process.stdout.readline().startswith("ready")
    send(process.pid, number)
    assert finish(process, 5).stdout == f"got {number}\n"
    assert project.cassette().footer.exit_code == 5


@pytest.mark.parametrize("by", ["keyboard", "kill"])
def test_in_a_terminal_the_agent_has_it_and_is_interrupted_once(project, upstream, by):
    keyboard, terminal = pty.openpty()
    agent = project.agent(
        f"print('name?', flush=True); print(open('/dev/tty').readline())\nif 1:{COUNTS_SIGNALS}"
    )
    # Opening a terminal makes it the controlling one of a new session.
    in_terminal = f'exec playhead record run -- {" ".join(agent)} <>"$0" >&0'
    process = project.start("-c", in_terminal, os.ttyname(terminal), program="sh", env=upstream.env)
    with open(keyboard, "r+b", buffering=0) as screen:

        def read_to(text):
            while text not in (line := screen.readline()):
                pass
            return line.strip()

        read_to(b"name?")
        screen.write(b"Ada\n")
        assert read_to(b"ready") == b"ready True True"
        screen.write(b"\x03") if by == "keyboard" else process.send_signal(signal.SIGINT)
        assert read_to(b"got").endswith(b"got 2")
        finish(process, 5)
    os.close(terminal)


def test_no_process_is_left_behind(project, upstream):
    agent = project.agent("""
        ask("hello")
        server = Server()
        stubborn = "trap '' TERM; echo $$; exec sleep 300"
        for options in ({}, {"start_new_session": True}):
            child = subprocess.Popen(["sh", "-c", stubborn], stdout=subprocess.PIPE, **options)
            print(child.stdout.readline().decode())
        print(server.process.pid, Path("server.log").read_text().split()[1])
    """)
    pids = project.record(agent, env=upstream.env).stdout.split()
    assert len(pids) == 4
    assert not [pid for pid in pids if psutil.pid_exists(int(pid))]
