"""Bedrock's Converse, whose URL and not its body asks for a stream."""

from collections.abc import Iterator

from playhead_core import jsonvalue
from playhead_core.jsonvalue import JsonObject
from playhead_core.streams.framing.event_stream import event_message
from playhead_replayer.scripted.spelling import (
    Spelled,
    Turn,
    pieces,
    plain,
    tokens,
)


def bedrock_converse(turn: Turn, request: JsonObject, number: int, *, streamed: bool) -> Spelled:
    blocks: list[JsonObject] = [{"text": turn.text}] if turn.text else []
    blocks += [
        {"toolUse": {"toolUseId": f"tooluse_{number}_{index}", "name": name, "input": arguments}}
        for index, (name, arguments) in enumerate(turn.calls)
    ]
    read, written = tokens(request), tokens(turn)
    stop = {"stopReason": turn.finish_reason("end_turn", "tool_use", "max_tokens")}
    metadata = {
        "usage": {"inputTokens": read, "outputTokens": written, "totalTokens": read + written},
        "metrics": {"latencyMs": 0},
    }
    if not streamed:
        message = {"role": "assistant", "content": blocks}
        return plain({"output": {"message": message}, **stop, **metadata})
    events: list[tuple[str, JsonObject]] = [("messageStart", {"role": "assistant"})]
    for index, block in enumerate(blocks):
        events += [(name, data | {"contentBlockIndex": index}) for name, data in _events_of(block)]
    events += [("messageStop", stop), ("metadata", metadata)]
    frames = [event_message(name, jsonvalue.dump(data)) for name, data in events]
    return Spelled("application/vnd.amazon.eventstream", frames)


def _events_of(block: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    if call := block.get("toolUse"):
        named = {"toolUseId": call["toolUseId"], "name": call["name"]}
        yield "contentBlockStart", {"start": {"toolUse": named}}
        for piece in pieces(jsonvalue.dump(call["input"]).decode()):
            yield "contentBlockDelta", {"delta": {"toolUse": {"input": piece}}}
    for piece in pieces(block.get("text", "")):
        yield "contentBlockDelta", {"delta": {"text": piece}}
    yield "contentBlockStop", {}
