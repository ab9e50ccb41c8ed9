"""Reads OpenTelemetry's spans from OTLP JSON, Tempo, Jaeger and the Python SDK's own dumps."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from playhead_analysis.formats.traces.attributes import describe
from playhead_analysis.formats.traces.model import Tally, ToolRun, Trace, nanoseconds, tags_of
from playhead_analysis.formats.traces.payloads import first, parsed
from playhead_analysis.formats.traces.records import records
from playhead_analysis.formats.traces.spans import Span, traces_of
from playhead_core.jsonvalue import Json, JsonObject, dig, mapping, objects, string

_BATCHES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_FAILED = (2, "STATUS_CODE_ERROR", "ERROR", "error", "Error")
_LAST_NS = 32_503_680_000 * 10**9


def recognises(record: JsonObject) -> bool:
    return next(_spans(record, describing=False), None) is not None


def read(path: Path, tally: Tally) -> Iterator[Trace]:
    def spans() -> Iterator[Span]:
        for record in records(path, tally):
            found = None
            for found in _spans(record, describing=True):
                yield found
            if found is None:
                tally.note_unknown(next(iter(record), None))

    return traces_of(spans(), tally)


def _spans(record: JsonObject, *, describing: bool) -> Iterator[Span]:
    for span, attributes, events, error in _unwrapped(record):
        if describing:
            describe(span, attributes | _from_events(events), error)
            # Playhead's own export gives no length to what it has no times for.
            if isinstance(span.step, ToolRun) and span.start_ns == span.end_ns:
                span.step.end_ns = None
        yield span


type _Read = tuple[Span, JsonObject, list[JsonObject], str | None]


def _unwrapped(record: JsonObject) -> Iterator[_Read]:
    inner = mapping(first(record, "trace", "result")) or record
    for batch in objects(first(inner, *_BATCHES)):
        service = _attributes(dig(batch, "resource", "attributes")).get("service.name")
        for scope in objects(first(batch, *_SCOPES)):
            yield from (_from_otlp(span, service) for span in objects(scope.get("spans")))
    for trace in objects(record.get("data")) or [record]:
        for span in objects(trace.get("spans")) or [trace]:
            if "spanID" in span:
                yield _from_jaeger(span, mapping(trace.get("processes")))
            elif dig(span, "context", "span_id") or "startTimeUnixNano" in span:
                yield _from_otlp(span, dig(span, "resource", "attributes", "service.name"))


def _from_otlp(span: JsonObject, service: Json) -> _Read:
    ids, status = mapping(span.get("context")) | span, mapping(span.get("status"))
    parent = first(span, "parentSpanId", "parent_span_id", "parent_id")
    attributes = _attributes(span.get("attributes"))
    read = Span(
        trace=_id(first(ids, "traceId", "trace_id")) or "",
        id=_id(first(ids, "spanId", "span_id")),
        parent=_id(parent or dig(span, "parent", "span_id")),
        name=string(span.get("name")) or "",
        start_ns=_time(first(span, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        end_ns=_time(first(span, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
        tags=tags_of(service=None if service == "playhead" else service),
    )
    if attributes.get("playhead.timed") is False:
        read.end_ns = None
    events = [
        _attributes(event.get("attributes")) | {"event.name": event.get("name")}
        for event in objects(span.get("events"))
    ]
    failed = first(status, "code", "status_code") in _FAILED
    error = string(first(status, "message", "description")) or "it failed" if failed else None
    return read, attributes, events, error


def _from_jaeger(span: JsonObject, processes: JsonObject) -> _Read:
    attributes, start_ns = _attributes(span.get("tags")), _time(span.get("startTime"), 1000)
    duration = span.get("duration")
    read = Span(
        trace=_id(span.get("traceID")) or "",
        id=_id(span.get("spanID")),
        parent=_id(dig(span, "references", 0, "spanID") or span.get("parentSpanID")),
        name=string(span.get("operationName")) or "",
        start_ns=start_ns,
        end_ns=_time(start_ns + duration * 1000) if start_ns and type(duration) is int else None,
        tags=tags_of(service=dig(processes, str(span.get("processID")), "serviceName")),
    )
    logs = (_attributes(log.get("fields")) for log in objects(span.get("logs")))
    events = [fields | {"event.name": fields.get("event")} for fields in logs]
    failed = attributes.get("error") is True or attributes.get("otel.status_code") in _FAILED
    error = string(attributes.get("otel.status_description")) or "it failed" if failed else None
    return read, attributes, events, error


def _from_events(events: list[JsonObject]) -> JsonObject:
    """Return as attributes the content that some tracers put in a span's events."""
    found: JsonObject = {}
    for event in events:
        name = string(event.get("event.name")) or ""
        if name == "gen_ai.choice" or (name.startswith("gen_ai.") and name.endswith(".message")):
            event = mapping(parsed(event.get("gen_ai.event.content"))) | event
            content = event.get("content", event.get("message"))
            content = said if isinstance(said := parsed(content), list) else content
            role = "assistant" if name == "gen_ai.choice" else name.split(".")[1]
            found.setdefault("events", []).append({"role": role} | event | {"content": content})
        elif name.startswith("gen_ai."):
            found |= event
    return found


def _id(value: Json) -> str | None:
    """Return an id in hex, whether it is written so, as a number or in base64."""
    if type(value) is int:
        return f"{value:x}"
    if (text := string(value)) and text.endswith("="):
        with suppress(ValueError):
            return base64.b64decode(text).hex()
    return text.removeprefix("0x") if text else None


def _time(value: Json, unit_ns: int = 1) -> int | None:
    try:
        at_ns = int(value) * unit_ns
    except (TypeError, ValueError):
        return nanoseconds(string(value))
    return at_ns if 0 < at_ns < _LAST_NS else None


def _attributes(listed: Json) -> JsonObject:
    if isinstance(listed, dict):
        return listed
    return {str(each.get("key")): _value(each.get("value")) for each in objects(listed)}


def _value(wrapped: Json) -> Json:
    if not isinstance(wrapped, dict):
        return wrapped
    value = wrapped.get(kind := next(iter(wrapped), ""))
    if kind.startswith("array"):
        return [_value(each) for each in objects(dig(value, "values"))]
    if kind.startswith("kvlist"):
        return _attributes(dig(value, "values"))
    with suppress(TypeError, ValueError):
        return int(wrapped[kind]) if kind.startswith("int") else value
    return value
