"""Declares the tables of the messages and tools that models were sent."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from playhead_analysis.db.schema import RUN_ID, Column, Table

if TYPE_CHECKING:
    from playhead_analysis.calls.prompt_parts import MessageRow, PartRange, ToolRow
    from playhead_analysis.run import AnalysedRun

MESSAGES: "Table[MessageRow]" = Table(
    "messages",
    "One row for each distinct message of a run, sent or received, however often it was resent.",
    lambda run: run.parts.messages,
    (
        RUN_ID,
        Column("message_id", "INTEGER", "Counts a run's messages from 0, as they first appear."),
        Column("first_seq", "INTEGER", "The model call whose prompt or reply first held it."),
        Column("role", "VARCHAR", "Such as `system`, `user`, `assistant` or `tool`."),
        Column("text", "VARCHAR", "Its text, without reasoning or tool results."),
        Column("reasoning", "VARCHAR", "The model's reasoning, where the API shows it."),
        Column("tool_calls", "JSON", "An array of `{id, name, arguments}`."),
        Column("tool_results", "JSON", "An array of `{id, text, is_error}`."),
        Column("bytes", "BIGINT", "The size of all that in UTF-8. Images and files do not count."),
    ),
)

TOOLS: "Table[ToolRow]" = Table(
    "tools",
    "One row for each distinct tool definition that a run offered a model, or a server listed.",
    lambda run: run.parts.tools,
    (
        RUN_ID,
        Column("tool_id", "INTEGER", "Counts a run's tool definitions from 0."),
        Column("server", "VARCHAR", "Its MCP server, named as in `tool_calls`."),
        Column("tool", "VARCHAR", "Its name, as in `tool_calls`."),
        Column("offered_as", "VARCHAR", "The name that a model was given. NULL if only listed."),
        Column("description", "VARCHAR", "As the model was given it, else as listed."),
        Column("schema", "JSON", "Of its arguments; for a provider's own tool, its settings."),
        Column("bytes", "BIGINT", "The size of its name, description and schema in UTF-8."),
        Column("prompts", "INTEGER", "The model calls that were offered this definition."),
        Column("calls", "INTEGER", "The run's calls to the tool, under any definition."),
    ),
)


def _spans(name: str, items: Callable[["AnalysedRun"], list["PartRange"]]) -> "Table[PartRange]":
    numbers = ("seq", "position", "first_id", "length")
    return Table(name, "", items, (RUN_ID, *(Column(each, "INTEGER", "") for each in numbers)))


def _unrolled(name: str, spans: "Table[PartRange]", item: str) -> Table[None]:
    return Table(
        name,
        f"One row for each {item} that each model call was sent.",
        None,
        (
            RUN_ID,
            Column("seq", "INTEGER", "The model call."),
            Column("position", "INTEGER", f"Counts the call's {item}s from 0."),
            Column(f"{item}_id", "INTEGER", f"With `run_id`, joins `{item}s`."),
        ),
        f"SELECT run_id, seq, position + step AS position, first_id + step AS {item}_id"
        f" FROM (SELECT *, unnest(range(length)) AS step FROM internal.{spans.name})",
    )


# Stored in place of the two views, whose rows grow with the square of a run's length.
MESSAGE_SPANS = _spans("message_spans", lambda run: run.parts.message_spans)
TOOL_SPANS = _spans("tool_spans", lambda run: run.parts.tool_spans)

PROMPT_MESSAGES = _unrolled("prompt_messages", MESSAGE_SPANS, "message")
PROMPT_TOOLS = _unrolled("prompt_tools", TOOL_SPANS, "tool")
