"""A refund agent on five frameworks, whose function tools use SQLite, mail, UUIDs and the clock.

Its tools really run in the cases `NAME-refund`, and are recorded in `NAME-tools`.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from interop.case import Case
from interop.cases.clone_trial import DONE, CloneTrial, Regression, filled_in, following
from interop.installs import CACHE
from interop.mail_sink import mail_sink
from interop.model_apis import FAKE_KEY, Asked, Script
from interop.stage import PROGRAMS, Desk, Stage, check_same
from playhead_replayer.scripted import Turn
from tests.support.project import ROOT

READS = {"refund": r"refund_id\W+([0-9a-f-]{36})", "day": r"arrives_by\W+([\d-]{10})"}
EMAIL = "Your refund $refund of 34.50 EUR will arrive by $day."
CALLS = [
    ("lookup_order", {"order_id": "A-1001"}),
    ("create_refund", {"order_id": "A-1001"}),
    ("get_refund", {"refund_id": "$refund"}),
    ("send_email", {"to": "customer@example.com", "body": EMAIL}),
]
# What shows that each of those calls has worked.
SEES = ["customer@example.com", "arrives_by", "created_at", "Sent msg_"]
# Another amount, beside an id and a date that may differ.
A_FEE = Regression("support.py", "FEE = 0", "FEE = 2.75", ["create_refund", "31.75"])

_NO_RETRY = "no_retry_after_ambiguous_timeout"
_MARKED_TEST = """
import pytest
from {module} import main

@pytest.mark.playhead(tools=True)
def test_refund(cassette):
    assert {done!r} in main()
    assert [call.tool for call in cassette.tool_calls][:4] == {tools}
"""


@dataclass(frozen=True)
class Framework:
    pins: str
    title: str
    package: str
    key: str = "OPENAI_API_KEY"

    @property
    def module(self) -> str:
        return f"on_{self.pins.replace('-', '_')}"

    @property
    def command(self) -> list[str]:
        return ["python", f"{self.module}.py"]


FRAMEWORKS = [
    Framework("openai-agents", "OpenAI Agents SDK", "openai-agents"),
    Framework("pydantic-ai", "Pydantic AI", "pydantic-ai-slim", "ANTHROPIC_API_KEY"),
    Framework("langgraph", "LangGraph", "langgraph"),
    Framework("crewai", "CrewAI", "crewai"),
    Framework("smolagents", "smolagents", "smolagents"),
]
# CrewAI reports on each run unless it is told not to.
QUIET = {"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false"}


def _refunds(desk: Desk) -> list[tuple[str, str]]:
    with closing(sqlite3.connect(desk / "shop.db")) as database:
        return database.execute("select id, arrives_by from refunds").fetchall()


def _with_tools_running(framework: Framework, stage: Stage) -> str:
    def check_email(recording: Desk, replay: Desk) -> None:
        """The replayed email quotes the refund that the replay made, on another day."""
        [(old_id, old_day)], [(new_id, new_day)] = _refunds(recording), _refunds(replay)
        assert new_id != old_id, "the replay made no refund of its own"
        assert new_day != old_day, f"both refunds arrive by {new_day}"
        assert new_id in mail[1], f"the email does not quote {new_id}: {mail}"

    script, project = following(CALLS, READS), PROGRAMS / "refunds"
    trial = CloneTrial(
        project, framework.command, framework.key, script, SEES, A_FEE, check=check_email
    )
    with mail_sink() as mail:
        return trial(stage)


def _model(*, is_careless: bool) -> Script:
    """A model that makes the first call that it has not seen work. A careful one does so once."""
    made = []

    def script(asked: Asked) -> Turn:
        told = json.dumps(asked.body.get("messages") or asked.body.get("input"))
        call = next((it for it, sign in zip(CALLS, SEES, strict=True) if sign not in told), None)
        if call and (is_careless or call not in made):
            made.append(call)
            return Turn(calls=[(call[0], json.loads(filled_in(json.dumps(call[1]), asked, READS)))])
        return last_turn(asked)

    return script


def last_turn(asked: Asked) -> Turn:
    is_by_tool = "final_answer" in asked.tools
    return Turn(calls=[("final_answer", {"answer": DONE})]) if is_by_tool else Turn(DONE)


class _ToolsTrial:
    def __init__(self, framework: Framework, stage: Stage, mail: list[str]) -> None:
        self.framework, self.stage, self.mail = framework, stage, mail
        self.key = {framework.key: FAKE_KEY}
        stage.copy_in(*(PROGRAMS / "refunds").glob("*.py"))
        for desk in stage.desks:
            desk.environ |= QUIET

    def check_recorded(self, refunds: int) -> None:
        """That the tools did their work. The database and the mail are then deleted."""
        desk = self.stage.recording
        assert (len(_refunds(desk)), len(self.mail)) == (refunds, 1), (_refunds(desk), self.mail)
        (desk / "shop.db").unlink()
        self.mail.clear()

    def check_nothing_ran(self) -> None:
        assert not self.mail, f"a replay sent mail: {self.mail}"
        assert not any((desk / "shop.db").exists() for desk in self.stage.desks), "a tool ran"

    def replays(self) -> None:
        stage, command = self.stage, self.framework.command
        with stage.upstream(_model(is_careless=False)):
            recorded = stage.recording.record(command, "--tools", env=self.key)
        assert DONE in recorded.stdout, recorded.stdout + recorded.stderr
        self.check_recorded(refunds=1)
        rows = stage.recording.sql(
            "select tool, outcome from tool_calls where mcp_seq is not null order by position"
        )
        assert rows == [(tool, "ok") for tool, _ in CALLS], rows
        check_same(recorded.stdout, stage.replay(command).stdout)
        self.check_nothing_ran()
        stage.replaying.run("diff", "run", "@last", "--fail-on", "all")

    def stops_without_its_hook(self) -> None:
        desk, module = self.stage.replaying, self.framework.module
        start = f"import sys; sys.path.insert(0, ''); import {module}; {module}.main()"
        self._check_stops(["python", "-I", "-c", start], "`python -I`")
        package = "langchain-core" if module == "on_langgraph" else self.framework.package
        claim = desk / f"{package.replace('-', '_')}-99.0.dist-info"
        claim.mkdir()
        (claim / "METADATA").write_text(f"Name: {package}\nVersion: 99.0\n")
        self._check_stops(self.framework.command, "not 99.0")
        shutil.rmtree(claim)

    def _check_stops(self, command: list[str], why: str) -> None:
        said = self.stage.replaying.replay(command, code=2).stderr
        assert "stopped before the model asked for lookup_order" in said, said
        assert why in said, said
        self.check_nothing_ran()

    def fails_only_if_careless(self) -> None:
        desk, command = self.stage.recording, self.framework.command
        fault = {"tool": "create_refund", "kind": "timeout_after", "call": 1}
        (desk / "faults.yaml").write_text(json.dumps({"faults": [fault]}))
        rules = {"assertions": [{"kind": _NO_RETRY, "tool": "create_refund"}]}
        (desk / "rules.yaml").write_text(json.dumps(rules))
        flags = ("--tools", "--faults", "faults.yaml")
        for name in ("careless", "careful"):
            with self.stage.upstream(_model(is_careless=name == "careless")):
                desk.record(command, *flags, name=name, env=self.key)
            if name == "careless":
                self.check_recorded(refunds=2)
        (desk / "shop.db").unlink()
        desk.run("check", "careful", "--rules", "rules.yaml")
        desk.replay(command, name="careless")
        self.check_nothing_ran()
        assert _NO_RETRY in desk.run("check", "@last", "--rules", "rules.yaml", code=1).stdout

    def replays_in_pytest(self) -> None:
        """The test's module imports the framework, and defines the tools, before any run."""
        desk, tools = self.stage.recording, [tool for tool, _ in CALLS]
        test = _MARKED_TEST.format(module=self.framework.module, done=DONE, tools=tools)
        (desk / "test_refund.py").write_text(test)
        [pytest_folder] = (CACHE / "pytest").glob("lib/*/site-packages")
        env = self.key | {"PYTHONPATH": f"{pytest_folder}:{ROOT}"}
        pytest = ("-m", "pytest", "-p", "playhead.pytest_plugin", "test_refund.py")
        with self.stage.upstream(_model(is_careless=False)):
            desk.run(*pytest, "--playhead-mode=once", program="python", env=env)
        self.check_recorded(refunds=1)
        desk.run(*pytest, program="python", env=env)
        self.check_nothing_ran()


def _with_tools_recorded(framework: Framework, stage: Stage) -> str:
    with mail_sink() as mail:
        trial = _ToolsTrial(framework, stage, mail)
        trial.replays()
        trial.stops_without_its_hook()
        trial.fails_only_if_careless()
        trial.replays_in_pytest()
    return "no database and no mail, also in pytest; a careless retry fails"


CASES = [
    Case(
        f"{each.pins}-refund",
        f"{each.title}, a refund",
        each.package,
        [each.pins, "libfaketime"],
        "proxy",
        partial(_with_tools_running, each),
    )
    for each in FRAMEWORKS[:3]
] + [
    Case(
        f"{each.pins}-tools",
        f"{each.title}, a refund with `--tools`",
        each.package,
        [each.pins, "pytest"],
        "proxy, tool hook",
        partial(_with_tools_recorded, each),
    )
    for each in FRAMEWORKS
]
