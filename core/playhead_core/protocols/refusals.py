"""Sends Playhead's own answers and errors, in the shape that the agent's client library reads."""

import re
from html import escape

from playhead_core import jsonvalue
from playhead_core.exchange import STDIO, Ending, Frame, Head, Headers, Request, SourceName, header
from playhead_core.hosts import address
from playhead_core.jsonvalue import Json
from playhead_core.protocols import dialects, mcp
from playhead_core.protocols.dialects.base import error_body
from playhead_core.source import Call, Reply

_SIGNED_FOR = re.compile(r"(?:/|%2F)([\w-]+)(?:/|%2F)aws4_request")
_S3 = re.compile(r"\bs3(?:express)?\b")
_OTHER_XML_SERVICE = re.compile(r"\b(?:route53|cloudfront)\b")
_CBOR = "rpc-v2-cbor"
# Outside -32768 to -32000, which JSON-RPC and MCP keep for themselves.
JSON_RPC_CODE = -31077


async def refuse(
    call: Call, reply: Reply, source: SourceName, status: int, code: str, reason: str
) -> None:
    """Answer a call with an error in its own protocol, so that the client prints the reason."""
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
    elif _is_for_aws(call.request):
        headers, body = _aws_error(call.request, code, text)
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
    """Send a whole reply over stdio or HTTP. The body is JSON, or None, or bytes as they are."""
    now, is_json = call.elapsed_ms(), not (body is None or isinstance(body, bytes))
    data = jsonvalue.dump(body) if is_json else body or b""
    if call.request.method == STDIO:
        head, data = Head(now, source=source), data and data + b"\n"
    else:
        kind = [("content-type", "application/json")] if is_json else []
        all_headers = [*kind, ("content-length", str(len(data))), *(headers or [])]
        head = Head(now, status, all_headers, source)
    await reply.start(head)
    await reply.finish(Ending(now, error=error), [Frame(now, data)] if data else [])


def _is_for_aws(request: Request) -> bool:
    return address(request.url).host.endswith(".amazonaws.com") or any(
        name.startswith(("x-amz-", "amz-sdk-")) for name, _ in request.headers
    )


def _aws_error(request: Request, code: str, message: str) -> tuple[Headers, bytes]:
    """Return an error's headers and body, in the protocol of the AWS service that was called."""
    fields = {"__type": code, "message": message}
    if header(request.headers, "smithy-protocol") == _CBOR:
        texts = [text.encode(errors="replace") for pair in fields.items() for text in pair]
        # A map of two pairs, and each text after its length in four bytes.
        body = b"\xa2" + b"".join(b"\x7a" + len(text).to_bytes(4) + text for text in texts)
        return [("content-type", "application/cbor"), ("smithy-protocol", _CBOR)], body
    signed = _SIGNED_FOR.search(header(request.headers, "authorization") or request.url)
    service = signed[1] if signed else address(request.url).host
    is_form = "urlencoded" in (header(request.headers, "content-type") or "")
    said = escape(re.sub(r"[\x00-\x08\x0b-\x1f]", " ", message))
    error = f"<Error><Code>{code}</Code><Message>{said}</Message></Error>"
    if is_form and service.startswith("ec2"):
        error = f"<Response><Errors>{error}</Errors></Response>"
    elif not _S3.search(service):
        if not (is_form or _OTHER_XML_SERVICE.search(service)):
            return [("content-type", "application/json")], jsonvalue.dump(fields)
        error = f"<ErrorResponse>{error}</ErrorResponse>"
    return [("content-type", "text/xml")], error.encode(errors="replace")
