"""Reads the events that differ from a sample only in values, ten times as fast as parsing."""

import re
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.streams.deltas import LANE_KEYS, Lane, Pieces, parsed_pieces
from playhead_core.streams.editing import Exempt
from playhead_core.streams.framing import Event

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_PLAIN_STRING = rb'"[ !#-\[\]-~]*+"'
_COUNT = rb"(?:0|[1-9]\d{0,17}+)"
_TOKEN = re.compile(
    rb"(?P<lead>(?P<key>%s): ?)(?P<value>%s|\d+(?![\d.eE]))|%s|(?P<end> *\})|."
    % (_STRING, _STRING, _STRING),
    re.DOTALL,
)


class Mould(NamedTuple):
    pattern: re.Pattern[bytes]
    # Each delta's lane, and the pattern's group that holds it.
    groups: list[tuple[Lane, int]]

    @classmethod
    def of(cls, data: bytes, exempt: Exempt) -> "Mould | None":
        """Which values are deltas is learnt by numbering them, and parsing that."""
        tokens = list(_TOKEN.finditer(data))
        numbered = b"".join(
            token["lead"] + b'"v%d"' % at if _varies(token) else token[0]
            for at, token in enumerate(tokens)
        )
        names = {f"v{at}" for at, token in enumerate(tokens) if _is_text(token)}
        named = [
            each for each in parsed_pieces(Event(numbered, numbered), exempt) if each[1] in names
        ]
        deltas = {name for _, name in named}
        parts = (_pattern_of(token, f"v{at}", deltas) for at, token in enumerate(tokens))
        pattern = re.compile(b"".join(parts))
        mould = cls(pattern, [(lane, pattern.groupindex[name]) for lane, name in named])
        return mould if mould.pieces_of(data) == parsed_pieces(Event(data, data), exempt) else None

    def pieces_of(self, data: bytes) -> Pieces | None:
        if not (found := self.pattern.fullmatch(data)):
            return None
        try:
            return [
                (lane, piece)
                for lane, group in self.groups
                if (piece := jsonvalue.parse(found[group]))
            ]
        except ValueError:
            return None

    def joined(self, matches: list[re.Match[bytes]]) -> Pieces | None:
        """What a run of events adds to their lane, if they have just one."""
        if len(self.groups) != 1:
            return None
        ((lane, group),) = self.groups
        try:
            text = "".join(
                jsonvalue.parse(b"[%s]" % b",".join([found[group] for found in matches]))
            )
        except ValueError:
            return None
        return [(lane, text)] if text else []


def _varies(token: re.Match[bytes]) -> bool:
    return bool(token["key"]) and jsonvalue.parse(token["key"]) not in LANE_KEYS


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
