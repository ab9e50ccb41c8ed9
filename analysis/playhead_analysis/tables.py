"""The tables. Each column is declared here and nowhere else."""

from operator import attrgetter
from typing import Any

from playhead_analysis import prices
from playhead_analysis.run import Run, method_of
from playhead_analysis.schema import Column, Table, reference
from playhead_analysis.tool_calls import ToolCall
from playhead_core.cassette import Cassette
from playhead_core.dialects import ModelCall
from playhead_core.exchange import Exchange

_RUN_ID: Column[Any] = Column(
    "run_id", "VARCHAR", "Identifies the cassette file; joins the tables.", lambda run, _: run.id
)
_NAME: Column[Any] = Column(
    "name",
    "VARCHAR",
    "The path below the PATH given, less its extension; a lone file's own name.",
    lambda run, _: run.name,
)


def _field(path: str, type: str, description: str) -> Column[Any]:
    """A column named after the last step of a dotted path into its item."""
    read = attrgetter(path)
    return Column(path.rpartition(".")[2], type, description, lambda _, item: read(item))


def _url(run: Run, call: ModelCall) -> str:
    return run.exchanges[call.seq].request.url


RUNS = Table[Cassette](
    "runs",
    "One row for each cassette.",
    lambda run: [run.cassette],
    (
        _RUN_ID,
        _NAME,
        Column("path", "VARCHAR", "The cassette file.", lambda run, _: str(run.path)),
        _field("opening.mode", "VARCHAR", "`record`, `replay` or `import`."),
        Column("started_at", "TIMESTAMP", "When the run began.", lambda run, _: run.started_at()),
        Column(
            "duration_ms",
            "DOUBLE",
            "How long the run took.",
            lambda run, each: run.timing(each.closing.duration_ms) if each.closing else None,
        ),
        Column(
            "exit_code",
            "INTEGER",
            "The agent's own exit code.",
            lambda _, each: each.closing.exit_code if each.closing else None,
        ),
        Column(
            "complete",
            "BOOLEAN",
            "False if the recording was cut off.",
            lambda _, each: each.closing is not None,
        ),
        _field("opening.tags", "MAP(VARCHAR, VARCHAR)", "From `--tag K=V`; read as `tags['K']`."),
        _field("opening.command", "VARCHAR[]", "The agent's command line."),
    ),
)

EXCHANGES = Table[Exchange](
    "exchanges",
    "One row for each request and its reply. Those served from a cassette have its timings.",
    lambda run: run.exchanges,
    (
        _RUN_ID,
        Column("seq", "INTEGER", "Counts a run's exchanges from 0, in order of their start."),
        Column("channel", "VARCHAR", "`model`, `mcp` or `http`."),
        Column(
            "source",
            "VARCHAR",
            "What answered: `live`, `cassette`, `mock`, `fault` or `miss`. NULL if nothing did.",
            lambda run, each: run.source(each.seq),
        ),
        Column(
            "method",
            "VARCHAR",
            "For an MCP message its JSON-RPC method (NULL for a response), else the HTTP method.",
            lambda _, each: method_of(each),
        ),
        _field("request.url", "VARCHAR", "The upstream URL; `stdio:NAME` for a stdio server."),
        Column("http_status", "INTEGER", "NULL over stdio.", lambda _, each: each.status),
        Column("started_at", "TIMESTAMP", "When the request was made.", Run.started_at),
        Column("first_byte_ms", "DOUBLE", "Until the reply's body began.", Run.first_byte_ms),
        Column("duration_ms", "DOUBLE", "Until the reply ended.", Run.duration_ms),
        Column(
            "complete",
            "BOOLEAN",
            "The reply reached its logical end, such as a stream's terminal event.",
            lambda run, each: run.outcomes[each.seq].complete,
        ),
        Column(
            "error",
            "VARCHAR",
            "Why it failed: the connection, an HTTP status from 400, or an error in the body.",
            lambda run, each: run.outcomes[each.seq].failure,
        ),
        Column(
            "server",
            "VARCHAR",
            "The MCP server, named as in `tool_calls`.",
            lambda run, each: run.wire.servers.get(each.seq),
        ),
    ),
)

MODEL_CALLS = Table[ModelCall](
    "model_calls",
    "One row for each request that asks a model to generate, failed ones included.",
    lambda run: run.model_calls.values(),
    (
        _RUN_ID,
        Column("seq", "INTEGER", "Its exchange."),
        Column("dialect", "VARCHAR", "The API's format.", lambda _, call: call.dialect.name),
        Column(
            "provider",
            "VARCHAR",
            "The vendor that the URL belongs to, such as `openai`; otherwise the host.",
            lambda run, call: prices.provider(_url(run, call)),
        ),
        Column("model", "VARCHAR", "The model that the reply names, else the one asked for."),
        _field("reply.streamed", "BOOLEAN", "The reply was a stream."),
        _field("reply.usage.input_tokens", "BIGINT", "All input, cache reads and writes included."),
        _field("reply.usage.cache_read_tokens", "BIGINT", "Input read from the prompt cache."),
        _field("reply.usage.cache_write_tokens", "BIGINT", "Input written to the prompt cache."),
        _field("reply.usage.output_tokens", "BIGINT", "All output, reasoning included."),
        _field("reply.usage.reasoning_tokens", "BIGINT", "Output spent on reasoning."),
        Column(
            "cost_usd",
            "DOUBLE",
            "At the list price on the run's date. NULL for an unknown model or without usage.",
            lambda run, call: prices.cost_usd(
                call, _url(run, call), run.started_at(run.exchanges[call.seq])
            ),
        ),
        _field("reply.finish_reason", "VARCHAR", "Why the model stopped, in the provider's word."),
        Column(
            "text",
            "VARCHAR",
            "What the model said, without its reasoning. NULL if nothing.",
            lambda _, call: call.reply.message.text or None,
        ),
        Column(
            "error",
            "VARCHAR",
            "Why the call failed, even inside an HTTP 200.",
            lambda run, call: run.outcomes[call.seq].failure,
        ),
    ),
)

TOOL_CALLS = Table[ToolCall](
    "tool_calls",
    "One row for each tool call, whether seen in a model's reply, on the MCP wire, or both.",
    lambda run: run.tool_calls,
    (
        _RUN_ID,
        Column("position", "INTEGER", "Counts a run's tool calls from 0, as they were asked for."),
        Column("model_seq", "INTEGER", "The exchange in which a model asked for it."),
        Column("mcp_seq", "INTEGER", "The exchange in which it went to an MCP server."),
        Column(
            "kind",
            "VARCHAR",
            "`mcp`, `function` (the agent's), `hosted` (the provider's), `skill` or `subagent`.",
        ),
        Column(
            "server",
            "VARCHAR",
            "The name given to the wrapper, else the one the server announces, else its host.",
        ),
        Column("tool", "VARCHAR", "The server's name for the tool where known, else the model's."),
        Column("requested_as", "VARCHAR", "The name that the model used."),
        Column(
            "arguments",
            "JSON",
            "As sent to the server, else as the model gave them; a string if they were not JSON.",
        ),
        Column("result", "VARCHAR", "The server's reply as text, else what the model was told."),
        Column(
            "outcome",
            "VARCHAR",
            "`error` if the traffic marks it so, `ok` for any other result, else `unanswered`.",
        ),
        Column(
            "duration_ms",
            "DOUBLE",
            "Time on the MCP wire. NULL for other calls.",
            lambda run, call: run.timing(call.duration_ms),
        ),
    ),
)

RUN_METRICS = Table[None](
    "run_metrics",
    "One row for each run. A rate runs from 0 to 1, and is NULL with nothing to divide by.",
    None,
    (
        _RUN_ID,
        _NAME,
        Column("model_calls", "BIGINT", "Rows in `model_calls`."),
        Column("tool_calls", "BIGINT", "Rows in `tool_calls`."),
        Column("tool_success_rate", "DOUBLE", "`ok` tool calls, of those that were answered."),
        Column("cassette_hit_rate", "DOUBLE", "Served from a cassette, of those and the misses."),
        Column(
            "prompt_cache_hit_rate",
            "DOUBLE",
            "Cache reads, of the input tokens of the calls that report cache reads.",
        ),
        Column("input_tokens", "BIGINT", "The sum over the calls that report it."),
        Column("output_tokens", "BIGINT", "The sum over the calls that report it."),
        Column("cost_usd", "DOUBLE", "The sum over the calls whose cost is known."),
        Column("spent_usd", "DOUBLE", "The same for live calls only; 0 if there were none."),
        Column(
            "unpriced_calls",
            "BIGINT",
            "Model calls that `cost_usd` leaves out, other than those refused with an HTTP error.",
        ),
    ),
)

TABLES: tuple[Table[Any], ...] = (RUNS, EXCHANGES, MODEL_CALLS, TOOL_CALLS, RUN_METRICS)

if __name__ == "__main__":
    print(reference(TABLES), end="")
