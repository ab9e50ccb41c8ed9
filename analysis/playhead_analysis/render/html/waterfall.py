"""A run's steps in time: its exchanges, and the tool calls that never crossed the wire."""

from collections import defaultdict
from collections.abc import Iterator

from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.render import show
from playhead_analysis.render.html.texts import Texts, laid_out
from playhead_analysis.render.rows import Format, Screen
from playhead_analysis.run import AnalysedRun, last_heard_ms
from playhead_core import jsonvalue
from playhead_core.exchange import Exchange, body_bytes
from playhead_core.jsonvalue import JsonObject
from playhead_core.protocols import mcp
from playhead_core.words import count

# Of a body that is neither a model call nor a tool call, and so may repeat a whole history.
_LONGEST_BODY = 4_000


def steps(run: AnalysedRun, texts: Texts) -> Iterator[JsonObject]:
    """An exchange's step has its `seq` for an id. Any other is `t` and the call's position."""
    calls: dict[int, list[ToolCall]] = defaultdict(list)
    for call in run.tool_calls:
        calls[call.seq if call.mcp_seq is None else call.mcp_seq].append(call)
    rows = jsonvalue.parse(show.timeline(run, Format.JSON, Screen()))
    for exchange, row, start in zip(run.exchanges, rows, _starts(run), strict=True):
        step = {
            "id": str(exchange.seq),
            "seq": exchange.seq,
            "target": row["target"],
            "source": row["source"],
            "start_ms": run.timing(start),
            "duration_ms": row["duration_ms"],
            "first_byte_ms": run.first_byte_ms(exchange),
            "http_status": row["http_status"],
            "is_incomplete": not row["complete"],
            "error": texts.add(row["error"]),
        }
        made = calls[exchange.seq]
        if exchange.seq in run.model_calls:
            yield step | {"kind": "model", "title": row["target"]}
        elif made:
            yield step | _tool(run, made.pop(0), texts)
        else:
            yield step | _other(exchange, row["summary"], texts)
        for call in made:
            wire = {"seq": call.seq} if call.mcp_seq is None else step
            yield wire | {"id": f"t{call.position}"} | _tool(run, call, texts)


def _starts(run: AnalysedRun) -> Iterator[float]:
    """A replayed call has its recorded length but took no time, so what follows it is put back."""
    ends: dict[int, float] = {}
    delay = 0.0
    for exchange in run.exchanges:
        delay = max(delay, ends.pop(exchange.seq, 0) - exchange.at_ms)
        yield (start := exchange.at_ms + delay)
        if exchange.ending and run.source(exchange.seq) == "cassette":
            follower = exchange.seq + exchange.ending.overlaps + 1
            ends[follower] = max(ends.get(follower, 0), start + last_heard_ms(exchange))


def _tool(run: AnalysedRun, call: ToolCall, texts: Texts) -> JsonObject:
    is_error = call.outcome == "error"
    return {
        "kind": "tool",
        "position": call.position,
        "title": call.tool,
        "target": call.server,
        "tool_kind": call.kind,
        "requested_as": call.requested_as,
        "model_seq": call.model_seq,
        "is_on_wire": call.mcp_seq is not None,
        "is_repeated": call.position in run.repeated_positions,
        "is_incomplete": call.outcome == "unanswered",
        "duration_ms": run.timing(call.duration_ms),
        "sent": texts.add_value(call.arguments),
        "received": None if is_error else texts.add_value(call.result or ""),
        "error": texts.add_value(call.result or "the tool reported an error") if is_error else None,
    }


def _other(exchange: Exchange, summary: str, texts: Texts) -> JsonObject:
    is_chore = exchange.traits.is_mcp and mcp.is_housekeeping(exchange.request)
    return {
        "kind": "protocol" if is_chore else "request",
        "title": summary,
        "sent": texts.add(_readable(body_bytes(exchange.request.body)), _LONGEST_BODY),
        "received": texts.add(_readable(exchange.reply), _LONGEST_BODY),
    }


def _readable(body: bytes) -> str:
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return f"({count(len(body), 'byte')}, not text)"
    return laid_out(text) if len(text) <= _LONGEST_BODY else text
