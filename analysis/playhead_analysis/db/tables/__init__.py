"""Lists the tables. Each column is declared in this package and nowhere else."""

from typing import Any

from playhead_analysis.db.schema import Table
from playhead_analysis.db.tables import conversations, figures, traffic, trials

# What users query. A view comes after what it reads.
TABLES: tuple[Table[Any], ...] = (
    traffic.RUNS,
    traffic.EXCHANGES,
    traffic.MODEL_CALLS,
    traffic.TOOL_CALLS,
    conversations.CONVERSATIONS,
    conversations.CACHE_BREAKS,
    traffic.MESSAGES,
    traffic.TOOLS,
    traffic.PROMPT_MESSAGES,
    traffic.PROMPT_TOOLS,
    trials.TRIALS,
    trials.VERDICTS,
    figures.RUN_METRICS,
    figures.TOOL_METRICS,
)
# What only views read, in the schema `internal`.
INTERNAL: tuple[Table[Any], ...] = (traffic.MESSAGE_SPANS, traffic.TOOL_SPANS)
STORED = tuple(table for table in (*INTERNAL, *TABLES) if table.items)
