"""Builds a report's data for one run: its timeline and the turns of its conversation."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from playhead_analysis.calls.prompt_parts import MessageRow, PromptParts
from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.render.rows import Format, Screen
from playhead_analysis.run import AnalysedRun, last_heard_ms
from playhead_analysis.views import show
from playhead_analysis.views.html.page import Texts, laid_out
from playhead_core import jsonvalue
from playhead_core.exchange import Exchange, body_bytes
from playhead_core.jsonvalue import JsonObject
from playhead_core.protocols import mcp
from playhead_core.words import count

# Of a body that is neither a model call nor a tool call, and so may repeat a whole history.
_LONGEST_BODY = 4_000


def steps(run: AnalysedRun, texts: Texts) -> Iterator[JsonObject]:
    """Yield a timeline step for each exchange, and for each tool call that has none of its own."""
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
    """Yield each exchange's start time, as if replayed calls had taken their recorded time."""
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
    is_housekeeping = exchange.traits.is_mcp and mcp.is_housekeeping(exchange.request)
    return {
        "kind": "protocol" if is_housekeeping else "request",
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


def turns(run: AnalysedRun, texts: Texts) -> list[JsonObject]:
    """List a run's model calls, each with only the messages that it added to the conversation."""
    parts, messages = run.parts, _Messages(texts)
    offered = Counter[int]()
    for span in parts.tool_spans:
        offered[span.seq] += span.length
    found = []
    for seq, new, resent in _new_messages(parts, list(run.model_calls)):
        call, reply_id = run.model_calls[seq], parts.reply_ids.get(seq)
        usage = call.reply.usage
        found.append(
            {
                "seq": seq,
                "sent": [messages.shown(parts.messages[each]) for each in new],
                "resent": resent,
                "offered": offered[seq],
                "reply": None if reply_id is None else messages.shown(parts.messages[reply_id]),
                "finish_reason": call.reply.finish_reason,
                "input_tokens": usage.input_tokens,
                "cache_read_tokens": usage.cache_read_tokens,
                "output_tokens": usage.output_tokens,
                "reasoning_tokens": usage.reasoning_tokens,
                "cost_usd": run.cost_usd(call),
            }
        )
    return found


def _new_messages(parts: PromptParts, seqs: list[int]) -> Iterator[tuple[int, list[int], int]]:
    """Yield each call's `seq`, the ids of its new messages, and how many others it resent.

    Copies are counted, since a user's second "yes" has the id of the first and is still new.
    """
    prompts = defaultdict(list)
    for span in parts.message_spans:
        prompts[span.seq].append(slice(span.first_id, span.first_id + span.length))
    firsts: dict[Hashable, int] = {}
    originals = [firsts.setdefault(_identity(each), each.message_id) for each in parts.messages]
    shown, copies = Counter[int](), Counter[int]()
    last: list[int] = []
    for seq in seqs:
        prompt = [each for ids in prompts[seq] for each in originals[ids]]
        if prompt[: len(last)] != last:
            last, copies = [], Counter()
        new = []
        for each in prompt[len(last) :]:
            copies[each] += 1
            if copies[each] > shown[each]:
                shown[each] += 1
                new.append(each)
        yield seq, new, len(prompt) - len(new)
        if seq in parts.reply_ids:
            shown[originals[parts.reply_ids[seq]]] += 1
        last = prompt


def _identity(message: MessageRow) -> Hashable:
    """Key a message so that a resent reply matches, even if trimmed or given new call ids."""
    if message.role != "assistant":
        return message.message_id
    calls = [[call["name"], call["arguments"]] for call in message.tool_calls or []]
    return (message.text or "").strip(), jsonvalue.dump(calls, sort_keys=True)


class _Messages:
    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        # A result says only which call it answers.
        self._tools: dict[str | None, str] = {}

    def shown(self, message: MessageRow) -> JsonObject:
        calls, texts = message.tool_calls or [], self._texts
        self._tools.update((call["id"], call["name"]) for call in calls if call["id"])
        return {
            "role": message.role,
            "text": texts.add(message.text),
            "reasoning": texts.add(message.reasoning),
            "calls": [
                {"tool": call["name"], "arguments": texts.add_value(call["arguments"])}
                for call in calls
            ],
            "results": [
                {
                    "tool": self._tools.get(result["id"]),
                    "text": texts.add_value(result["text"]),
                    "is_error": result["is_error"],
                }
                for result in message.tool_results or []
            ],
        }
