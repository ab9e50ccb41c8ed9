"""Gemini's generateContent, whose URL and not its body names the model and asks for a stream."""

from playhead_core.jsonvalue import JsonObject
from playhead_replayer.scripted.spelling import Spelled, Turn, data_events, pieces, plain, tokens


def gemini(turn: Turn, request: JsonObject, number: int, *, model: str, streamed: bool) -> Spelled:
    texts = pieces(turn.text) if streamed or not turn.text else [turn.text]
    parts: list[JsonObject] = [{"text": text} for text in texts]
    parts += [
        {"functionCall": {"id": f"call_{number}_{index}", "name": name, "args": arguments}}
        for index, (name, arguments) in enumerate(turn.calls)
    ]
    groups = [[part] for part in parts] if streamed and parts else [parts]
    chunks: list[JsonObject] = [
        {
            "candidates": [{"index": 0, "content": {"role": "model", "parts": group}}],
            "modelVersion": model,
            "responseId": f"response-{number}",
        }
        for group in groups
    ]
    read, written = tokens(request), tokens(turn)
    chunks[-1]["candidates"][0]["finishReason"] = turn.finish_reason("STOP", "STOP", "MAX_TOKENS")
    chunks[-1]["usageMetadata"] = {
        "promptTokenCount": read,
        "candidatesTokenCount": written,
        "totalTokenCount": read + written,
    }
    return data_events(chunks) if streamed else plain(chunks[0])
