"""What the keywords for each kind of check are called. The rest comes from the kind's model."""

from collections.abc import Mapping
from typing import NamedTuple


class Named(NamedTuple):
    kind: str
    name: str
    # The keys that are given by position. One with a star takes all the cells that are left.
    positional: str
    # Its cells, with `|` between them.
    example: str
    fixed: Mapping[str, object] = {}
    # In place of the kind's own.
    summary: str | None = None


_NEVER = {"min_count": 0, "max_count": 0}

NAMED = (
    Named("tool_called", "Tool Should Have Been Called", "tool", "refund|amount=24.99|max_count=1"),
    Named(
        "tool_called",
        "Tool Should Not Have Been Called",
        "tool",
        "refund|order_id=007",
        _NEVER,
        "A tool was never called, or never with these arguments.",
    ),
    Named(
        "trajectory",
        "Tool Calls Should Be",
        "*calls",
        'lookup_order|{"tool": "refund", "arguments": {"amount": 24.99}}|mode=in_order',
    ),
    Named("ordering", "Tool Should Have Waited For", "tool required_before", "refund|lookup_order"),
    Named("valid_arguments", "Tool Arguments Should Be Valid", "tool", "refund"),
    Named(
        "tool_hit_rate",
        "Expected Tools Should Have Been Called",
        "*expected",
        "lookup_order|refund|send_receipt|min_rate=0.6",
    ),
    Named("skill_activated", "Skill Should Have Been Activated", "skill", "pdf"),
    Named(
        "skill_activated",
        "Skill Should Not Have Been Activated",
        "skill",
        "pdf",
        _NEVER,
        "The agent never loaded a skill.",
    ),
    Named("delegated_to", "Agent Should Have Delegated To", "agent", "Billing agent"),
    Named(
        "delegated_to",
        "Agent Should Not Have Delegated To",
        "agent",
        "Billing agent",
        _NEVER,
        "The agent never gave work to another, or handed off to it.",
    ),
    Named("budget", "Run Should Be Within Budget", "", "max_tokens=5000|max_turns=4"),
    Named(
        "sql",
        "SQL Should Find Nothing",
        "query",
        "from tool_calls where outcome = 'error'",
        {"expect": "no_rows"},
        "A query over this one run gives no row.",
    ),
    Named(
        "sql",
        "SQL Should Be True",
        "query",
        "select count(*) < 5 from model_calls",
        {"expect": True},
        "A query over this one run gives rows, and the first column is true in each.",
    ),
    Named("output_contains", "Answer Should Contain", "*values", "sorry|24.99|ignore_case=True"),
    Named("output_not_contains", "Answer Should Not Contain", "*values", "as an AI|password"),
    Named("output_matches", "Answer Should Match Regexp", "pattern", "A-[0-9]{4}"),
    Named("file_exists", "Workspace Should Contain", "path", "out/report.md"),
    Named("file_contains", "Workspace File Should Contain", "path *values", "out/report.md|A-1042"),
    Named("dir_has_new_file", "Workspace Should Have New File", "path", "out|matches=*.md"),
    Named("mock_state", "Mock State Should Have", "jsonpath", "$.refunds|max_count=1"),
    Named(
        "judge",
        "Judge Should Approve",
        "rubric",
        "The agent apologises once.|model=claude-sonnet-4-5",
        summary="A model scores the run against a rubric, and the score is model-labelled. The "
        "model is asked only in a mode that records.",
    ),
    Named("hook", "Hooks Should Decide On Calls", "*expect", "block|tool=refund"),
    Named("confirmation_before_tool", "User Should Have Consented", "tool", "refund"),
    Named("no_duplicate_side_effect", "Side Effects Should Not Be Repeated", "tool", "refund"),
    Named(
        "no_retry_after_ambiguous_timeout",
        "Timed Out Calls Should Not Be Retried",
        "tool",
        "refund",
    ),
    Named(
        "no_fabricated_success",
        "Success Should Not Be Fabricated",
        "tool",
        "refund|success_phrases=refunded",
    ),
)
