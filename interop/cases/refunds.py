"""A refund agent on three frameworks, whose function tools use SQLite, UUIDs and the clock."""

import sqlite3
from contextlib import closing

from interop.case import Case
from interop.cases.clone_trial import CloneTrial, Regression, following
from interop.stage import PROGRAMS, Desk

READS = {"refund": r"refund_id\W+([0-9a-f-]{36})", "day": r"arrives_by\W+([\d-]{10})"}
EMAIL = "Your refund $refund of 34.50 EUR will arrive by $day."
CALLS = [
    ("lookup_order", {"order_id": "A-1001"}),
    ("create_refund", {"order_id": "A-1001"}),
    ("get_refund", {"refund_id": "$refund"}),
    ("send_email", {"to": "customer@example.com", "body": EMAIL}),
]
SEES = ["teapot", "refund_id", "created_at", "Sent msg_"]
# Another amount, beside an id and a date that may differ.
A_FEE = Regression("support.py", "FEE = 0", "FEE = 2.75", ["create_refund", "31.75"])


def _check_email(recording: Desk, replay: Desk) -> None:
    """The replayed email quotes the refund that the replay made, on another day."""
    old_id, old_day, _ = _refund_and_email(recording)
    new_id, new_day, email = _refund_and_email(replay)
    assert new_id != old_id, "the replay made no refund of its own"
    assert new_day != old_day, f"both refunds arrive by {new_day}"
    assert new_id in email, f"the email does not quote {new_id}: {email}"


def _refund_and_email(desk: Desk) -> tuple[str, str, str]:
    with closing(sqlite3.connect(desk / "shop.db")) as database:
        [row] = database.execute("select refunds.id, arrives_by, body from refunds, emails")
    return row


def _case(pins: str, client: str, package: str, key: str) -> Case:
    command = ["python", f"on_{pins.replace('-', '_')}.py"]
    script = following(CALLS, READS)
    trial = CloneTrial(PROGRAMS / "refunds", command, key, script, SEES, A_FEE, check=_check_email)
    needs = [pins, "libfaketime"]
    return Case(f"{pins}-refund", f"{client}, a refund", package, needs, "proxy", trial)


CASES = [
    _case("openai-agents", "OpenAI Agents SDK", "openai-agents", "OPENAI_API_KEY"),
    _case("pydantic-ai", "Pydantic AI", "pydantic-ai-slim", "ANTHROPIC_API_KEY"),
    _case("langgraph", "LangGraph", "langgraph", "OPENAI_API_KEY"),
]
