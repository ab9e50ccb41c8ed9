"""How a step went, and what it was answered."""

import re
from hashlib import blake2b
from typing import NamedTuple

from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.diff.sameness import structured
from playhead_analysis.diff.steps import Step
from playhead_analysis.run import AnalysedRun
from playhead_core import jsonvalue
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import Json, JsonObject, dig
from playhead_core.protocols import mcp
from playhead_core.protocols.dialects import DecodedCall
from playhead_core.streams import framing

# Of a miss report, the headline. The rest says what differs, which the diff does better.
_MISS = re.compile(r"miss: (.*?)(?:\.(?: |\Z)|\Z)", re.DOTALL)
# What a provider stamps on everything that it returns.
_STAMPS = frozenset(
    {"id", "created", "created_at", "expires_at", "request_id", "system_fingerprint"}
)


class Standing(NamedTuple):
    """Only a change of state counts among `errors`, and not one of wording."""

    state: str
    why: str | None = None


def standing(run: AnalysedRun, step: Step) -> Standing:
    if isinstance(call := step.subject, ToolCall):
        if call.mcp_seq is not None and run.source(call.mcp_seq) == "miss":
            return _miss(call.result)
        return Standing(call.outcome, call.result if call.outcome == "error" else None)
    outcome, status = run.outcomes[step.seq], run.exchanges[step.seq].status or 0
    if run.source(step.seq) == "miss":
        return _miss(outcome.failure)
    if outcome.failure:
        state = f"HTTP {status}" if status >= 400 else "error"
        return Standing(state, outcome.failure.removeprefix(state).removeprefix(": ") or None)
    return Standing("ok" if outcome.complete else "incomplete")


def answer(subject: DecodedCall | ToolCall | Exchange) -> JsonObject:
    if isinstance(subject, DecodedCall):
        message = subject.reply.message
        return {
            "answer": structured(message.text),
            "reasoning": message.reasoning,
            "finish_reason": subject.reply.finish_reason,
        }
    if isinstance(subject, ToolCall):
        return {"result": structured(subject.result)}
    if subject.traits.is_mcp:
        return {"result": _without(_mcp_result(subject), frozenset({"_meta"}))}
    body = _body(subject.reply)
    if subject.traits.is_model:
        body = _without(body, _STAMPS)
    return {"status": subject.status, "reply": body}


def structured_content(run: AnalysedRun, step: Step) -> Json:
    if isinstance(call := step.subject, ToolCall) and call.mcp_seq is not None:
        return dig(_mcp_result(run.exchanges[call.mcp_seq]), "structuredContent")
    return None


def _mcp_result(exchange: Exchange) -> Json:
    result = dig([response for _, response in mcp.calls(exchange)], 0, "result")
    jsonvalue.check_depth(result)
    return result


def _miss(report: str | None) -> Standing:
    found = _MISS.search(report or "")
    return Standing("miss", found[1] if found else report)


def _body(raw: bytes) -> Json:
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        return f"{len(raw):,} bytes, BLAKE2 {blake2b(raw, digest_size=8).hexdigest()}"
    if framing.sniff(raw) is framing.SSE:
        return [structured(event.data.decode(errors="replace")) for event in framing.events(raw)]
    return structured(text)


def _without(value: Json, keys: frozenset[str]) -> Json:
    """Of an object, or of each in a list."""
    if isinstance(value, list):
        return [_without(item, keys) for item in value]
    return {k: v for k, v in value.items() if k not in keys} if isinstance(value, dict) else value
