"""An error in the protocol of the AWS service that was called, since its SDKs read no other."""

import re
from html import escape

from playhead_core import jsonvalue
from playhead_core.exchange import Request, header
from playhead_core.hosts import address

_SIGNED_FOR = re.compile(r"(?:/|%2F)([\w-]+)(?:/|%2F)aws4_request")
_S3 = re.compile(r"\bs3(?:express)?\b")
_OTHER_XML_SERVICE = re.compile(r"\b(?:route53|cloudfront)\b")
_CBOR = "rpc-v2-cbor"


def is_for_aws(request: Request) -> bool:
    return address(request.url).host.endswith(".amazonaws.com") or any(
        name.startswith(("x-amz-", "amz-sdk-")) for name, _ in request.headers
    )


def error_reply(request: Request, code: str, message: str) -> tuple[dict[str, str], bytes]:
    """Its headers and its body."""
    fields = {"__type": code, "message": message}
    if header(request.headers, "smithy-protocol") == _CBOR:
        texts = [text.encode(errors="replace") for pair in fields.items() for text in pair]
        # A map of two pairs, and each text after its length in four bytes.
        body = b"\xa2" + b"".join(b"\x7a" + len(text).to_bytes(4) + text for text in texts)
        return {"content-type": "application/cbor", "smithy-protocol": _CBOR}, body
    signed = _SIGNED_FOR.search(header(request.headers, "authorization") or request.url)
    service = signed[1] if signed else address(request.url).host
    is_form = "urlencoded" in (header(request.headers, "content-type") or "")
    said = escape(re.sub(r"[\x00-\x08\x0b-\x1f]", " ", message))
    error = f"<Error><Code>{code}</Code><Message>{said}</Message></Error>"
    if is_form and service.startswith("ec2"):
        error = f"<Response><Errors>{error}</Errors></Response>"
    elif not _S3.search(service):
        if not (is_form or _OTHER_XML_SERVICE.search(service)):
            return {"content-type": "application/json"}, jsonvalue.dump(fields)
        error = f"<ErrorResponse>{error}</ErrorResponse>"
    return {"content-type": "text/xml"}, error.encode(errors="replace")
