"""A refund agent on each framework, whose function tools use SQLite, mail, UUIDs and the clock."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from interop.case import Case
from interop.cases.clone_trial import CloneTrial, Regression, following
from interop.mail_sink import mail_sink
from interop.stage import PROGRAMS, Desk, Stage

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


def refunds_of(desk: Desk) -> list[tuple[str, str]]:
    with closing(sqlite3.connect(desk / "shop.db")) as database:
        return database.execute("select id, arrives_by from refunds").fetchall()


def _with_tools_running(framework: Framework, stage: Stage) -> str:
    def check_email(recording: Desk, replay: Desk) -> None:
        """The replayed email quotes the refund that the replay made, on another day."""
        [(old_id, old_day)], [(new_id, new_day)] = refunds_of(recording), refunds_of(replay)
        assert new_id != old_id, "the replay made no refund of its own"
        assert new_day != old_day, f"both refunds arrive by {new_day}"
        assert new_id in mail[1], f"the email does not quote {new_id}: {mail}"

    script, project = following(CALLS, READS), PROGRAMS / "refunds"
    trial = CloneTrial(
        project, framework.command, framework.key, script, SEES, A_FEE, check=check_email
    )
    with mail_sink() as mail:
        return trial(stage)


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
]
