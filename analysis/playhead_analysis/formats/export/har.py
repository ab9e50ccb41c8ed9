"""Writes runs as HAR 1.2, a page for each. Fields that HAR lacks start with an underscore."""

import base64
from collections.abc import Iterable
from datetime import UTC, datetime
from http.client import responses
from importlib.metadata import version
from pathlib import Path
from urllib.parse import parse_qsl

from playhead_analysis.run import AnalysedRun, last_heard_ms
from playhead_core import jsonvalue
from playhead_core.exchange import Exchange, Headers, Request, body_bytes, header
from playhead_core.files import replacing
from playhead_core.jsonvalue import JsonObject

# HAR demands a date, even of an import that has none.
_NO_DATE = datetime.fromtimestamp(0, UTC)
_UNKNOWN = -1
# Not recorded, and required.
_HTTP_VERSION = "HTTP/1.1"


def write(runs: Iterable[AnalysedRun], path: Path) -> None:
    """Write the HAR file one entry at a time, since each repeats a whole history."""
    creator = {"name": "Playhead", "version": version("playhead")}
    pages, separator = [], b"\n"
    with replacing(path) as file:
        file.write(b'{"log":{"version":"1.2","creator":%b,"entries":[' % jsonvalue.dump(creator))
        for run in runs:
            pages.append(_page(run))
            for exchange in run.exchanges:
                file.write(separator + jsonvalue.dump(_entry(run, exchange)))
                separator = b",\n"
        file.write(b'\n],"pages":%b}}\n' % jsonvalue.dump(pages))


def _page(run: AnalysedRun) -> JsonObject:
    return {
        "startedDateTime": _date(run.started_at()),
        "id": run.id,
        "title": run.name,
        "pageTimings": {},
        "_tags": run.cassette.header.tags,
    }


def _entry(run: AnalysedRun, exchange: Exchange) -> JsonObject:
    end = last_heard_ms(exchange)
    wait = exchange.frames[0].at_ms if exchange.frames else end
    timings = {"send": 0, "wait": round(max(wait, 0), 3), "receive": round(max(end - wait, 0), 3)}
    return {
        "pageref": run.id,
        "startedDateTime": _date(run.started_at(exchange)),
        "time": round(sum(timings.values()), 3),
        "request": _request(exchange.request),
        "response": _response(exchange),
        "cache": {},
        "timings": timings,
        "_channel": exchange.channel,
    }


def _request(request: Request) -> JsonObject:
    body = body_bytes(request.body)
    query = request.url.partition("#")[0].partition("?")[2]
    fields = {
        "method": request.method,
        "url": request.url,
        "httpVersion": _HTTP_VERSION,
        "cookies": [],
        "headers": _pairs(request.headers),
        "queryString": _pairs(parse_qsl(query, keep_blank_values=True)),
        "headersSize": _UNKNOWN,
        "bodySize": len(body),
    }
    if body:
        # HAR gives only replies an `encoding`.
        fields["postData"] = _content(body, request.headers, "_encoding")
    return fields


def _response(exchange: Exchange) -> JsonObject:
    headers, body = exchange.head.headers if exchange.head else [], exchange.reply
    # 0 is how HAR says that no reply came, and stdio has no status of its own.
    status = exchange.status or (200 if exchange.head else 0)
    fields = {
        "status": status,
        "statusText": responses.get(status, ""),
        "httpVersion": _HTTP_VERSION,
        "cookies": [],
        "headers": _pairs(headers),
        "content": {"size": len(body), **_content(body, headers, "encoding")},
        "redirectURL": header(headers, "location") or "",
        "headersSize": _UNKNOWN,
        "bodySize": _UNKNOWN,
    }
    if exchange.ending and exchange.ending.error:
        fields["_error"] = exchange.ending.error
    return fields


def _content(body: bytes, headers: Headers, encoding_field: str) -> JsonObject:
    is_json = body[:1] in (b"{", b"[")
    mime_type = header(headers, "content-type") or ("application/json" if is_json else "")
    try:
        return {"mimeType": mime_type, "text": body.decode()}
    except UnicodeDecodeError:
        text = base64.b64encode(body).decode()
        return {"mimeType": mime_type, "text": text, encoding_field: "base64"}


def _pairs(pairs: Headers) -> list[JsonObject]:
    return [{"name": name, "value": value} for name, value in pairs]


def _date(moment: datetime | None) -> str:
    return (moment or _NO_DATE).isoformat(timespec="microseconds")
