"""Reads the cassettes of VCR.py (with its httpx and custom layouts), Ruby VCR and Betamax."""

from playhead_analysis.formats.importing import traffic
from playhead_analysis.formats.importing.traffic import Interaction, Traffic
from playhead_core.jsonvalue import Json, JsonObject, dig

_WRAPPER_KEYS = frozenset({"string", "base64_string", "encoding"})


def read_python(interactions: Json) -> Traffic:
    return traffic.read_entries(interactions, _interaction)


def _interaction(entry: JsonObject) -> Interaction | None:
    if "request" not in entry and "response" not in entry:
        return None
    request, response = traffic.part(entry, "request"), traffic.part(entry, "response")
    status = response.get("status", response.get("status_code", response.get("code")))
    return Interaction(
        method=traffic.required_text(request.get("method"), "method"),
        url=traffic.required_text(request.get("uri", request.get("url")), "URI"),
        request_headers=traffic.read_headers(request.get("headers")),
        request_body=_body(request),
        status=traffic.status_code(status),
        reply_headers=traffic.read_headers(response.get("headers")),
        reply_body=_body(response),
        started_at=traffic.moment(entry.get("recorded_at")),
    )


def _body(message: JsonObject) -> bytes:
    if message.get("parsed_body") is not None:
        return traffic.stored_bytes(message["parsed_body"])
    body = message.get("body", message.get("content"))
    if isinstance(body, dict) and body and _WRAPPER_KEYS.issuperset(body):
        encoded = body.get("base64_string")
        return traffic.from_base64(encoded) if encoded else traffic.stored_bytes(body.get("string"))
    # A body that was sent from an iterator is kept as its chunks.
    if isinstance(body, list) and body and all(isinstance(each, bytes) for each in body):
        return b"".join(body)
    return traffic.stored_bytes(body)


# Ruby's names for text that is not UTF-8 on the wire, though it is in the file.
_CODECS = {"ISO-8859-1": "latin-1", "WINDOWS-1252": "cp1252", "SHIFT_JIS": "shift_jis"}


def read_ruby(interactions: Json) -> Traffic:
    return traffic.read_entries(interactions, _ruby_interaction)


def _ruby_interaction(entry: JsonObject) -> Interaction | None:
    found = _interaction(entry)
    body = dig(entry, "response", "body")
    codec = _CODECS.get(str(dig(body, "encoding")).upper())
    if found and codec and isinstance(text := body.get("string"), str) and text:
        found.reply_body = text.encode(codec, errors="replace")
    return found
