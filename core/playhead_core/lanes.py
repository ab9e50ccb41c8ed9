"""A stream's texts as their reader sees them: each one's deltas, joined."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from playhead_core import editing, jsonvalue
from playhead_core.framing import Event
from playhead_core.jsonvalue import Json
from playhead_core.limits import MAX_JSON_DEPTH

type Pieces = list[tuple[Hashable, str]]

# A mould takes as long to make as this many events take to read without one.
_EVENTS_PER_MOULD = 100
_MOST_MOULDS = 8
_MOST_COUNTED = 1024
_LONGEST_MOULDED = 2048

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_PLAIN_STRING = rb'"[ !#-\[\]-~]*+"'
_COUNT = rb"(?:0|[1-9]\d{0,17}+)"
_TOKEN = re.compile(
    rb"(?P<lead>(?P<key>%s): ?)(?P<value>%s|\d+(?![\d.eE]))|%s|(?P<end> *\})|."
    % (_STRING, _STRING, _STRING),
    re.DOTALL,
)


def joined(events: Iterable[Event]) -> dict[Hashable, str]:
    """The text of each lane. What is not JSON is in the lane None."""
    lanes: dict[Hashable, list[str]] = defaultdict(list)
    for event in events:
        for lane, piece in _READER.pieces_of(event):
            lanes[lane].append(piece)
    return {lane: "".join(pieces) for lane, pieces in lanes.items()}


def parsed_pieces(event: Event) -> Pieces:
    if (value := editing.payload(event)) is None:
        return [(None, event.data.decode(errors="replace"))]
    if event.data.count(b"{") + event.data.count(b"[") > MAX_JSON_DEPTH:
        jsonvalue.check_depth(value)
    return _pieces_in(value)


def _pieces_in(value: Json) -> Pieces:
    return [(lane, parent[key]) for lane, parent, key in editing.deltas(value)]


class Mould(NamedTuple):
    """Reads the events that differ from a sample only in values, ten times as fast as parsing."""

    pattern: re.Pattern[bytes]
    # Each delta's lane, and the pattern's group that holds it.
    groups: list[tuple[Hashable, str]]

    @classmethod
    def of(cls, data: bytes) -> "Mould | None":
        """Which values are deltas is learnt by numbering them, and parsing that."""
        tokens = list(_TOKEN.finditer(data))
        numbered = b"".join(
            token["lead"] + b'"v%d"' % at if _varies(token) else token[0]
            for at, token in enumerate(tokens)
        )
        names = {f"v{at}" for at, token in enumerate(tokens) if _is_text(token)}
        groups = [each for each in _pieces_in(jsonvalue.parse(numbered)) if each[1] in names]
        deltas = {name for _, name in groups}
        parts = (_pattern_of(token, f"v{at}", deltas) for at, token in enumerate(tokens))
        mould = cls(re.compile(b"".join(parts)), groups)
        return mould if mould.pieces_of(data) == parsed_pieces(Event(data, data)) else None

    def pieces_of(self, data: bytes) -> Pieces | None:
        if not (found := self.pattern.fullmatch(data)):
            return None
        try:
            return [
                (lane, piece)
                for lane, name in self.groups
                if (piece := jsonvalue.parse(found[name]))
            ]
        except ValueError:
            return None


def _varies(token: re.Match[bytes]) -> bool:
    return bool(token["key"]) and jsonvalue.parse(token["key"]) not in editing.LANE_KEYS


def _is_text(token: re.Match[bytes]) -> bool:
    return _varies(token) and token["value"].startswith(b'"')


def _pattern_of(token: re.Match[bytes], name: str, deltas: set[str]) -> bytes:
    if token["end"]:
        # Anthropic pads its events with spaces.
        return rb" *+\}"
    if not _varies(token):
        return re.escape(token[0])
    if name in deltas:
        return re.escape(token["lead"]) + b"(?P<%s>%s)" % (name.encode(), _STRING)
    return re.escape(token["lead"]) + (_PLAIN_STRING if _is_text(token) else _COUNT)


class Reader:
    """Parses events, and makes a mould for each kind that keeps coming."""

    def __init__(self, events_per_mould: int = _EVENTS_PER_MOULD) -> None:
        self.moulds: list[Mould] = []
        self._events_per_mould = events_per_mould
        self._parsed: Counter[Hashable] = Counter()

    def pieces_of(self, event: Event) -> Pieces:
        # Bedrock wraps its JSON in base64.
        if event.name == "chunk" or len(event.data) > _LONGEST_MOULDED:
            return parsed_pieces(event)
        for mould in (moulds := self.moulds):
            if (pieces := mould.pieces_of(event.data)) is not None:
                if mould is not moulds[0]:
                    self.moulds = [mould, *[each for each in moulds if each is not mould]]
                return pieces
        pieces = parsed_pieces(event)
        if not pieces or pieces[0][0] is not None:
            self._count(event, kind=tuple(lane for lane, _ in pieces))
        return pieces

    def _count(self, event: Event, kind: Hashable) -> None:
        if len(self._parsed) > _MOST_COUNTED:
            self._parsed.clear()
        self._parsed[kind] += 1
        if self._parsed[kind] >= self._events_per_mould:
            self._parsed[kind] = 0
            if mould := Mould.of(event.data):
                self.moulds = [mould, *self.moulds][:_MOST_MOULDS]


# A provider's events are alike in all its replies.
_READER = Reader()
