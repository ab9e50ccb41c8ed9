"""Looks up whether an id or a date came from an earlier reply. If so, it is data and not noise."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from playhead_core.equivalence.patterns import UUID
from playhead_core.exchange import Exchange, body_bytes
from playhead_core.jsonvalue import Json
from playhead_core.streams import framing
from playhead_core.streams.deltas import Lane, deltas, payload

_CONTEXT = 8
_LARGEST_READ = 1 << 22
# Text is compared by its letters and digits, since quoting changes as it is passed around.
_PUNCTUATION = re.compile(r"\\[nrt]|[\W_]+")
_WORD = re.compile(r"[^\W_]+")
_DIGITS = re.compile(r"(?=(\d{5}))")
_NOW = re.compile(r"today|current|\bnow\b|date:|time:", re.IGNORECASE)


class ValuesFromReplies:
    """An index of the recorded replies, which reads them only as far as it is asked."""

    def __init__(self, exchanges: Sequence[Exchange], *, by_models: bool = True) -> None:
        self._exchanges = exchanges
        self._by_models = by_models
        # A line for each reply, and how long that was before each.
        self._text = bytearray()
        self._ends = [0]
        # A run that stamps each request with the time would otherwise search all of it each time.
        self._digits: set[str] = set()
        # The first exchange whose reply held each UUID, and each short string as a whole value.
        self._first_seen: dict[str, int] = {}

    def has_id(self, word: str, before_seq: int) -> bool:
        self._read(before_seq)
        if self._first_seen.get(word, before_seq) < before_seq:
            return True
        return not UUID.fullmatch(word) and self._first_reply_with(_bare(word)) < before_seq

    def has_reading(self, text: str, start: int, stop: int, before_seq: int) -> bool:
        """Tell whether an earlier reply gave the date or time at that place in the text.

        A reply may mention today by chance, so the words beside the date must agree too.
        """
        self._read(before_seq)
        reading = text[start:stop]
        is_said_to_be_now = _NOW.search(text, max(0, start - 40), start)
        if not is_said_to_be_now and self._first_seen.get(reading, before_seq) < before_seq:
            return True
        lead = _bare(text[max(0, start - 4 * _CONTEXT) : start])[-_CONTEXT:]
        trail = _bare(text[stop : stop + 4 * _CONTEXT])[:_CONTEXT]
        bare = _bare(reading)
        phrases = {lead + bare, bare + trail} - {bare} or {bare}
        seq = min(map(self._first_reply_with, phrases))
        return seq < before_seq and not self._was_told(int(seq), text[:start][-80:], reading)

    def _first_reply_with(self, phrase: str) -> float:
        """Return the `seq` of the first reply with the phrase, or infinity."""
        may_be_there = self._digits.issuperset(_DIGITS.findall(phrase))
        at = self._text.find(phrase.encode()) if may_be_there else -1
        return bisect_right(self._ends, at) - 1 if at >= 0 else math.inf

    def _was_told(self, seq: int, lead: str, reading: str) -> bool:
        """Tell whether a model only repeated a reading, and the words before it, as told."""
        exchange = self._exchanges[seq]
        if not exchange.traits.is_model:
            return False
        words = _WORD.findall(lead)[-2:]
        told = _bare(body_bytes(exchange.request.body).decode(errors="replace"))
        return bool(words) and _bare("".join(words) + reading) in told

    def _read(self, before_seq: int) -> None:
        for exchange in self._exchanges[len(self._ends) - 1 : before_seq]:
            is_read = self._by_models or not exchange.traits.is_model
            strings = list(_strings_of(exchange)) if is_read else []
            text = "\n".join(strings)
            whole_values = (string for string in strings if len(string) <= 64)
            for value in (*whole_values, *(found[0] for found in UUID.finditer(text))):
                self._first_seen.setdefault(value, exchange.seq)
            bare = _bare(text)
            self._text += bare.encode() + b"\n"
            self._ends.append(len(self._text))
            self._digits.update(_DIGITS.findall(bare))


def _bare(text: str) -> str:
    return _PUNCTUATION.sub("", text)


def _strings_of(exchange: Exchange) -> Iterator[str]:
    lanes: dict[Lane, str] = defaultdict(str)
    events = framing.events(exchange.reply[:_LARGEST_READ])
    for event in events:
        if (value := payload(event)) is None:
            yield event.data.decode(errors="replace")
        elif len(events) > 1 and (found := deltas(value)):
            for lane, parent, key in found:
                lanes[lane] += parent.pop(key)
        yield from _leaves(value)
    yield from lanes.values()
    # An id that a header only echoes is the agent's own.
    sent = {value for _, value in exchange.request.headers}
    headers = exchange.head.headers if exchange.head else ()
    yield from (f"{name}: {value}" for name, value in headers if value not in sent)


def _leaves(value: Json) -> Iterator[str]:
    waiting = [value]
    while waiting:
        match waiting.pop():
            case dict() as found:
                # When a provider made its reply is nothing that an agent hands back.
                for key, item in reversed(found.items()):
                    waiting += [item, key] if key not in ("created", "created_at") else []
            case list() as items:
                waiting += reversed(items)
            case None:
                pass
            case leaf:
                yield str(leaf)
