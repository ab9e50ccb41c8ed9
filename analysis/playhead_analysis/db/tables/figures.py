"""Declares the views of metrics: `run_metrics` and `tool_metrics`."""

from playhead_analysis.db.schema import RUN_ID, RUN_NAME, Column, Table, grouped

_ASSUMED: Column[None] = Column(
    "assumed_successes", "BIGINT", "`ok` tool calls for which nothing reported a success."
)

RUN_FIGURES: tuple[Column[None], ...] = (
    Column("model_calls", "BIGINT", "Rows in `model_calls`."),
    Column("tool_calls", "BIGINT", "Rows in `tool_calls`."),
    Column("tool_success_rate", "DOUBLE", "`ok` tool calls, of those that were answered."),
    Column("cassette_hit_rate", "DOUBLE", "Served from a cassette, of those and the misses."),
    Column(
        "prompt_cache_hit_rate",
        "DOUBLE",
        "Cache reads, of the input of the calls whose cache reads are known and fit in it.",
    ),
    Column("input_tokens", "BIGINT", "The sum over the calls that report it."),
    Column("output_tokens", "BIGINT", "The sum over the calls that report it."),
    Column("cost_usd", "DOUBLE", "The sum over the calls whose cost is known."),
    Column("spent_usd", "DOUBLE", "The same for live calls only; 0 if there were none."),
    Column(
        "unpriced_calls",
        "BIGINT",
        "Calls that `cost_usd` leaves out, even in part: undecoded ones too, but no HTTP errors.",
    ),
    Column("unmetered_calls", "BIGINT", "The same for the sums of tokens."),
    Column("undecoded_exchanges", "BIGINT", "Exchanges whose `decoded` is false."),
    Column("turns", "BIGINT", "Model calls that gave a message and did not fail."),
    Column("tool_errors", "BIGINT", "Tool calls whose outcome is `error`."),
    Column("repeated_calls", "BIGINT", "Tool calls that are `repeated`."),
    Column("duration_ms", "DOUBLE", "How long the run took."),
    Column("model_ms", "DOUBLE", "The time of all model calls, added up."),
    Column("tool_ms", "DOUBLE", "The time of all MCP and recorded tools' calls, added up."),
    Column("latency_p50_ms", "DOUBLE", "The median time of the model calls that did not fail."),
    Column("latency_p95_ms", "DOUBLE", "The 95th percentile of the same."),
    Column("first_byte_p50_ms", "DOUBLE", "The median time until their replies began."),
    Column("first_byte_p95_ms", "DOUBLE", "The 95th percentile of the same."),
    Column(
        "offered_tools",
        "BIGINT",
        "Tools offered to a model; in a run without model calls, those that servers listed.",
    ),
    Column("unused_tools", "VARCHAR[]", "The names of those that were never called."),
    Column("schema_share", "DOUBLE", "Tool definitions, of all the `prompt_bytes` sent."),
    Column("unused_schema_share", "DOUBLE", "The same for the tools that the run never called."),
    _ASSUMED,
)

TOOL_FIGURES: tuple[Column[None], ...] = (
    Column("server", "VARCHAR", "As in `tool_calls`."),
    Column("tool", "VARCHAR", "As in `tool_calls`."),
    Column("calls", "BIGINT", "0 for a tool that was offered or listed, and never called."),
    Column("errors", "BIGINT", "Calls whose outcome is `error`."),
    Column("unanswered", "BIGINT", "Calls whose outcome is `unanswered`."),
    Column("repeated_calls", "BIGINT", "Calls that are `repeated`."),
    Column("success_rate", "DOUBLE", "`ok` calls, of those that were answered."),
    Column("latency_p50_ms", "DOUBLE", "The median time of its MCP or recorded calls."),
    Column("latency_p95_ms", "DOUBLE", "The 95th percentile of the same."),
    Column("result_p50_bytes", "DOUBLE", "The median size of a result in UTF-8."),
    Column("result_max_bytes", "BIGINT", "The size of the largest."),
    Column("schema_bytes", "BIGINT", "The size of its largest definition."),
    _ASSUMED,
)

RUN_METRICS = Table[None](
    "run_metrics",
    "One row for each run. Rates and shares are from 0 to 1, or NULL with nothing to divide by.",
    None,
    (RUN_ID, RUN_NAME, *RUN_FIGURES),
    f"FROM {grouped('run_figures', 'run_id')} JOIN internal.selected ON grp = run_id",
)

TOOL_METRICS = Table[None](
    "tool_metrics",
    "One row for each tool, over all the runs.",
    None,
    TOOL_FIGURES,
    f"FROM {grouped('tool_figures', 'true')}",
)
