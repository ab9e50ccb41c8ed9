"""OpenAI's Responses."""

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


def openai_responses(turn: Turn, request: JsonObject, number: int) -> Spelled:
    if request.get("stream"):
        return named_events(response_events(turn, request, number))
    return plain(_response(turn, request, number))


def response_events(turn: Turn, request: JsonObject, number: int) -> list[JsonObject]:
    """The same events go over SSE and over a WebSocket."""
    response = _response(turn, request, number)
    begun: JsonObject = response | {"status": "in_progress", "output": [], "usage": None}
    events: list[JsonObject] = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(response["output"]):
        events += [event | {"output_index": index} for event in _item_events(item)]
    events.append({"type": f"response.{response['status']}", "response": response})
    return [event | {"sequence_number": at} for at, event in enumerate(events)]


def _response(turn: Turn, request: JsonObject, number: int) -> JsonObject:
    part = {"type": "output_text", "text": turn.text, "annotations": []}
    message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]}
    items: list[JsonObject] = [message] if turn.text else []
    items += [_call(f"{number}_{index}", *call) for index, call in enumerate(turn.calls)]
    read, written = tokens(request), tokens(turn)
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 0,
        "status": "incomplete" if turn.is_cut_short else "completed",
        **({"incomplete_details": {"reason": "max_output_tokens"}} if turn.is_cut_short else {}),
        "model": request.get("model"),
        "output": [item | {"status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        },
    }


def _call(suffix: str, name: str, arguments: JsonObject | str) -> JsonObject:
    """A name with a dot is a tool in a namespace, and a text is the input of a custom tool."""
    namespace, _, name = name.rpartition(".")
    call = {"call_id": f"call_{suffix}", "name": name}
    call |= {"namespace": namespace} if namespace else {}
    if isinstance(arguments, str):
        return {"type": "custom_tool_call", "id": f"ctc_{suffix}", **call, "input": arguments}
    text = jsonvalue.dump(arguments).decode()
    return {"type": "function_call", "id": f"fc_{suffix}", **call, "arguments": text}


def _item_events(item: JsonObject) -> Iterator[JsonObject]:
    is_message = item["type"] == "message"
    empty: JsonObject = {"content": []} if is_message else {_input_key(item): ""}
    yield {"type": "response.output_item.added", "item": item | empty | {"status": "in_progress"}}
    for event in _text_events(item["content"][0]) if is_message else _argument_events(item):
        yield event | {"item_id": item["id"]}
    yield {"type": "response.output_item.done", "item": item}


def _text_events(part: JsonObject) -> Iterator[JsonObject]:
    first = {"content_index": 0}
    yield {"type": "response.content_part.added", "part": part | {"text": ""}, **first}
    for piece in pieces(part["text"]):
        yield {"type": "response.output_text.delta", "delta": piece, "logprobs": [], **first}
    yield {"type": "response.output_text.done", "text": part["text"], "logprobs": [], **first}
    yield {"type": "response.content_part.done", "part": part, **first}


def _argument_events(call: JsonObject) -> Iterator[JsonObject]:
    key = _input_key(call)
    kind = f"response.{call['type']}_{key}"
    for piece in pieces(call[key]):
        yield {"type": f"{kind}.delta", "delta": piece}
    yield {"type": f"{kind}.done", "name": call["name"], key: call[key]}


def _input_key(call: JsonObject) -> str:
    return "input" if "input" in call else "arguments"
