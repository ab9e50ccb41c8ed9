"""Reads HTTP archives (HAR) from browsers, proxies and Polly.JS."""

from urllib.parse import urlencode

from playhead_analysis.formats.importing import traffic
from playhead_analysis.formats.importing.traffic import (
    Interaction,
    NotARecordingError,
    Timing,
    Traffic,
)
from playhead_core import jsonvalue
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Headers, header
from playhead_core.jsonvalue import Json, JsonObject, dig, mapping, objects, string

_BEFORE_FIRST_BYTE = ("blocked", "dns", "connect", "send", "wait")
_NOT_HTTP = ("data:", "blob:", "ws:", "wss:", "chrome-extension:", "moz-extension:")


def read(log: Json) -> Traffic:
    if "entries" not in mapping(log):
        raise NotARecordingError("its `log` has no `entries`, as a HAR file's would")
    return traffic.read_entries(log["entries"], _interaction)


def _interaction(entry: JsonObject) -> Interaction | None:
    request, response = traffic.part(entry, "request"), traffic.part(entry, "response")
    url = traffic.required_text(request.get("url"), "URL")
    if url.startswith(_NOT_HTTP):
        return None
    sent, content = mapping(request.get("postData")), mapping(response.get("content"))
    # Browsers write 0 or -1 for a request that failed.
    failed = response.get("status") in (0, -1)
    # Browsers and proxies drop large and streamed bodies, and keep only their size.
    size = content.get("size")
    was_sent = request.get("method") != "HEAD" and response.get("status") != 304
    is_lost = was_sent and content.get("text") is None and isinstance(size, int) and size > 0
    lost = "the HAR file does not hold the body" if is_lost else None
    return Interaction(
        method=traffic.required_text(request.get("method"), "method"),
        url=url,
        request_headers=_headers(request, sent),
        request_body=_body(sent) or _form(sent),
        status=None if failed else traffic.status_code(response.get("status")),
        reply_headers=_headers(response, content),
        reply_body=_body(content),
        started_at=traffic.moment(entry.get("startedDateTime")),
        timing=_timing(entry),
        error=string(response.get("_error")) or lost,
    )


def _headers(message: JsonObject, content: JsonObject) -> Headers:
    headers = traffic.read_headers(message.get("headers"))
    if not header(headers, "content-type") and (kind := string(content.get("mimeType"))):
        headers.append(("content-type", kind))
    return headers


def _body(content: JsonObject) -> bytes:
    text = traffic.stored_bytes(content.get("text"))
    in_hex = content.get("_isBinary") is True
    if not in_hex and "base64" not in (content.get("encoding"), content.get("_encoding")):
        return text
    # Polly.JS keeps a binary reply as a list of its chunks, in hexadecimal before version 6.
    if isinstance(parsed := jsonvalue.parse_container(text), dict):
        return text
    return b"".join(map(_from_hex if in_hex else traffic.from_base64, parsed or [text]))


def _from_hex(text: Json) -> bytes:
    try:
        return bytes.fromhex(traffic.stored_bytes(text).decode())
    except ValueError:
        raise PlayheadError("a body that is marked as binary is not hexadecimal") from None


def _form(sent: JsonObject) -> bytes:
    fields = objects(sent.get("params"))
    pairs = [
        (traffic.stored_bytes(each.get("name")), traffic.stored_bytes(each.get("value")))
        for each in fields
    ]
    return urlencode(pairs).encode()


def _timing(entry: JsonObject) -> Timing | None:
    def milliseconds(value: Json) -> float:
        # A phase that does not apply is -1.
        return value if type(value) in (int, float) and 0 < value < 1e10 else 0

    waited = sum(milliseconds(dig(entry, "timings", phase)) for phase in _BEFORE_FIRST_BYTE)
    end = milliseconds(entry.get("time")) or waited + milliseconds(dig(entry, "timings", "receive"))
    return traffic.timing(waited or end, end)
