"""OpenAI's Chat Completions."""

from collections.abc import Iterator

from playhead_core import jsonvalue
from playhead_core.jsonvalue import JsonObject
from playhead_replayer.scripted.spelling import (
    Spelled,
    Turn,
    data_events,
    pieces,
    plain,
    tokens,
)


def openai_chat(turn: Turn, request: JsonObject, number: int) -> Spelled:
    prompt_tokens, completion_tokens = tokens(request), tokens(turn)
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
    usage["total_tokens"] = prompt_tokens + completion_tokens
    envelope = {"id": f"chatcmpl-{number}", "created": 0, "model": request.get("model")}
    finish_reason = turn.finish_reason("stop", "tool_calls", "length")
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
        return plain(envelope | {"object": "chat.completion", "choices": [choice], "usage": usage})
    choices = [{"index": 0, "delta": delta} for delta in _chat_deltas(turn.text, calls)]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish_reason})
    chunks: list[JsonObject] = [{"choices": [choice]} for choice in choices]
    if jsonvalue.dig(request, "stream_options", "include_usage"):
        chunks.append({"choices": [], "usage": usage})
    envelope["object"] = "chat.completion.chunk"
    content_type, frames = data_events([envelope | chunk for chunk in chunks])
    return Spelled(content_type, [*frames, b"data: [DONE]\n\n"])


def _chat_deltas(text: str, calls: list[JsonObject]) -> Iterator[JsonObject]:
    yield {"role": "assistant"}
    yield from ({"content": piece} for piece in pieces(text))
    for index, call in enumerate(calls):
        named = {"name": call["function"]["name"], "arguments": ""}
        yield {"tool_calls": [{"index": index, **call, "function": named}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
