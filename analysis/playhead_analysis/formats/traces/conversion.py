"""Writes a trace as a cassette, a step at a time, through the scrubber that a recording has."""

from collections import Counter
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import asdict, replace

from playhead_analysis.formats.traces.model import ModelCall, Step, ToolRun, Trace, as_datetime
from playhead_core import jsonvalue, profiles
from playhead_core.cassette import CassetteWriter
from playhead_core.cassette.records import (
    EndRecord,
    FrameRecord,
    HeadRecord,
    Record,
    RequestRecord,
    SharedContent,
)
from playhead_core.cassette.sharing import MOST_EXPANDED_ITEMS, Condenser
from playhead_core.channels import Channel
from playhead_core.exchange import OWN_TOOLS, Ending, Head, Request
from playhead_core.jsonvalue import JsonObject
from playhead_core.limits import check_body_size
from playhead_core.protocols import own_tools
from playhead_core.protocols.dialects import trace as dialect
from playhead_core.protocols.dialects.neutral import OfferedTool
from playhead_core.run_info import RunFooter, RunHeader, Setup
from playhead_core.secrets import Secrets

_STEPS_AT_ONCE = 32


def write(trace: Trace, format_name: str, path: Path, secrets: Secrets) -> Counter[Channel]:
    """Write a trace's cassette, and return how many exchanges it has on each channel."""
    start_ns, end_ns = trace.start_ns, trace.end_ns
    header = RunHeader(
        "import",
        as_datetime(start_ns) if start_ns else None,
        tags=trace.tags,
        setup=Setup(
            agent=trace.agent if trace.agent in profiles.names() else None, strict_placeholders=True
        ),
        timed=bool(start_ns and end_ns),
        git_commit=trace.git_commit,
        git_branch=trace.git_branch,
        trace=format_name,
    )
    exchanges, writer = _Exchanges(start_ns), CassetteWriter(path, header, secrets)
    try:
        for steps in batched(trace.steps, _STEPS_AT_ONCE):
            writer.write([record for step in steps for record in exchanges.records(step)])
        footer = RunFooter(_between(start_ns, end_ns) or None, trace.exit_code)
        writer.seal(footer, path, small=False)
    finally:
        writer.discard()
    return exchanges.channels


def _between(start_ns: int | None, end_ns: int | None) -> float:
    """Return a time in milliseconds. In a trace's cassette, 0 means that it is not known."""
    return max(end_ns - start_ns, 0) / 1e6 if start_ns and end_ns else 0


class _Exchanges:
    def __init__(self, start_ns: int | None) -> None:
        self.channels: Counter[Channel] = Counter()
        self._start_ns, self._at_ms = start_ns, 0.0
        self._condenser = Condenser()
        # The `seq` of each conversation's last request.
        self._last: dict[str | None, int] = {}
        self._shared_items = 0
        # The last call's tools. Written as the same objects again, they need no comparing.
        self._tools: tuple[list[OfferedTool], list[JsonObject]] = [], []

    def records(self, step: Step) -> Iterator[Record]:
        seq, took_ms = self.channels.total(), _between(step.start_ns, step.end_ns)
        self._at_ms = _between(self._start_ns, step.start_ns) if step.start_ns else self._at_ms
        reply: JsonObject | None
        if isinstance(step, ModelCall):
            request = self._model_request(seq, step)
            status, first_byte_ms = step.http_status, step.first_byte_ms or 0
            reply = dialect.write_reply(replace(step.reply, streamed=step.is_streamed))
        else:
            request, reply = self._tool_call(seq, step)
            status, first_byte_ms = None, 0
        jsonvalue.check_depth(request.json)
        self.channels[request.channel] += 1
        yield request
        if reply:
            check_body_size(len(data := jsonvalue.dump(reply)))
            yield HeadRecord(seq, Head(first_byte_ms, status, source=step.source))
            yield FrameRecord(seq, first_byte_ms, data + b"\n")
            yield EndRecord(seq, Ending(took_ms))

    def _model_request(self, seq: int, call: ModelCall) -> RequestRecord:
        if call.tools is not self._tools[0]:
            self._tools = call.tools, [dialect.write_tool(tool) for tool in call.tools]
        given: JsonObject = {
            "model": call.model,
            "system": call.system,
            "parameters": call.parameters,
        }
        given["tools"] = self._tools[1]
        body: JsonObject = {name: value for name, value in given.items() if value}
        messages = {"messages": [dialect.write_message(each) for each in call.messages]}
        stated = asdict(call.conversation) | ({"role": "embedding"} if call.is_embedding else {})
        headers = [
            (
                f"x-playhead-{'conversation' if name == 'id' else name}",
                quote(value, errors="replace"),
            )
            for name, value in stated.items()
            if value
        ]
        url = dialect.url_of(call.provider)
        record = RequestRecord(seq, self._at_ms, "model", "POST", url, headers)
        if not call.kept:
            record.json, record.shared = self._condenser.condense(seq, body | messages)
        else:
            # The reader knows what is resent, so the history is never built, let alone compared.
            body, record.shared = self._condenser.condense(seq, body)
            record.json, earlier = body | messages, self._last[call.conversation.id]
            self._shared_items += call.kept
            if self._shared_items <= MOST_EXPANDED_ITEMS // 2:
                record.shared.append(SharedContent(("messages",), earlier, (0, 0, call.kept)))
            else:
                # Whole histories would be too large to load, so from here each has what is new.
                record.json["continues"] = call.conversation.id
        self._last[call.conversation.id] = seq
        return record

    def _tool_call(self, seq: int, run: ToolRun) -> tuple[RequestRecord, JsonObject | None]:
        use = run.use
        request = own_tools.request(seq, use.name, use.arguments, use_id=use.id)
        if use.arguments is None:
            params = jsonvalue.mapping(request.body)["params"]
            params.setdefault("_meta", {})[own_tools.UNCAPTURED] = True
        channel: Channel = "tool"
        if use.server and use.server != OWN_TOOLS:
            request, channel = Request.over_stdio(use.server, request.body), "mcp"
        record = RequestRecord(seq, self._at_ms, channel, request.method, request.url)
        record.json = jsonvalue.mapping(request.body)
        result: JsonObject = {"content": [{"type": "text", "text": run.result or ""}]}
        lacks = {own_tools.UNFLAGGED: run.is_error, own_tools.UNCAPTURED: run.result}
        if meta := {flag: True for flag, value in lacks.items() if value is None}:
            result["_meta"] = meta
        if run.is_error is not None:
            result["isError"] = run.is_error
        return record, own_tools.response(seq, result) if run.is_answered else None
