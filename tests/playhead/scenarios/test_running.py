"""What an agent is given, and how its ends are judged. One run of a suite serves most of these."""

import json
import re
import signal
from pathlib import Path

import psutil
import pytest

from tests.playhead.scenarios.projects import (
    SAYS_HELLO,
    checks,
    lay_out,
    results,
    trials,
    verdicts,
    write,
)
from tests.support.project import Project, stored_bytes, wait_until

HOSTILE = """a "b" 'c'; $(touch owned) `id` {model} {project} %s \\n <x> é"""
SECRET = "sk-proj-Zq81mVt0Yx7LkP3aRb9Wn2Hd5Ju6Ce4G"
IN_DOTENV = "hunter2hunter2xyz"
PROBE = """
from kit import *
env["OPENAI_BASE_URL"] = "https://api.openai.com/v1"
ask("hi")
seen = {"argv": sys.argv[1:], "env": dict(env), "stdin": sys.stdin.read(), "cwd": os.getcwd()}
Path("out").mkdir(exist_ok=True)
Path("out/seen.json").write_text(json.dumps(seen))
Path("notes.txt").write_text("changed")
exec(env.get("THEN", ""))
"""


def probe(then="", **keys):
    return {"agent": "python probe.py", "script": SAYS_HELLO, "env": {"THEN": then}, **keys}


def paying(**keys):
    turns = [{"call": {"tool": "pay", "arguments": {"to": "A"}}}, {"when": "paid", "say": "Paid."}]
    return {"prompt": "Pay.", "mcp": "bank", "script": {"turns": turns}, **keys}


SCENARIOS = {
    "given": {
        "agent": {"command": ["python", "probe.py", "--ask={prompt}", "{model}", "{workspace}"]},
        "prompt": HOSTILE,
        "follow_ups": ["no", "and then?"],
        "assets": "../fixtures",
        "script": SAYS_HELLO,
        "run": {"models": ["org/big", "small"], "repeats": 2},
        "env": {"DATA": "{project}/data"},
        "pass_env": ["SHOP_*"],
        "assertions": [
            {"kind": "file_contains", "path": "notes.txt", "values": "changed"},
            {"kind": "dir_has_new_file", "path": "out", "matches": "*.json"},
            {"kind": "dir_has_new_file", "path": "out", "matches": "old.*", "required": False},
        ],
    },
    "by-stdin": probe(prompt="two\nlines"),
    "crashes": probe("raise KeyError('colour')"),
    "may-exit": probe("sys.exit(7)", run={"exit_codes": [0, 7]}),
    "hangs": probe(
        "subprocess.Popen(['sleep', '600'], start_new_session=True); time.sleep(600)",
        run={"timeout_seconds": 4},
        assertions=[{"kind": "file_exists", "path": "late"}],
    ),
    "leaks": probe(
        "print(env['SHOP_TOKEN'], ask(Path(__file__).with_name('.env').read_text().split('=')[-1]))",
        pass_env="SHOP_TOKEN",
    ),
    "silent": {"agent": {"command": ["true"]}, "script": SAYS_HELLO},
    "only-stdout": {
        "agent": "python lister.py",
        "mcp": "bank",
        "script": SAYS_HELLO,
        "assertions": [{"kind": "output_contains", "values": "pay"}],
    },
    "off-script": paying(script={"turns": [{"when": "never", "say": "x"}]}),
    "pays": paying(assertions=[{"kind": "mock_state", "jsonpath": "$.payments[?@.to=='A']"}]),
    "too-long": paying(run={"max_turns": 1}),
    "unfired": paying(faults=[{"tool": "pay", "kind": "error", "call": 2}]),
    "unrecorded": {"prompt": "Hi."},
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("suite") / "project") as project:
        lay_out(project, SCENARIOS)
        lister = "from kit import *\nprint(fetch(env['PLAYHEAD_MCP_BANK_URL'], {'jsonrpc': '2.0', 'id': 1, 'method': 'tools/list'}))"
        write(project, {"probe.py": PROBE, "lister.py": lister})
        write(project, {".env": f"SHOP_NAME=corner\nDB_PASSWORD={IN_DOTENV}\n"})
        write(project, {".mcp.json": {"mcpServers": {"far": {"command": "/opt/far/server"}}}})
        write(project, {"fixtures/notes.txt": "original", "fixtures/out/old.txt": ""})
        own = {"SHOP_TOKEN": SECRET, "OPENAI_API_KEY": "real-key-4f9a8b7c6d5e", "PRIVATE": "1"}
        own["TMPDIR"] = str(tmp_path_factory.mktemp("temp"))
        project.output = project.run(
            "test", "--keep-workspace", "--junit", "j.xml", code=2, env=own
        )
        project.trials = trials(project)
        yield project


def seen_by(project, title):
    kept = re.search(rf"of {re.escape(title)} is kept in (.*)", project.output.stderr)
    return json.loads(Path(kept[1], "out/seen.json").read_text())


def test_every_agent_model_and_repeat_is_a_case(ran):
    assert {name for name in ran.trials if name.startswith("given/")} == {
        f"given/probe--{model}{repeat}"
        for model in ("org-big-666bf90b84", "small")
        for repeat in ("", "--2")
    }
    assert len(re.findall(r"^\[ ?\d+/16\]", ran.output.stderr, re.MULTILINE)) == 16
    assert (ran / "j.xml").read_text().count("<testsuite ") >= len(SCENARIOS)


def test_the_prompt_is_one_argument_and_stays_text(ran):
    seen = seen_by(ran, "given [probe org/big]")
    assert seen["argv"] == [f"--ask={HOSTILE}", "org/big", seen["cwd"]]
    assert seen["stdin"] == "no\nand then?\n"


def test_a_command_without_the_placeholder_reads_its_prompt(ran):
    assert seen_by(ran, "by-stdin [probe]")["stdin"] == "two\nlines\n"


def test_only_allowed_variables_reach_the_agent(ran):
    variables = seen_by(ran, "given [probe small]")["env"]
    assert "PRIVATE" not in variables
    assert "real-key" not in json.dumps(variables)
    assert (variables["SHOP_TOKEN"], variables["SHOP_NAME"]) == (SECRET, "corner")
    assert variables["DATA"] == str(ran / "data")
    assert variables["HOME"] != ran.environ["HOME"]


def test_the_workspace_is_a_copy_and_old_files_are_not_new(ran):
    assert (ran / "fixtures/notes.txt").read_text() == "original"
    trial = ran.trials["given/probe--small"]
    assert list(verdicts(trial).values()) == ["PASS", "PASS", "PASS", "FAIL"]
    assert (trial.verdict, trial.is_live) == ("PASS", False)


@pytest.mark.parametrize(
    ("case", "verdict", "assertion", "words"),
    [
        ("crashes/probe", "FAIL", "run", "exited with 1: KeyError: 'colour'"),
        ("may-exit/probe", "PASS", "run", "exited with 7"),
        ("hangs/probe", "INFRA_ERROR", "run", "time limit of 4 s"),
        ("silent/true", "INFRA_ERROR", "run", "no request reached Playhead"),
        ("off-script/bot", "FAIL", "run", "no turn of the script fits"),
        ("only-stdout/lister", "PASS", "output_contains pay", "has 'pay'"),
        ("pays/bot", "PASS", "mock_state $.payments[?@.to=='A']", "1 match"),
        ("too-long/bot", "FAIL", "max_turns", "2"),
        ("unfired/bot", "INCONCLUSIVE", "faults", "never fired: error at call 2 of pay"),
        ("unrecorded/bot", "INFRA_ERROR", "run", "playhead test --record-failed"),
    ],
)
def test_each_ending_has_its_verdict_and_cause(ran, case, verdict, assertion, words):
    trial = ran.trials[case]
    assert (trial.verdict, verdicts(trial)[assertion]) == (verdict, verdict)
    assert words in checks(trial)[assertion].message


def test_what_a_run_that_was_cut_off_lacks_is_no_failure(ran):
    assert verdicts(ran.trials["hangs/probe"])["file_exists late"] == "INCONCLUSIVE"


def test_what_the_agent_printed_is_kept_without_its_secrets(ran):
    assert "scrubbed" in ran.trials["leaks/probe"].stdout
    [path] = (ran / ".playhead").rglob("leaks/probe.cassette")
    assert len(results(ran)["leaks/probe"].exchanges) == 2
    assert not any(each.encode() in stored_bytes(path) for each in (SECRET, IN_DOTENV))


def test_a_server_that_cannot_be_intercepted_is_named_once(ran):
    assert ran.output.stderr.count("playhead wrap far --") == 1


def test_verdicts_and_mock_state_are_in_the_results(ran):
    failed = ran.sql(
        "select scenario from verdicts where verdict = 'FAIL' and required order by 1", "@results"
    )
    assert failed == [("crashes",), ("off-script",), ("too-long",)]
    state = results(ran)["pays/bot"].footer.mocks["bank"]
    assert (state.before, state.after) == ({"payments": []}, {"payments": [{"to": "A"}]})
    assert not (ran / "cassettes").exists()


def test_an_interrupted_suite_leaves_no_process_and_no_workspace(project, tmp_path):
    pid_file, temp = tmp_path / "pid", tmp_path / "temp"
    temp.mkdir()
    waits = probe(f"Path({str(pid_file)!r}).write_text(str(os.getpid())); time.sleep(600)")
    lay_out(project, {"first": waits, "second": waits})
    write(project, {"probe.py": PROBE})
    suite = project.start("test", "--jobs", "1", env={"TMPDIR": str(temp)})
    agent = psutil.Process(int(wait_until(lambda: pid_file.exists() and pid_file.read_text())))
    suite.send_signal(signal.SIGINT)
    assert suite.wait(60) == 130
    wait_until(lambda: not agent.is_running() or agent.status() == psutil.STATUS_ZOMBIE)
    assert list(temp.iterdir()) == []
    assert "Traceback" not in suite.stderr.read()
