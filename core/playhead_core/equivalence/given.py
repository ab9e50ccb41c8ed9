"""What earlier replies gave the agent. That is data, however much it looks like noise."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from playhead_core import framing
from playhead_core.deltas import Lane, deltas, payload
from playhead_core.equivalence.ids import UUID
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import Json

_CONTEXT = 8
_LARGEST_READ = 1 << 22
# Text is compared by its letters and digits, since quoting changes as it is passed around.
_PUNCTUATION = re.compile(r"\\[nrt]|[\W_]+")
_DIGITS = re.compile(r"(?=(\d{5}))")
_NOW = re.compile(r"today|current|\bnow\b|date:|time:", re.IGNORECASE)


class Given:
    """Reads the recorded replies only when asked, and only as far as it is asked."""

    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges = exchanges
        # A line for each reply, and how long that was before each.
        self._text = bytearray()
        self._ends = [0]
        # A run that stamps each request with the time would otherwise search all of it each time.
        self._digits: set[str] = set()
        # The first exchange whose reply held each UUID, and each short string as a whole value.
        self._first_seen: dict[str, int] = {}

    def has_id(self, uuid: str, before_seq: int) -> bool:
        self._read(before_seq)
        return self._first_seen.get(uuid, before_seq) < before_seq

    def has_reading(self, text: str, start: int, stop: int, before_seq: int) -> bool:
        """A reply may mention today by chance, so the words beside the date must agree too."""
        self._read(before_seq)
        reading = text[start:stop]
        is_said_to_be_now = _NOW.search(text, max(0, start - 40), start)
        if not is_said_to_be_now and self._first_seen.get(reading, before_seq) < before_seq:
            return True
        lead = _bare(text[max(0, start - 4 * _CONTEXT) : start])[-_CONTEXT:]
        trail = _bare(text[stop : stop + 4 * _CONTEXT])[:_CONTEXT]
        bare = _bare(reading)
        phrases = {lead + bare, bare + trail} - {bare} or {bare}
        return any(
            self._text.find(phrase.encode(), 0, self._ends[min(before_seq, len(self._ends) - 1)])
            >= 0
            for phrase in phrases
            if self._digits.issuperset(_DIGITS.findall(phrase))
        )

    def _read(self, before_seq: int) -> None:
        for exchange in self._exchanges[len(self._ends) - 1 : before_seq]:
            strings = list(_strings_of(exchange))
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
        elif len(events) > 1 and (found := list(deltas(value))):
            for lane, parent, key in found:
                lanes[lane] += parent.pop(key)
        yield from _leaves(value)
    yield from lanes.values()
    yield from (
        (f"{name}: {value}" for name, value in exchange.head.headers) if exchange.head else ()
    )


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
