"""Requests that report a tool's result, in each dialect."""

import json

from playhead_core.exchange import Request
from tests.replayer.offline import Replayer, chat, recording


def _post(url, body):
    return Request("POST", url, [], body)


def openai_chat(tool, arguments, result, call_id="call_1"):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    return chat(
        "Go.",
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    )


def responses(tool, arguments, result, call_id="call_1"):
    call = {"call_id": call_id, "name": tool, "arguments": json.dumps(arguments)}
    items = [
        {"type": "function_call", **call},
        {"type": "function_call_output", "call_id": call_id, "output": result},
    ]
    return _post("https://api.openai.com/v1/responses", {"model": "m", "input": items})


def anthropic(tool, arguments, result, call_id="toolu_1", **flags):
    use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
    blocks = [{"type": "text", "text": result}]
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": blocks, **flags}
    messages = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
    return _post("https://api.anthropic.com/v1/messages", {"model": "m", "messages": messages})


def gemini(tool, arguments, result, call_id=None):
    named = {"name": tool} | ({"id": call_id} if call_id else {})
    contents = [
        {"role": "model", "parts": [{"functionCall": named | {"args": arguments}}]},
        {"role": "user", "parts": [{"functionResponse": named | {"response": {"output": result}}}]},
    ]
    url = "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent"
    return _post(url, {"contents": contents})


def bedrock(tool, arguments, result, call_id="tooluse_1"):
    use = {"toolUseId": call_id, "name": tool, "input": arguments}
    answer = {"toolUseId": call_id, "content": [{"text": result}]}
    messages = [
        {"role": "assistant", "content": [{"toolUse": use}]},
        {"role": "user", "content": [{"toolResult": answer}]},
    ]
    url = "https://bedrock-runtime.us-east-1.amazonaws.com/model/m/converse"
    return _post(url, {"messages": messages})


def ollama(tool, arguments, result):
    messages = [
        {"role": "assistant", "tool_calls": [{"function": {"name": tool, "arguments": arguments}}]},
        {"role": "tool", "content": result},
    ]
    return _post("http://localhost:11434/api/chat", {"model": "m", "messages": messages})


def plain_text(tool, arguments, result):
    """As mini-swe-agent does."""
    asking = f"THOUGHT: next.\n\n```mswea_bash_command\n{arguments['command']}\n```"
    answer = f"<returncode>0</returncode>\n<output>\n{result}\n</output>"
    return chat("Go.", {"role": "assistant", "content": asking}, answer)


DIALECTS = [openai_chat, responses, anthropic, gemini, bedrock, ollama, plain_text]


def reporting(call, result, dialect=openai_chat):
    """`call` is a shell command, or a function's name with `()` after it."""
    if call.endswith("()"):
        return dialect(call[:-2], {}, result)
    return dialect("bash", {"command": call}, result)


def replayed(call, old, new, dialect=openai_chat, **options):
    """Return the replayer, once it was asked with the new result."""
    replayer = Replayer(recording(reporting(call, old, dialect)), **options)
    replayer.hear(reporting(call, new, dialect))
    return replayer


def is_hit(call, old, new, dialect=openai_chat, **options):
    return replayed(call, old, new, dialect, **options).playback.hits == 1
