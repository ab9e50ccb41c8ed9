"""One turn in each dialect: the model thinks, says "Un café ☕" and asks for Paris's weather."""

import base64
import json
import struct
from typing import NamedTuple
from zlib import crc32

from playhead_core.exchange import Request
from playhead_core.protocols import dialects
from tests.analysis.traffic import exchange, sse
from tests.core.protocols.test_decoding import block, chunk, fragment

SCHEMA = {"type": "object"}
TOOL = {"name": "weather", "description": "Now.", "parameters": SCHEMA}
PARIS = {"city": "Paris"}
BEDROCK = "https://bedrock-runtime.eu-west-1.amazonaws.com/model"


class Sample(NamedTuple):
    dialect: str
    url: str
    # The next turn's request: a system prompt, the question, the call, and its result "Sunny".
    request: dict
    plain: dict
    events: list
    frame: object
    # Input, cache read, output and reasoning tokens.
    counts: tuple

    @property
    def stream(self):
        return self.frame(*self.events)

    def exchange(self, reply, status=200):
        return exchange(Request("POST", self.url, [], self.request), reply, status)

    def call(self, reply, status=200):
        [call] = dialects.model_calls([self.exchange(reply, status)])
        return call


def amazon_events(*events, kind=b":event-type"):
    def message(name, payload):
        headers = bytes([len(kind)]) + kind + struct.pack(">BH", 7, len(name)) + name.encode()
        data = json.dumps(payload).encode()
        start = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
        start += crc32(start).to_bytes(4) + headers + data
        return start + crc32(start).to_bytes(4)

    return b"".join(message(*pair) for event in events for pair in event.items())


def invoked(*events):
    encoded = (base64.b64encode(json.dumps(event).encode()).decode() for event in events)
    return amazon_events(*({"chunk": {"bytes": each}} for each in encoded))


def lines(*events):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in events).encode()


def array(*events):
    return json.dumps(events, indent=1, ensure_ascii=False).encode()


def _chat():
    call = {"id": "a", "function": {"name": "weather", "arguments": json.dumps(PARIS)}}
    said = {"role": "assistant", "content": "Un café ☕", "reasoning": "Hmm.", "tool_calls": [call]}
    usage = {"prompt_tokens": 90, "completion_tokens": 30, "prompt_cache_hit_tokens": 64}
    opening = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    result = {"role": "tool", "tool_call_id": "a", "content": "Sunny"}
    return Sample(
        "openai-chat",
        "https://x.openai.azure.com/openai/deployments/m-1/chat/completions?api-version=1",
        {"messages": [*opening, said, result], "tools": [{"function": TOOL}]},
        {"choices": [{"message": said, "finish_reason": "tool_calls"}], "usage": usage},
        [
            chunk({"reasoning_content": "Hmm.", "content": "Un caf"}),
            chunk({"content": "é ☕"}),
            fragment(0, '{"city": ', "a", "weather"),
            fragment(0, '"Paris"}'),
            chunk({}, "tool_calls") | {"x_groq": {"usage": usage}},
        ],
        sse,
        (90, 64, 30, None),
    )


def _claude_on_bedrock():
    use = {"type": "tool_use", "id": "a", "name": "weather", "input": PARIS}
    content = [
        {"type": "thinking", "thinking": "Hmm."},
        {"type": "text", "text": "Un café ☕"},
        use,
    ]
    usage = {"input_tokens": 26, "cache_read_input_tokens": 64, "output_tokens": 30}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Sunny"}
    turns = [("user", "Hi"), ("assistant", content), ("user", [result])]
    return Sample(
        "anthropic-messages",
        f"{BEDROCK}/m-1/invoke-with-response-stream",
        {
            "anthropic_version": "bedrock-2023-05-31",
            "system": "Be brief.",
            "messages": [{"role": role, "content": each} for role, each in turns],
            "tools": [{"name": "weather", "description": "Now.", "input_schema": SCHEMA}],
        },
        {"content": content, "stop_reason": "tool_use", "usage": usage},
        [
            {"type": "message_start", "message": {"usage": usage}},
            *(block(at, each)[0] for at, each in enumerate(content)),
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
            {"type": "message_stop"},
        ],
        invoked,
        (90, 64, 30, None),
    )


def _responses():
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}]}
    text = {"type": "message", "content": [{"type": "output_text", "text": "Un café ☕"}]}
    call = {"type": "function_call", "id": "fc", "call_id": "a", "name": "weather"}
    whole_call = call | {"arguments": json.dumps(PARIS)}
    usage = {
        "input_tokens": 90,
        "input_tokens_details": {"cached_tokens": 64},
        "output_tokens": 30,
        "output_tokens_details": {"reasoning_tokens": 8},
    }
    done = {"id": "r", "object": "response", "status": "completed", "usage": usage}
    result = {"type": "function_call_output", "call_id": "a", "output": "Sunny"}

    def event(kind, index, **fields):
        return {"type": f"response.{kind}", "output_index": index, **fields}

    return Sample(
        "openai-responses",
        "http://localhost:4000/v1/responses",
        {
            "model": "m-1",
            "instructions": "Be brief.",
            "input": [{"role": "user", "content": "Hi"}, whole_call, result],
            "tools": [TOOL],
        },
        done | {"output": [thought, text, whole_call]},
        [
            {"type": "response.created", "response": {"id": "r", "status": "in_progress"}},
            event("output_item.done", 0, item=thought),
            event("output_item.added", 1, item={"type": "message"}),
            event("output_text.delta", 1, delta="Un caf"),
            event("output_text.delta", 1, delta="é ☕"),
            event("output_item.added", 2, item=call),
            event("function_call_arguments.delta", 2, delta=json.dumps(PARIS)),
            {"type": "response.completed", "response": done | {"output": []}},
        ],
        sse,
        (90, 64, 30, 8),
    )


def _gemini(frame):
    call = {"functionCall": {"name": "weather", "args": PARIS}}
    parts = [{"text": "Hmm.", "thought": True}, {"text": "Un caf"}, {"text": "é ☕"}, call]
    counts = {
        "prompt": 80,
        "toolUsePrompt": 10,
        "cachedContent": 64,
        "candidates": 22,
        "thoughts": 8,
    }
    usage = {f"{name}TokenCount": number for name, number in counts.items()}
    result = {"function_response": {"name": "weather", "response": {"output": "Sunny"}}}
    turns = [("user", {"text": "Hi"}), ("model", call), ("user", result)]

    def last(parts):
        candidate = {"content": {"parts": parts}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage}

    return Sample(
        "gemini",
        "https://a.example/v1beta/models/m-1:streamGenerateContent?alt=sse",
        {
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [{"role": role, "parts": [part]} for role, part in turns],
            "tools": [{"functionDeclarations": [TOOL]}],
        },
        last(parts),
        [*({"candidates": [{"content": {"parts": [part]}}]} for part in parts[:3]), last([call])],
        frame,
        (90, 64, 30, 8),
    )


def _interactions():
    call = {"type": "function_call", "id": "a", "name": "weather", "arguments": PARIS}
    thought = {"type": "thought", "summary": [{"type": "text", "text": "Hmm."}]}
    text = {"type": "model_output", "content": [{"type": "text", "text": "Un café ☕"}]}
    counts = {"input": 90, "cached": 64, "output": 22, "thought": 8}
    usage = {f"total_{name}_tokens": number for name, number in counts.items()}
    done = {"id": "r", "status": "requires_action", "usage": usage}
    asked = {"type": "user_input", "content": [{"type": "text", "text": "Hi"}]}
    result = {"type": "function_result", "call_id": "a", "result": "Sunny"}

    def step(kind, index, **fields):
        return {"event_type": f"step.{kind}", "index": index, **fields}

    return Sample(
        "gemini-interactions",
        "https://a.example/v1beta/interactions",
        {
            "model": "m-1",
            "system_instruction": "Be brief.",
            "input": [asked, call, result],
            "tools": [TOOL],
        },
        done | {"steps": [thought, text, call]},
        [
            step("start", 0, step={"type": "thought"}),
            step("delta", 0, delta={"type": "thought_summary", "content": {"text": "Hmm."}}),
            step("delta", 1, delta={"type": "text", "text": "Un caf"}),
            step("delta", 1, delta={"type": "text", "text": "é ☕"}),
            step("start", 2, step=call | {"arguments": {}}),
            step("delta", 2, delta={"type": "arguments_delta", "arguments": json.dumps(PARIS)}),
            {"event_type": "interaction.completed", "interaction": done},
        ],
        sse,
        (90, 64, 30, 8),
    )


def _converse(path, frame):
    use = {"toolUseId": "a", "name": "weather"}
    thought = {"reasoningContent": {"reasoningText": {"text": "Hmm."}}}
    content = [thought, {"text": "Un café ☕"}, {"toolUse": use | {"input": PARIS}}]
    usage = {"inputTokens": 26, "cacheReadInputTokens": 64, "outputTokens": 30}
    result = {"toolResult": {"toolUseId": "a", "content": [{"text": "Sunny"}]}}
    turns = [("user", [{"text": "Hi"}]), ("assistant", content), ("user", [result])]
    spec = {"name": "weather", "description": "Now.", "inputSchema": {"json": SCHEMA}}
    marker = {"cachePoint": {"type": "default"}}

    def delta(index, **fields):
        return {"contentBlockDelta": {"contentBlockIndex": index, "delta": fields}}

    return Sample(
        "bedrock-converse",
        f"{BEDROCK}/{path}",
        {
            "system": [{"text": "Be brief."}, marker],
            "messages": [{"role": role, "content": each} for role, each in turns],
            "toolConfig": {"tools": [{"toolSpec": spec}, marker]},
        },
        {"output": {"message": {"content": content}}, "stopReason": "tool_use", "usage": usage},
        [
            delta(0, reasoningContent={"text": "Hmm."}),
            delta(1, text="Un caf"),
            delta(1, text="é ☕"),
            {"contentBlockStart": {"contentBlockIndex": 2, "start": {"toolUse": use}}},
            delta(2, toolUse={"input": json.dumps(PARIS)}),
            {"messageStop": {"stopReason": "tool_use"}},
            {"metadata": {"usage": usage}},
        ],
        frame,
        (90, 64, 30, None),
    )


def _ollama():
    calls = [{"function": {"name": "weather", "arguments": PARIS}}]
    said = {"role": "assistant", "content": "Un café ☕", "thinking": "Hmm.", "tool_calls": calls}
    done = {"done": True, "done_reason": "stop", "prompt_eval_count": 90, "eval_count": 30}
    opening = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    result = {"role": "tool", "tool_name": "weather", "content": "Sunny"}
    pieces = [{"thinking": "Hmm.", "content": "Un caf"}, {"content": "é ☕", "tool_calls": calls}]
    return Sample(
        "ollama",
        "http://127.0.0.1:11434/api/chat",
        {"model": "m-1", "messages": [*opening, said, result], "tools": [{"function": TOOL}]},
        done | {"message": said},
        [*({"message": piece, "done": False} for piece in pieces), done],
        lines,
        (90, None, 30, None),
    )


SAMPLES = {
    "chat": _chat(),
    "claude on bedrock": _claude_on_bedrock(),
    "responses": _responses(),
    "gemini": _gemini(sse),
    "gemini array": _gemini(array),
    "interactions": _interactions(),
    "converse": _converse("m%2D1/converse-stream", amazon_events),
    "nova": _converse("amazon.nova.m-1/invoke-with-response-stream", invoked),
    "ollama": _ollama(),
}
