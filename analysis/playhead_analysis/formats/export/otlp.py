"""OTLP JSON: a trace for each run, as the one request that a collector's `/v1/traces` takes."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

from playhead_analysis.db.store import json_line
from playhead_analysis.formats.export.spans import TraceSpan, spans_of
from playhead_analysis.run import AnalysedRun
from playhead_core import jsonvalue
from playhead_core.files import replacing
from playhead_core.jsonvalue import JsonObject

_EPOCH = datetime.fromtimestamp(0, UTC)
_INTERNAL, _CLIENT = 1, 3
_STATUS_ERROR = 2


def write(runs: Iterable[AnalysedRun], path: Path) -> None:
    """On one line, which a collector's file receiver needs."""
    scope = {"name": "playhead", "version": version("playhead")}
    with replacing(path) as file:
        file.write(b'{"resourceSpans":[')
        for at, run in enumerate(runs):
            file.write((b"," if at else b"") + json_line(_resource_spans(run, scope)).rstrip())
        file.write(b"]}\n")


def _resource_spans(run: AnalysedRun, scope: JsonObject) -> JsonObject:
    start = run.started_at() or _EPOCH
    start_ns = (start - _EPOCH) // timedelta(microseconds=1) * 1000
    # The same each time that a run is exported, and another once it is recorded again.
    trace = blake2b(f"{run.id} {start_ns}".encode(), digest_size=16).hexdigest()
    spans = [_span(span, trace, at, start_ns) for at, span in enumerate(spans_of(run))]
    return {
        "resource": {"attributes": _attributes({"service.name": "playhead"})},
        "scopeSpans": [{"scope": scope, "spans": spans}],
    }


def _span(span: TraceSpan, trace: str, at: int, start_ns: int) -> JsonObject:
    """The first span is the parent of the others."""
    fields = {
        "traceId": trace,
        "spanId": _span_id(trace, at),
        "name": span.name,
        "kind": _CLIENT if span.is_remote else _INTERNAL,
        "startTimeUnixNano": _time(start_ns, span.start_ms),
        "endTimeUnixNano": _time(start_ns, span.end_ms),
        "attributes": _attributes(span.attributes),
    }
    if at:
        fields["parentSpanId"] = _span_id(trace, 0)
    if span.error:
        fields["status"] = {"code": _STATUS_ERROR, "message": span.error}
    return fields


def _time(start_ns: int, after_ms: float) -> str:
    """A cassette may say anything, and the field is an unsigned 64-bit integer."""
    after_ns = round(after_ms * 1e6) if math.isfinite(after_ms * 1e6) else 0
    return str(min(max(start_ns + after_ns, 0), 2**64 - 1))


def _span_id(trace: str, at: int) -> str:
    return blake2b(f"{trace} {at}".encode(), digest_size=8).hexdigest()


def _attributes(values: Mapping[str, object]) -> list[JsonObject]:
    return [{"key": key, "value": _value(each)} for key, each in values.items() if each is not None]


def _value(value: object) -> JsonObject:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int() if value.bit_length() < 64:
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {"stringValue": jsonvalue.dump(value).decode()}
