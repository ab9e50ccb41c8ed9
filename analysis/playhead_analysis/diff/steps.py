"""Lists what a run did as steps (model calls, tool calls, other requests), with their replies."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from hashlib import blake2b
from typing import Literal, NamedTuple

from msgspec import Struct

from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.calls.tool_requests import ToolRequest, tool_requests
from playhead_analysis.diff.rules import FuzzyKeys
from playhead_analysis.diff.values import structured
from playhead_analysis.run import AnalysedRun
from playhead_core import jsonvalue
from playhead_core.equivalence import CanonicalRequest
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import Json, JsonObject, dig, mapping
from playhead_core.protocols import mcp, own_tools
from playhead_core.protocols.dialects import DecodedCall
from playhead_core.protocols.dialects.neutral import Message
from playhead_core.streams import framing

# Parameters that point to a history which the provider keeps.
CONTINUATIONS = ("previous_response_id", "previous_interaction_id", "conversation")
# A local server has another port in every run.
_LOOPBACK_PORT = re.compile(r"^(\w+://(?:localhost|127\.[\d.]+|\[::1\])):\d+")


class Step(Struct, eq=False, kw_only=True):
    title: str
    seq: int
    subject: DecodedCall | ToolCall | Exchange
    # Only steps of one family can be paired as partners.
    family: tuple[Literal["model", "tool", "request"], str]
    # Keys to find its partner by, from the most exact to the loosest. None matches nothing.
    keys: tuple[Hashable, ...]
    # Where no key matches, the partner is the step whose text is most alike.
    text: str
    # Of a model call and the tools that it asked for: their conversation, as both runs number it.
    conversation: int | None = None
    # Of a model call: that conversation's role.
    role: str | None = None
    # What the agent sent, unless to a model.
    arguments: Json = None
    # The request on the wire, unless to a model.
    view: CanonicalRequest | None = None
    # Of a tool call: the model's request for it, and what the agent reported back.
    request: ToolRequest | None = None
    # Whether it is a recorded shell command.
    is_command: bool = False


def steps_of(
    run: AnalysedRun,
    fuzzy: FuzzyKeys,
    view: Callable[[Exchange], CanonicalRequest],
    numbers: Sequence[int] | None = None,
) -> list[Step]:
    """List a run's steps. `numbers` renumbers its conversations, to agree with another run's."""
    conversations = {
        call.seq: numbers[each.number] if numbers else each.number
        for each in run.conversations.all
        for call in each.calls
    }
    steps = [_model_step(call, conversations[seq], fuzzy) for seq, call in run.model_calls.items()]
    roles = {call.seq: each.role for each in run.conversations.all for call in each.calls}
    for step in steps:
        step.role = roles[step.seq]
    requests: dict[Hashable, deque[ToolRequest]] = defaultdict(deque)
    for request in tool_requests(list(run.model_calls.values())):
        requests[request.seq, request.use.name].append(request)
    for call in run.tool_calls:
        steps.append(step := _tool_step(call, conversations.get(call.seq), fuzzy))
        if waiting := requests[call.model_seq, call.requested_as]:
            step.request = waiting.popleft()
        if call.mcp_seq is not None:
            step.view = view(run.exchanges[call.mcp_seq])
            step.is_command = own_tools.is_command(run.exchanges[call.mcp_seq])
    others = (each for each in run.exchanges if _is_other_step(run, each))
    steps += [_other_step(run, each, view(each), fuzzy) for each in others]
    # Calls that one reply asks for have no order, so they are given the same one in every run.
    return sorted(steps, key=lambda step: (step.seq, step.family[0] != "model", step.text))


def without_local_port(url: str) -> str:
    return _LOOPBACK_PORT.sub(r"\1", url)


def _model_step(call: DecodedCall, conversation: int, fuzzy: FuzzyKeys) -> Step:
    last = call.prompt.messages[-1] if call.prompt.messages else Message("user")
    asked = "\n".join([last.text, *sorted(result.text for result in last.tool_results)])
    reply = call.reply.message
    uses = "\n".join(sorted(f"{use.name} {_dumped(use.arguments)}" for use in reply.tool_uses))
    said = uses or reply.text
    rough_asked, rough_said = fuzzy.without_noise(asked), fuzzy.without_noise(said)
    return Step(
        title=f"model {call.prompt.model or call.model or 'call'}",
        seq=call.seq,
        subject=call,
        family=("model", ""),
        keys=(
            (conversation, fuzzy.without_folders(asked), fuzzy.without_folders(said)),
            (conversation, rough_asked, rough_said),
            (conversation, rough_said) if uses else None,
            (conversation, rough_asked, bool(uses), call.reply.error is None),
            rough_said if uses else None,
        ),
        text=f"{rough_said[:500]}\n{rough_asked}",
        conversation=conversation,
    )


def _tool_step(call: ToolCall, conversation: int | None, fuzzy: FuzzyKeys) -> Step:
    sent = _dumped(call.arguments)
    rough = fuzzy.without_noise(sent)
    return Step(
        title=f"tool {call.tool}" + (f" ({call.server})" if call.server else ""),
        seq=call.seq,
        subject=call,
        family=("tool", call.tool),
        keys=(
            (conversation, call.server, sent),
            (conversation, call.server, fuzzy.without_folders(sent)),
            (conversation, call.server, rough),
            (call.server, sent),
            (call.server, fuzzy.without_folders(sent)),
            (call.server, rough),
            rough,
        ),
        text=f"{call.tool} {rough}",
        conversation=conversation,
        arguments=call.arguments,
    )


def _is_other_step(run: AnalysedRun, exchange: Exchange) -> bool:
    if exchange.seq in run.model_calls:
        return False
    if not exchange.traits.is_mcp:
        return True
    if mcp.method_of(exchange.request) == mcp.TOOL_CALL:
        return False
    return run.source(exchange.seq) == "miss" or not mcp.is_housekeeping(exchange.request)


def _other_step(
    run: AnalysedRun, exchange: Exchange, view: CanonicalRequest, fuzzy: FuzzyKeys
) -> Step:
    fields = view.fields
    if exchange.traits.is_mcp:
        title = f"{run.method(exchange) or 'response'} ({run.wire.servers[exchange.seq]})"
        message = mapping(jsonvalue.dig(mcp.messages_in(fields["body"]), 0))
        sent = mapping(message.get("params") or message.get("result") or message.get("error"))
        arguments = {key: value for key, value in sent.items() if key != "_meta"}
    else:
        place = without_local_port(fields["upstream"]) + fields.get("path", "")
        title = f"{fields['method']} {place}"
        arguments = {key: fields.get(key) for key in ("path", "query", "headers", "body")}
    exact = _dumped(arguments)
    return Step(
        title=title,
        seq=exchange.seq,
        subject=exchange,
        family=("request", fuzzy.without_noise(title)),
        keys=(exact, fuzzy.without_folders(exact), fuzzy.without_noise(exact)),
        text=fuzzy.without_noise(exact),
        arguments=arguments,
        view=view,
    )


def _dumped(value: Json) -> str:
    return jsonvalue.dump(value, sort_keys=True).decode()


# Matches a miss report's first sentence. The diff itself shows what differs.
_MISS = re.compile(r"miss: (.*?)(?:\.(?: |\Z)|\Z)", re.DOTALL)
# Fields that a provider generates anew for every reply.
_GENERATED_FIELDS = frozenset(
    {"id", "created", "created_at", "expires_at", "request_id", "system_fingerprint"}
)


class StepState(NamedTuple):
    """How a step ended, and why. Only a change of `state` counts among a diff's `errors`."""

    state: str
    why: str | None = None


def step_state(run: AnalysedRun, step: Step) -> StepState:
    """Return whether a step succeeded, failed, missed its cassette or was left incomplete."""
    if isinstance(call := step.subject, ToolCall):
        if call.mcp_seq is not None and run.source(call.mcp_seq) == "miss":
            return _miss(call.result)
        return StepState(call.outcome, call.result if call.outcome == "error" else None)
    outcome, status = run.outcomes[step.seq], run.exchanges[step.seq].status or 0
    if run.source(step.seq) == "miss":
        return _miss(outcome.failure)
    if outcome.failure:
        state = f"HTTP {status}" if status >= 400 else "error"
        return StepState(state, outcome.failure.removeprefix(state).removeprefix(": ") or None)
    return StepState("ok" if outcome.complete else "incomplete")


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
        body = _without(body, _GENERATED_FIELDS)
    return {"status": subject.status, "reply": body}


def structured_content(run: AnalysedRun, step: Step) -> Json:
    if isinstance(call := step.subject, ToolCall) and call.mcp_seq is not None:
        result = mapping(_mcp_result(run.exchanges[call.mcp_seq]))
        return (
            own_tools.effects_to_compare(result)
            if step.is_command
            else result.get("structuredContent")
        )
    return None


def _mcp_result(exchange: Exchange) -> Json:
    result = dig([response for _, response in mcp.calls(exchange)], 0, "result")
    jsonvalue.check_depth(result)
    return result


def _miss(report: str | None) -> StepState:
    found = _MISS.search(report or "")
    return StepState("miss", found[1] if found else report)


def _body(raw: bytes) -> Json:
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        return f"{len(raw):,} bytes, BLAKE2 {blake2b(raw, digest_size=8).hexdigest()}"
    if framing.sniff(raw) is framing.SSE:
        return [structured(event.data.decode(errors="replace")) for event in framing.events(raw)]
    return structured(text)


def _without(value: Json, keys: frozenset[str]) -> Json:
    """Drop the keys from an object, or from each object in a list."""
    if isinstance(value, list):
        return [_without(item, keys) for item in value]
    return {k: v for k, v in value.items() if k not in keys} if isinstance(value, dict) else value
