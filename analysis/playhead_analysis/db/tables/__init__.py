"""Lists the tables. Each column is declared in this package and nowhere else."""

from typing import Any

from playhead_analysis.db.schema import Table
from playhead_analysis.db.tables import figures, prompts, traffic, trials

# What users query. A view comes after what it reads.
TABLES: tuple[Table[Any], ...] = (
    traffic.RUNS,
    traffic.EXCHANGES,
    traffic.MODEL_CALLS,
    traffic.TOOL_CALLS,
    prompts.MESSAGES,
    prompts.TOOLS,
    prompts.PROMPT_MESSAGES,
    prompts.PROMPT_TOOLS,
    trials.TRIALS,
    trials.VERDICTS,
    figures.RUN_METRICS,
    figures.TOOL_METRICS,
)
# What only views read, in the schema `internal`.
INTERNAL: tuple[Table[Any], ...] = (prompts.MESSAGE_SPANS, prompts.TOOL_SPANS)
STORED = tuple(table for table in (*INTERNAL, *TABLES) if table.items)
