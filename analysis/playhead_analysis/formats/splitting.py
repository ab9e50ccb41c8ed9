"""Splits a run into one cassette for each top-level conversation, each of which can be replayed.

A part has its conversation's model calls, those of the conversations below it, and the MCP calls
that they asked for. Any other exchange goes with the tool call that was open when it began, or else
with the next model call. What an agent does once for all its users goes into every part: an MCP
server's handshake and listings, and the requests that came only before the first conversation.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import timedelta

from msgspec.structs import replace

from playhead_analysis.calls.tool_requests import ToolRequest, tool_requests
from playhead_analysis.run import AnalysedRun, last_heard_ms
from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.exchange import Exchange, body_bytes
from playhead_core.protocols import mcp
from playhead_core.protocols.dialects.base import bare_url
from playhead_core.quotes import words

# The tag that holds a part's conversation, as the whole run numbers it.
TAG = "conversation"
# How many of the latest tool calls may still be open.
_WINDOW = 200
_SEGMENT_WITH_ID = re.compile(r"(?<=[^/]/)[^/]*\d[^/]*")


def split(run: AnalysedRun) -> Iterator[tuple[int, Cassette]]:
    """Yield each top-level conversation's number and cassette. A run with one or none is whole."""
    owners = {
        call.seq: each.top.number
        for each in run.conversations.all
        if each.top.role != "embedding"
        for call in each.calls
    }
    tops = sorted(set(owners.values()))
    if len(tops) <= 1:
        number = tops[0] if tops else 0
        header = run.cassette.header
        header = replace(header, tags=header.tags | {TAG: str(number)})
        yield number, replace(run.cassette, header=header)
        return
    model_seqs = sorted(owners)
    for call in run.tool_calls:
        if call.mcp_seq is not None and call.model_seq in owners:
            owners[call.mcp_seq] = owners[call.model_seq]
    others = [each for each in run.exchanges if each.seq not in owners]
    later = {_kind(each) for each in others if each.seq > model_seqs[0]}
    requests = tool_requests(list(run.model_calls.values()))
    # The rounds and polls of one MCP operation stay together.
    firsts = {each.last.seq: each.first.seq for each in run.wire.operations}
    setup: list[int] = []
    listings: dict[Hashable, list[int]] = defaultdict(list)
    for each in others:
        if each.traits.is_mcp and mcp.is_housekeeping(each.request):
            listings[_kind(each)].append(each.seq)
        elif each.seq < model_seqs[0] and _kind(each) not in later:
            setup.append(each.seq)
            continue
        owners[each.seq] = owners[
            firsts[each.seq]
            if firsts.get(each.seq) in owners
            else _cause(each, requests, model_seqs)
        ]
    parts: dict[int, list[int]] = defaultdict(list)
    for seq in sorted(owners):
        parts[owners[seq]].append(seq)
    for number in tops:
        own = parts[number]
        had = {_kind(run.exchanges[seq]) for seq in own}
        shared = [
            seqs[max(0, bisect_left(seqs, own[0]) - 1)]
            for kind, seqs in listings.items()
            if kind not in had
        ]
        # A listing that is shared may be hours older than the conversation.
        start = run.conversations.all[number].calls[0].seq
        start = next((seq for seq in own if seq < start and seq in run.model_calls), start)
        yield number, _part(run.cassette, sorted({*own, *setup, *shared}), start, number)


def _kind(exchange: Exchange) -> Hashable:
    """Return what requests of one kind have in common, whoever they were made for."""
    request = exchange.request
    if exchange.traits.is_mcp:
        return request.method, request.url, mcp.method_of(request), _cursor(exchange)
    return request.method, _SEGMENT_WITH_ID.sub("", bare_url(request.url))


def _cursor(exchange: Exchange) -> str | None:
    return jsonvalue.string(jsonvalue.dig(exchange.request.body, "params", "cursor"))


def _cause(exchange: Exchange, requests: Sequence[ToolRequest], model_seqs: Sequence[int]) -> int:
    """Return the `seq` of the model call that an exchange was most likely made for."""
    seq = exchange.seq
    at = bisect_left(requests, seq, key=lambda each: each.seq)
    recent = requests[max(0, at - _WINDOW) : at]
    if waiting := [each for each in recent if seq < (each.reported_seq or 0)]:
        sent = body_bytes(exchange.request.body)[:10_000].decode(errors="replace")
        held = set(words(f"{exchange.request.url} {sent}"))
        return max(
            reversed(waiting),
            key=lambda each: len(held.intersection(words(jsonvalue.as_text(each.use.arguments)))),
        ).seq
    return model_seqs[min(bisect_left(model_seqs, seq), len(model_seqs) - 1)]


def _part(whole: Cassette, seqs: list[int], start: int, number: int) -> Cassette:
    """Make a cassette of some exchanges, with its clock set to begin at the exchange `start`."""
    places: Mapping[int, int] = {seq: at for at, seq in enumerate(seqs)}
    header, offset = whole.header, whole.exchanges[start].at_ms
    exchanges = []
    for at, seq in enumerate(seqs):
        each = whole.exchanges[seq]
        ending = each.ending and replace(
            each.ending, overlaps=bisect_right(seqs, seq + each.ending.overlaps) - at - 1
        )
        exchanges.append(replace(each, seq=at, at_ms=max(0, each.at_ms - offset), ending=ending))
    earlier_runs = [
        replace(run, kept=kept, seqs=[places[seq] for seq in run.seqs if seq in places])
        for run in header.earlier_runs
        if (kept := [(places[seq], at_ms) for seq, at_ms in run.kept if seq in places])
    ]
    header = replace(
        header,
        started_at=header.started_at and header.started_at + timedelta(milliseconds=offset),
        tags=header.tags | {TAG: str(number)},
        earlier_runs=earlier_runs,
    )
    ends = (each.at_ms + last_heard_ms(each) for each in exchanges if each.traits.is_model)
    duration_ms = max(ends, default=0) if header.timed else None
    # A trial's output and verdicts, and the mocks' last state, are those of the whole run.
    footer = whole.footer and replace(whole.footer, duration_ms=duration_ms, trial=None, mocks={})
    return Cassette(header, exchanges, footer)
