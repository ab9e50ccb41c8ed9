"""A scripted model's turn, spelled as a provider would send it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.jsonvalue import JsonObject

# Small, so that words and paths are split across deltas as they are in real streams.
_DELTA_CHARACTERS = 7
_CHARACTERS_PER_TOKEN = 4


class Turn(NamedTuple):
    text: str = ""
    # Each a tool's name and its arguments.
    calls: Sequence[tuple[str, JsonObject]] = ()


class Spelled(NamedTuple):
    content_type: str
    frames: list[bytes]


def openai_chat(turn: Turn, request: JsonObject, number: int) -> Spelled:
    """`number` makes this reply's ids distinct."""
    prompt_tokens, completion_tokens = _tokens(request), _tokens(turn)
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
    usage["total_tokens"] = prompt_tokens + completion_tokens
    envelope = {"id": f"chatcmpl-{number}", "created": 0, "model": request.get("model")}
    finish_reason = "tool_calls" if turn.calls else "stop"
    calls: list[JsonObject] = [
        {
            "id": f"call_{number}_{index}",
            "type": "function",
            "function": {"name": name, "arguments": jsonvalue.dump(arguments).decode()},
        }
        for index, (name, arguments) in enumerate(turn.calls)
    ]
    if not request.get("stream"):
        message: JsonObject = {"role": "assistant", "content": turn.text or None}
        message |= {"tool_calls": calls} if calls else {}
        choice = {"index": 0, "message": message, "finish_reason": finish_reason}
        return _plain(envelope | {"object": "chat.completion", "choices": [choice], "usage": usage})
    choices = [{"index": 0, "delta": delta} for delta in _chat_deltas(turn.text, calls)]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish_reason})
    chunks: list[JsonObject] = [{"choices": [choice]} for choice in choices]
    if jsonvalue.dig(request, "stream_options", "include_usage"):
        chunks.append({"choices": [], "usage": usage})
    envelope["object"] = "chat.completion.chunk"
    frames = [b"data: %s\n\n" % jsonvalue.dump(envelope | chunk) for chunk in chunks]
    return Spelled("text/event-stream", [*frames, b"data: [DONE]\n\n"])


def anthropic_messages(turn: Turn, request: JsonObject, number: int) -> Spelled:
    blocks: list[JsonObject] = [{"type": "text", "text": turn.text}] if turn.text else []
    blocks += [
        {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": arguments}
        for index, (name, arguments) in enumerate(turn.calls)
    ]
    ending = {"stop_reason": "tool_use" if turn.calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": _tokens(request), "output_tokens": _tokens(turn)}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
    message["model"] = str(request.get("model"))
    if not request.get("stream"):
        return _plain({**message, "content": blocks, **ending, "usage": usage})
    start = {**message, "content": [], "usage": usage | {"output_tokens": 1}}
    return _named_events(
        [
            {"type": "message_start", "message": start},
            *(event for index, block in enumerate(blocks) for event in _block_events(index, block)),
            {"type": "message_delta", "delta": ending, "usage": usage},
            {"type": "message_stop"},
        ]
    )


def _chat_deltas(text: str, calls: list[JsonObject]) -> Iterator[JsonObject]:
    yield {"role": "assistant"}
    yield from ({"content": piece} for piece in _pieces(text))
    for index, call in enumerate(calls):
        named = {"name": call["function"]["name"], "arguments": ""}
        yield {"tool_calls": [{"index": index, **call, "function": named}]}
        for piece in _pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _block_events(index: int, block: JsonObject) -> Iterator[JsonObject]:
    if block["type"] == "text":
        empty, kind, key, text = block | {"text": ""}, "text_delta", "text", block["text"]
    else:
        empty, kind, key = block | {"input": {}}, "input_json_delta", "partial_json"
        text = jsonvalue.dump(block["input"]).decode()
    yield {"type": "content_block_start", "index": index, "content_block": empty}
    for piece in _pieces(text):
        yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
    yield {"type": "content_block_stop", "index": index}


def _plain(body: JsonObject) -> Spelled:
    return Spelled("application/json", [jsonvalue.dump(body)])


def _named_events(events: list[JsonObject]) -> Spelled:
    frames = [
        b"event: %s\ndata: %s\n\n" % (event["type"].encode(), jsonvalue.dump(event))
        for event in events
    ]
    return Spelled("text/event-stream", frames)


def _pieces(text: str) -> list[str]:
    return [text[at : at + _DELTA_CHARACTERS] for at in range(0, len(text), _DELTA_CHARACTERS)]


def _tokens(value: object) -> int:
    """An estimate: no tokenizer stands behind a script."""
    return len(jsonvalue.dump(value)) // _CHARACTERS_PER_TOKEN
