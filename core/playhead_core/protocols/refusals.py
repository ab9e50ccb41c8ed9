"""Playhead's own errors, each in the shape that the agent's client library will print."""

from playhead_core import jsonvalue
from playhead_core.exchange import STDIO, Ending, Frame, Head, Headers, SourceName
from playhead_core.jsonvalue import Json
from playhead_core.protocols import aws_errors, dialects, mcp
from playhead_core.protocols.dialects.base import error_body
from playhead_core.source import Call, Reply

# In JSON-RPC's range for servers, and clear of the codes that MCP gives a meaning.
JSON_RPC_CODE = -32077


async def refuse(
    call: Call, reply: Reply, source: SourceName, status: int, code: str, reason: str
) -> None:
    text = f"playhead: {reason}"
    body: Json
    headers = [("x-should-retry", "false")] if status < 500 else []
    if call.traits.is_mcp and (requests := mcp.requests_in(call.request.body)):
        errors = [mcp.error_response(each["id"], JSON_RPC_CODE, text) for each in requests]
        body = errors if isinstance(call.request.body, list) else errors[0]
        # Given an error status, some MCP clients report that and not the message.
        status = 200 if source == "miss" else status
    elif call.request.method == STDIO:
        body = None
    elif dialect := dialects.recognise(call.request):
        body = dialect.error_body(status, code, text)
    elif aws_errors.is_for_aws(call.request):
        described, data = aws_errors.error_reply(call.request, code, text)
        now, headers = call.elapsed_ms(), [*described.items(), ("content-length", str(len(data)))]
        await reply.start(Head(now, status, headers, source))
        await reply.finish(Ending(now, error=reason), [Frame(now, data)])
        return
    else:
        body = error_body(code, text)
    await answer_at_once(call, reply, source, status, body, headers, error=reason)


async def answer_at_once(
    call: Call,
    reply: Reply,
    source: SourceName,
    status: int,
    body: Json = None,
    headers: Headers | None = None,
    error: str | None = None,
) -> None:
    """A whole reply of JSON or of nothing, over either transport."""
    now, data = call.elapsed_ms(), b"" if body is None else jsonvalue.dump(body)
    if call.request.method == STDIO:
        head, data = Head(now, source=source), data and data + b"\n"
    else:
        kind = [("content-type", "application/json")] if data else []
        all_headers = [*kind, ("content-length", str(len(data))), *(headers or [])]
        head = Head(now, status, all_headers, source)
    await reply.start(head)
    await reply.finish(Ending(now, error=error), [Frame(now, data)] if data else [])
