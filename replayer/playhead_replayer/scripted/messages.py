"""Anthropic's Messages."""

from collections.abc import Iterator

from playhead_core import jsonvalue
from playhead_core.jsonvalue import JsonObject
from playhead_replayer.scripted.spelling import (
    Spelled,
    Turn,
    named_events,
    pieces,
    plain,
    tokens,
)


def anthropic_messages(turn: Turn, request: JsonObject, number: int) -> Spelled:
    blocks: list[JsonObject] = [{"type": "text", "text": turn.text}] if turn.text else []
    blocks += [
        {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": arguments}
        for index, (name, arguments) in enumerate(turn.calls)
    ]
    stop_reason = turn.finish_reason("end_turn", "tool_use", "max_tokens")
    ending = {"stop_reason": stop_reason, "stop_sequence": None}
    usage = {"input_tokens": tokens(request), "output_tokens": tokens(turn)}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
    message["model"] = str(request.get("model"))
    if not request.get("stream"):
        return plain({**message, "content": blocks, **ending, "usage": usage})
    start = {**message, "content": [], "usage": usage | {"output_tokens": 1}}
    return named_events(
        [
            {"type": "message_start", "message": start},
            *(event for index, block in enumerate(blocks) for event in _block_events(index, block)),
            {"type": "message_delta", "delta": ending, "usage": usage},
            {"type": "message_stop"},
        ]
    )


def _block_events(index: int, block: JsonObject) -> Iterator[JsonObject]:
    if block["type"] == "text":
        empty, kind, key, text = block | {"text": ""}, "text_delta", "text", block["text"]
    else:
        empty, kind, key = block | {"input": {}}, "input_json_delta", "partial_json"
        text = jsonvalue.dump(block["input"]).decode()
    yield {"type": "content_block_start", "index": index, "content_block": empty}
    for piece in pieces(text):
        yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
    yield {"type": "content_block_stop", "index": index}
