"""Finds the recording that an unmatched request was most likely meant for."""

import heapq
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.equivalence import MISSING, CanonicalRequest, Comparison, Difference
from playhead_core.equivalence.pairs import common_length
from playhead_core.exchange import Request
from playhead_core.jsonvalue import dig
from playhead_core.protocols.dialects import DecodedCall, recognise
from playhead_core.protocols.dialects.decoding import PromptReader
from playhead_core.protocols.dialects.neutral import ModelReply
from playhead_replayer.matching.matcher import Matcher
from playhead_replayer.matching.recordings import Recording

_MOST_COMPARED = 40
_MOST_DIFFERENCES = 50


class Nearest(NamedTuple):
    recording: Recording
    comparison: Comparison
    # Whether it goes to the same place: the same endpoint, or the same tool of the same server.
    same_call: bool


def nearest(live: CanonicalRequest, request: Request, matcher: Matcher) -> Nearest | None:
    """Prefer a recording to the same place, then of the same conversation, then an unplayed one."""
    live_parts, peers = _parts(live), _same_conversation(request, matcher)

    def rank(recording: Recording) -> tuple[bool, ...]:
        remoteness = _remoteness(recording.canonical, live)
        return (*remoteness, recording.seq not in peers, recording.is_played)

    def rough_distance(recording: Recording) -> tuple[object, ...]:
        unshared = len(_parts(recording.canonical) ^ live_parts)
        other_shape = recording.canonical.shape != live.shape
        return (*rank(recording), other_shape, unshared)

    def distance(found: Nearest) -> tuple[object, ...]:
        size = sum(map(_size, found.comparison.differences))
        return (not found.same_call, *rank(found.recording), size)

    candidates = (each for each in matcher.recordings if each.canonical.channel == live.channel)
    compared = []
    for recording in heapq.nsmallest(_MOST_COMPARED, candidates, key=rough_distance):
        comparison = matcher.equivalence.compare(recording.canonical, live, most=_MOST_DIFFERENCES)
        same_call = not any(_is_address(each, live) for each in comparison.differences)
        compared.append(Nearest(recording, comparison, same_call))
    return min(compared, key=distance, default=None)


def _same_conversation(request: Request, matcher: Matcher) -> set[int]:
    """Return the `seq` of each recorded call of the conversations that a model call may be in."""
    if not (dialect := recognise(request)):
        return set()
    replies = (it.reply for each in matcher.conversations.all for it in each.calls)
    items = {name: item for reply in replies for name, item in reply.items.items()}
    call = DecodedCall(-1, dialect, PromptReader(dialect, items).read(request), ModelReply())
    return {it.seq for each in matcher.conversations.candidates_for(call) for it in each.calls}


def _is_address(difference: Difference, live: CanonicalRequest) -> bool:
    in_message = difference.path in (("body", "method"), ("body", "params", "name"))
    return difference.path[0] in ("upstream", "method", "path") or (
        live.traits.is_mcp and in_message
    )


def _remoteness(old: CanonicalRequest, new: CanonicalRequest) -> tuple[bool, ...]:
    places = [("body", "method"), ("body", "params", "name"), ("path",), ("method",)]
    return tuple(dig(old.fields, *place) != dig(new.fields, *place) for place in places)


def _parts(canonical: CanonicalRequest) -> set[int]:
    body = canonical.fields["body"]
    lists = (
        [each for each in body.values() if isinstance(each, list)] if isinstance(body, dict) else []
    )
    return {id(item) for items in lists for item in items}


def _size(difference: Difference) -> float:
    """Weigh a difference: 0 to 1 for a changed value, and more for one that a side lacks."""
    if difference.old is MISSING or difference.new is MISSING:
        return 1.5
    old, new = jsonvalue.as_text(difference.old), jsonvalue.as_text(difference.new)
    same = common_length(old, new) + common_length(old[::-1], new[::-1])
    return max(0.01, 1 - same / max(len(old), len(new), 1))
