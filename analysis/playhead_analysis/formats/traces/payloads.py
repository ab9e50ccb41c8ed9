"""Reads a prompt or a reply in whichever shape a framework logged it.

A shape that is some API's own goes to that API's dialect. The others are OpenTelemetry's `parts`,
LangChain's serialised messages, the Vercel AI SDK's blocks, and plain text.
"""

from functools import lru_cache

from playhead_analysis.formats.traces.model import ModelCall
from playhead_core import jsonvalue
from playhead_core.errors import LimitError
from playhead_core.jsonvalue import Json, JsonObject, dig, mapping, objects, string
from playhead_core.protocols.dialects import shapes
from playhead_core.protocols.dialects.anthropic_messages import AnthropicMessages
from playhead_core.protocols.dialects.bedrock_converse import BedrockConverse
from playhead_core.protocols.dialects.gemini import Gemini
from playhead_core.protocols.dialects.neutral import (
    Message,
    ModelReply,
    OfferedTool,
    ToolResult,
    ToolUse,
)
from playhead_core.protocols.dialects.openai_chat import OpenAIChat
from playhead_core.protocols.dialects.openai_responses import OpenAIResponses

ANTHROPIC, CHAT, RESPONSES = AnthropicMessages(), OpenAIChat(), OpenAIResponses()
_GEMINI, _BEDROCK = Gemini(), BedrockConverse()

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_ROLES |= {"aimessagechunk": "assistant", "tool-call": "assistant", "tool-response": "tool"}
_KNOWN_ROLES = frozenset({"system", "developer", "user", "assistant", "tool"})
_CALL_BLOCKS = frozenset({"tool_call", "tool-call", "server_tool_call"})
_RESULT_BLOCKS = frozenset({"tool_call_response", "tool-result", "server_tool_call_response"})
_ARGUMENTS = ("arguments", "args", "input")
_LONGEST_KEPT = 32_000
_HISTORIES = ("messages", "contents", "input", "prompt", "args")
_SYSTEM_PROMPTS = ("system", "instructions", "system_instruction", "systemInstruction")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")


def parsed(value: Json) -> Json:
    """Undo the JSON text in which a tracer stored a value, even twice over."""
    for _ in range(2):
        if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
            try:
                value = jsonvalue.parse(value)
            except (ValueError, LimitError):
                break
    return value


def first(source: JsonObject, *keys: str) -> Json:
    for key in keys:
        if (value := source.get(key)) is not None and value != "":
            return value
    return None


def read_request(logged: Json, call: ModelCall) -> None:
    """Fill in a call's prompt, tools and model from a request, where it lacks them."""
    body = parsed(logged)
    history, system, tools = body, None, []
    if isinstance(body, dict) and "role" not in body:
        settings = mapping(body.get("config")) | body
        history = first(body, *_HISTORIES) or body
        system, tools = first(settings, *_SYSTEM_PROMPTS), read_tools(settings.get("tools"))
        call.model = call.model or string(body.get("model"))
    # Langfuse's handler for LangChain lists the tools on offer among the messages.
    if offers := [each["content"] for each in objects(history) if _is_offer(each)]:
        history, tools = [each for each in history if not _is_offer(each)], read_tools(offers)
    call.messages = call.messages or system_message(system) + read_prompt(history)
    call.tools = call.tools or tools


def system_message(logged: Json) -> list[Message]:
    value = parsed(logged)
    parts = value.get("parts", [value]) if isinstance(value, dict) else value
    text = _read_blocks(parts, "system").text
    return [Message("system", text)] if text else []


def read_tools(logged: Json) -> list[OfferedTool]:
    tools = []
    listed = parsed(logged)
    for tool in objects([*map(parsed, listed)] if isinstance(listed, list) else [listed]):
        if group := first(tool, "function_declarations", "functionDeclarations", "tools"):
            tools += read_tools(group)
            continue
        inner = mapping(tool.get("function")) or tool
        if name := string(inner.get("name")):
            schema = parsed(first(inner, *_SCHEMAS))
            tools.append(OfferedTool(name, string(inner.get("description")), schema))
        elif string(tool.get("type")):
            tools.append(RESPONSES.read_tool(tool))
    return tools


def read_reply(logged: Json) -> ModelReply:
    body = parsed(logged)
    if isinstance(body, dict):
        for dialect in (CHAT, RESPONSES, ANTHROPIC, _BEDROCK):
            if dialect.is_reply(body):
                return dialect.read_reply(body)
        if "candidates" in body or isinstance(dig(body, "content", "parts"), list):
            candidate = mapping(dig(body, "candidates", 0)) or body
            reason = first(candidate, "finishReason", "finish_reason")
            return _GEMINI.read_reply(body | {"candidates": [candidate | {"finishReason": reason}]})
        body = dig(body, "generations", 0, 0) or dig(body, "generations", 0) or body
    items = body if isinstance(body, list) else [body]
    if not any(_is_message(each) or _is_block(each) for each in items):
        # A structured answer, or plain text.
        text = string(dig(body, "completion")) or string(body) or logged
        return ModelReply(Message("assistant", jsonvalue.as_text(text) if text else ""))
    reason = first(mapping(items[-1]), "finish_reason", "stop_reason")
    said = shapes.joined(read_messages(body, "assistant"), "\n")
    return ModelReply(said, finish_reason=string(reason))


def read_prompt(logged: Json) -> list[Message]:
    """Read a prompt's messages. One that an earlier prompt had too is not read again."""
    if not (isinstance(logged, list) and all(map(_is_message, logged))):
        return read_messages(logged, "user")
    texts = map(jsonvalue.dump, logged)
    return [
        (len(text) < _LONGEST_KEPT and _resent(text)) or read_message(item, "user")
        for item, text in zip(logged, texts, strict=True)
    ]


@lru_cache(maxsize=512)
def _resent(text: bytes) -> Message | None:
    """Read a message that prompts can share: not one that `link_results` would change."""
    message = read_message(jsonvalue.parse(text), "user")
    return message if all(each.use_id for each in message.tool_results) else None


def read_messages(logged: Json, role: str) -> list[Message]:
    """Read one message or a list of them. `role` is for what names none."""
    if logged is None or logged == "":
        return []
    if not isinstance(logged, list):
        return [read_message(logged, role)]
    if logged and not any(isinstance(each, list) or _is_message(each) for each in logged):
        return [_read_blocks(logged, role)]
    return [message for each in logged for message in read_messages(each, role)]


def read_message(item: Json, role: str) -> Message:
    if not _is_message(item):
        return _read_blocks(item, role)
    item = mapping(item.get("message")) or item
    item = mapping(item.get("kwargs")) if "lc" in item else item
    kind = string(item.get("type")) or ""
    if "role" not in item and (kind == "reasoning" or kind.endswith(("_call", "_output"))):
        return RESPONSES.read_message(item)
    named = (string(item.get("role")) or kind).lower().removeprefix("messagerole.")
    content = item.get("parts", item.get("content"))
    known = _ROLES.get(named, named) if named not in ("", "message") else role
    if known not in _KNOWN_ROLES and isinstance(content, str):
        # LangChain's handler for JavaScript gives a result its tool's name for a role.
        return Message("tool", tool_results=[ToolResult(None, content, name=item.get("role"))])
    read = _read_blocks(content, known)
    calls = parsed(item.get("tool_calls") or dig(item, "additional_kwargs", "tool_calls"))
    if not calls and isinstance(content, str) and content.startswith('[{"function"'):
        # Koog logs calls as a message's text.
        calls, read = parsed(content), Message("assistant")
    read.tool_uses = read.tool_uses or [
        *map(_tool_use, objects(calls or [item.get("function_call")]))
    ]
    read.reasoning = read.reasoning or string(item.get("reasoning_content")) or ""
    if read.role == "tool" and not read.tool_results:
        use_id = string(first(item, "tool_call_id", "toolCallId", "id"))
        failed = item.get("status") == "error"
        name = None if use_id else string(item.get("name"))
        read = Message("tool", tool_results=[ToolResult(use_id, read.text, failed, name)])
    return read


def link_results(messages: list[Message]) -> None:
    """Give each result that was logged without an id that of the call which it answers."""
    waiting: list[ToolUse] = []
    for message in messages:
        waiting += message.tool_uses
        for result in message.tool_results:
            fitting = (
                use
                for use in waiting
                if (use.id == result.use_id if result.use_id else result.name in (None, use.name))
            )
            if use := next(fitting, None):
                waiting.remove(use)
                result.use_id = use.id


def _is_offer(item: Json) -> bool:
    return (dig(item, "role"), dig(item, "content", "type")) == ("tool", "function")


def _is_message(item: Json) -> bool:
    if not isinstance(item, dict):
        return False
    kind = string(item.get("type")) or ""
    if kind in _CALL_BLOCKS or (kind == "reasoning" and "summary" not in item):
        return False
    return (
        not item.keys().isdisjoint(("role", "parts", "lc", "tool_calls"))
        or isinstance(item.get("message"), dict)
        or kind in (*_ROLES, *_KNOWN_ROLES, "reasoning")
        or kind.endswith(("_call", "_call_output"))
    )


def _is_block(item: Json) -> bool:
    kinds = ("text", "tool_use", "thinking", "reasoning", *_CALL_BLOCKS)
    return isinstance(item, dict) and ("toolName" in item or item.get("type") in kinds)


def _read_blocks(content: Json, role: str) -> Message:
    blocks = content if isinstance(content, list) else [] if content is None else [content]
    parts = [*map(_read_block, blocks)]
    read = (
        parts[0] if len(parts) == 1 else shapes.joined(parts, "" if role == "assistant" else "\n")
    )
    read.role = role
    return read


def _read_block(block: Json) -> Message:
    if not isinstance(block, dict):
        return Message("", jsonvalue.as_text(block))
    kind = string(block.get("type"))
    if kind in _RESULT_BLOCKS:
        given = first(block, "response", "result", "output")
        failed = dig(given, "type") in ("error-text", "error-json") or block.get("isError") is True
        # The Vercel AI SDK wraps a result with its type.
        given = given.get("value", given) if kind == "tool-result" and mapping(given) else given
        use_id, name = first(block, "id", "toolCallId"), first(block, "name", "toolName")
        result = ToolResult(string(use_id), result_text(given), failed, string(name))
        return Message("", tool_results=[result])
    if kind in _CALL_BLOCKS or "toolName" in block:
        return Message("", tool_uses=[_tool_use(block)])
    if kind in ("text", "reasoning"):
        text = jsonvalue.as_text(first(block, "text", "content") or "")
        return Message("", text) if kind == "text" else Message("", reasoning=text)
    if kind and isinstance(dig(block, "content", "text"), str):
        return Message("", block["content"]["text"])
    if kind:
        return ANTHROPIC.read_message({"content": [block]})
    if not block.keys().isdisjoint(("toolUse", "toolResult", "reasoningContent")):
        return _BEDROCK.read_message({"content": [block]})
    if any(key == "text" or key.startswith(("function", "inline", "thought")) for key in block):
        return _GEMINI.read_message({"parts": [block]})
    return Message("", jsonvalue.as_text(block))


def _tool_use(call: JsonObject) -> ToolUse:
    inner = mapping(first(call, "function", "server_tool_call")) or call
    return ToolUse(
        string(first(call, "id", "toolCallId")),
        string(first(inner, "name", "toolName", "type")) or "",
        shapes.arguments(first(inner, *_ARGUMENTS)) if inner.keys() & _ARGUMENTS else None,
        hosted=call.get("type") == "server_tool_call",
    )


def result_text(value: Json) -> str:
    """Return a tool's result as text: the text of its content blocks, or else its JSON."""
    is_blocks = isinstance(value, list) and value and all(string(dig(b, "text")) for b in value)
    return shapes.content_text(value) if is_blocks or value is None else jsonvalue.as_text(value)
