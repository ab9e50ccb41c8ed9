"""Reads OpenTelemetry's spans from OTLP JSON, Tempo, Jaeger and the Python SDK's own dumps.

A call's content is in its span's attributes, in its span's events, or in log records that name it.
"""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from playhead_analysis.formats.traces.attributes import captured, describe, is_model_call
from playhead_analysis.formats.traces.model import (
    ModelCall,
    Tally,
    ToolRun,
    Trace,
    nanoseconds,
    tags_of,
)
from playhead_analysis.formats.traces.payloads import first, parsed
from playhead_analysis.formats.traces.records import records
from playhead_analysis.formats.traces.spans import Span, trace_of
from playhead_analysis.formats.traces.spooling import Entry
from playhead_core.jsonvalue import Json, JsonObject, dig, mapping, objects, string

_BATCHES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
_LOGS = ("resourceLogs", "resource_logs")
_STARTS = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
# This event has all of a call, so it counts even without a span.
_WHOLE_CALL = "gen_ai.client.inference.operation.details"
_FAILED = (2, "STATUS_CODE_ERROR", "ERROR", "error", "Error")
_LAST_NS = 32_503_680_000 * 10**9


def recognises(record: JsonObject) -> bool:
    return next(_entries_in(record, Tally()), None) is not None


def entries(path: Path, tally: Tally) -> Iterator[Entry]:
    for record in records(path, tally):
        found = list(_entries_in(record, tally))
        if not (found or record.keys() & {*_LOGS, "severity_number"}):
            tally.note_unknown(next(iter(record), None))
        yield from found


def _entries_in(record: JsonObject, tally: Tally) -> Iterator[Entry]:
    for item, service in _unwrapped(record):
        ids = mapping(item.get("context")) | item
        trace = _id(first(ids, "traceId", "trace_id", "traceID")) or ""
        span_id = _id(first(ids, "spanId", "span_id", "spanID"))
        if not item.keys().isdisjoint(_STARTS):
            yield Entry(trace, span_id, {"id": span_id, "item": item, "service": service})
        elif (event := _log_event(item))["event.name"].startswith("gen_ai."):
            yield Entry(trace, None, {"id": span_id, "event": event})
        else:
            tally.left_out["log records that are not GenAI events"] += 1


def _unwrapped(record: JsonObject) -> Iterator[tuple[JsonObject, Json]]:
    """Yield each span and each log record, with the name of its service."""
    inner = mapping(first(record, "trace", "result")) or record
    for batch in objects(first(inner, *_BATCHES)) + objects(first(inner, *_LOGS)):
        service = _attributes(dig(batch, "resource", "attributes")).get("service.name")
        for scope in objects(first(batch, *_SCOPES)):
            items = objects(first(scope, "spans", "logRecords", "log_records"))
            yield from ((item, service) for item in items)
    for trace in objects(record.get("data")) or [record]:
        for item in objects(trace.get("spans")) or [trace]:
            if "spanID" in item:
                yield item, dig(trace, "processes", str(item.get("processID")), "serviceName")
            elif dig(item, "context", "span_id") or item.keys() & {_STARTS[0], "severity_number"}:
                yield item, dig(item, "resource", "attributes", "service.name")


def _log_event(log: JsonObject) -> JsonObject:
    """Return a log record as a span's event would be: its attributes, with its body's fields."""
    body, attributes = log.get("body"), _attributes(log.get("attributes"))
    fields = mapping(parsed(body if "severity_number" in log else _value(body)))
    name = first(log, "eventName", "event_name") or attributes.get("event.name")
    at = first(
        log,
        "timeUnixNano",
        "time_unix_nano",
        "timestamp",
        "observedTimeUnixNano",
        "observed_timestamp",
    )
    return attributes | fields | {"event.name": string(name) or "", "event.time": at}


def read(name: str, found: Iterable[JsonObject], tally: Tally) -> Iterator[Trace]:
    listed = []
    logged: dict[str | None, list[JsonObject]] = defaultdict(list)
    for entry in found:
        if "event" in entry:
            logged[entry["id"]].append(entry["event"])
        else:
            listed.append(entry)
    spans = [_span(entry, logged.get(entry["id"], [])) for entry in listed]
    calls = {span.id for span in spans if isinstance(span.step, ModelCall)}
    for parent, event in ((id_, it) for id_ in logged if id_ not in calls for it in logged[id_]):
        if event["event.name"] == _WHOLE_CALL and not calls:
            spans.append(Span(parent=parent, start_ns=_time(event["event.time"])))
            describe(spans[-1], {"gen_ai.operation.name": "chat"} | event, None)
        else:
            tally.left_out["GenAI events whose call has no span in these files"] += 1
    yield trace_of(name, spans, tally)


def _span(entry: JsonObject, logged: list[JsonObject]) -> Span:
    item, service = entry["item"], entry["service"]
    span, attributes, events, error = _from_jaeger(item) if "spanID" in item else _from_otlp(item)
    span.id, span.tags = entry["id"], tags_of(service=None if service == "playhead" else service)
    # A call's event may name the span that the call was made in, and not one of its own.
    events += logged if logged and is_model_call(attributes) else []
    describe(span, _from_events(events) | attributes, error)
    # Playhead's own export gives no length to what it has no times for.
    if isinstance(span.step, ToolRun) and span.start_ns == span.end_ns:
        span.step.end_ns = None
    return span


type _Read = tuple[Span, JsonObject, list[JsonObject], str | None]


def _from_otlp(span: JsonObject) -> _Read:
    status = mapping(span.get("status"))
    parent = first(span, "parentSpanId", "parent_span_id", "parent_id")
    attributes = _attributes(span.get("attributes"))
    read = Span(
        parent=_id(parent or dig(span, "parent", "span_id")),
        name=string(span.get("name")) or "",
        start_ns=_time(first(span, *_STARTS)),
        end_ns=_time(first(span, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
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


def _from_jaeger(span: JsonObject) -> _Read:
    attributes, start_ns = _attributes(span.get("tags")), _time(span.get("startTime"), 1000)
    duration = span.get("duration")
    read = Span(
        parent=_id(dig(span, "references", 0, "spanID") or span.get("parentSpanID")),
        name=string(span.get("operationName")) or "",
        start_ns=start_ns,
        end_ns=_time(start_ns + duration * 1000) if start_ns and type(duration) is int else None,
    )
    logs = (_attributes(log.get("fields")) for log in objects(span.get("logs")))
    events = [fields | {"event.name": fields.get("event")} for fields in logs]
    failed = attributes.get("error") is True or attributes.get("otel.status_code") in _FAILED
    error = string(attributes.get("otel.status_description")) or "it failed" if failed else None
    return read, attributes, events, error


def _from_events(events: list[JsonObject]) -> JsonObject:
    """Return as attributes the content that some tracers put in events."""
    found: JsonObject = {}
    for event in events:
        name = string(event.get("event.name")) or ""
        if name == "gen_ai.choice" or (name.startswith("gen_ai.") and name.endswith(".message")):
            event = mapping(parsed(event.get("gen_ai.event.content"))) | event
            # A choice's tool calls may be in its message, or beside it.
            if inner := mapping(event.get("message")):
                event = event | {"message": None, "content": None} | inner
            event = captured(event)
            content = event.get("content", event.get("message"))
            content = said if isinstance(said := parsed(content), list) else content
            # Google's tracers give a whole message as the content.
            content = dig(content, "parts") or content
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
    if kind == "stringValue":
        return value
    if kind.startswith("array"):
        return [_value(each) for each in objects(dig(value, "values"))]
    if kind.startswith("kvlist"):
        return _attributes(dig(value, "values"))
    with suppress(TypeError, ValueError):
        return int(wrapped[kind]) if kind.startswith("int") else value
    return value
