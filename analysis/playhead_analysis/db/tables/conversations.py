"""Declares the tables of conversations, and of the breaks in their prompt caches."""

from typing import TYPE_CHECKING

from playhead_analysis.db.schema import RUN_ID, Column, Table

if TYPE_CHECKING:
    from playhead_analysis.calls.cache_breaks import CacheBreak
    from playhead_core.conversations import Conversation

CONVERSATIONS: "Table[Conversation]" = Table(
    "conversations",
    "One row for each series of model calls that go on from one another.",
    lambda run: run.conversations.all,
    (
        RUN_ID,
        Column(
            "conversation",
            "INTEGER",
            "Counts a run's conversations from 0, as they begin.",
            lambda _, each: each.number,
        ),
        Column(
            "role",
            "VARCHAR",
            "`main`, `step`, `subagent`, `guardrail`, `title`, `summary`, `embedding` or "
            "`auxiliary`.",
        ),
        Column(
            "agent",
            "VARCHAR",
            "A sub-agent's name, else the start of the system prompt; `→` marks a handoff.",
        ),
        Column(
            "parent",
            "INTEGER",
            "The conversation that it works for. NULL at the top level.",
            lambda _, each: each.parent.number if each.parent else None,
        ),
        Column("parent_seq", "INTEGER", "The parent's model call that it belongs to."),
        Column(
            "parent_position",
            "INTEGER",
            "The `position` in `tool_calls` of the call that started it, if a tool did.",
            lambda run, each: run.starting_calls.get(each.number),
        ),
        Column(
            "top",
            "INTEGER",
            "The top-level conversation that it works for, or else itself.",
            lambda _, each: each.top.number,
        ),
        Column("first_seq", "INTEGER", "Its first model call.", lambda _, each: each.calls[0].seq),
        Column("last_seq", "INTEGER", "Its last model call.", lambda _, each: each.calls[-1].seq),
        Column(
            "question",
            "VARCHAR",
            "What it was asked first.",
            lambda _, each: each.questions[0] if each.questions else None,
        ),
        Column(
            "answer",
            "VARCHAR",
            "The last text that its model gave.",
            lambda _, each: each.last_said.reply.message.text if each.last_said else None,
        ),
        Column(
            "is_final",
            "BOOLEAN",
            "That is the run's final answer. NULL where the traffic does not say.",
            lambda run, each: run.has_final_answer(each),
        ),
    ),
)

CACHE_BREAKS: "Table[CacheBreak]" = Table(
    "cache_breaks",
    "One row for each model call that did not reuse the last one's prompt from the cache.",
    lambda run: run.cache_breaks,
    (
        RUN_ID,
        Column("seq", "INTEGER", "The model call."),
        Column("previous_seq", "INTEGER", "The last answered call of its conversation."),
        Column("conversation", "INTEGER", "With `run_id`, joins `conversations`."),
        Column(
            "cause",
            "VARCHAR",
            "What changed first: `model`, `tools`, `system`, `settings` or `history`. If nothing "
            "did: `not_cached`, `expired` or `unexplained`.",
        ),
        Column("place", "VARCHAR", "Where it changed. A message's number is its `position`."),
        Column("before", "VARCHAR", "The text around that place in the earlier call."),
        Column("after", "VARCHAR", "The same in this call."),
        Column(
            "lost_tokens",
            "BIGINT",
            "Cached by the earlier call, and not read by this one. 0 if that was too short to "
            "cache; NULL if the usage does not say.",
        ),
        Column("cost_usd", "DOUBLE", "How much more they cost than cache reads would have."),
    ),
)
