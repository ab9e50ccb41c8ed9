"""Puts the live run's folders and ids where a recorded reply has the old ones."""

import json
import re
from collections.abc import Mapping, Sequence, Set
from copy import copy
from urllib.parse import unquote

from playhead_core import jsonvalue
from playhead_core.equivalence.folders import stands_alone
from playhead_core.equivalence.pairs import RANDOM_NAMES, SHORT_HASH, Pair, PairKind
from playhead_core.equivalence.patterns import SHAPES
from playhead_core.exchange import Exchange, Frame
from playhead_core.hosts import address
from playhead_core.jsonvalue import JsonObject
from playhead_core.secrets.placeholders import STAND_IN
from playhead_core.streams import editing, framing
from playhead_core.streams.deltas import edit_events
from playhead_core.streams.editing import Edit

_SHAPES = SHAPES | {PairKind.CREDENTIAL: STAND_IN}
# A process id is an ordinary number, and so is rebound only after words that ask for one.
_BEFORE_PID = re.compile(
    r"(?:\b(?:kill|wait|ps|lsof|renice|pstree|strace|top)(?: [\w-]+)* |/proc/"
    r"|(?i:pid|process(?: id)?)\W{1,5})\Z"
)
_ESCAPES = (b"\\u", b"\\/")


class Rebinder:
    """Replaces the old value of each pair in a reply by the new one."""

    def __init__(
        self, expected_folders: Mapping[str, str], working: Set[str] = frozenset()
    ) -> None:
        """`working` are the old folders that local servers and tools were started in."""
        # The pairs that have changed a reply.
        self.used: dict[str, Pair] = {}
        self._by_shape: dict[PairKind, dict[str, str]] = {}
        self._named = {
            old: Pair(PairKind.FOLDER, old, new) for old, new in expected_folders.items()
        }
        # Folders that no request has paired yet, and that may turn out to be meant literally.
        self._unproven = {old for old, new in expected_folders.items() if old != new}
        # Those of them that no request has shown in any way, and those that are left as they are.
        self._unshown = set(self._unproven)
        self._kept: Set[str] = frozenset()
        self._working = working
        self._moved = {each for pair in self._named.values() for each in _moved(pair)}

    @property
    def is_idle(self) -> bool:
        """Tell whether there is nothing to rebind."""
        return not (self._moved or self._by_shape)

    @property
    def has_unproven_folders(self) -> bool:
        return bool(self._unproven)

    def add(self, pair: Pair) -> None:
        if pair.kind in _SHAPES and pair.old != pair.new:
            new_for = self._by_shape.setdefault(pair.kind, {})
            if new_for.get(pair.old) != pair.new:
                new_for[pair.old] = pair.new
                # A reply may shorten a hash.
                for length in (
                    range(SHORT_HASH, len(pair.old)) if pair.kind is PairKind.COMMIT else ()
                ):
                    new_for[pair.old[:length]] = pair.new[:length]
        elif pair.kind in (PairKind.FOLDER, *RANDOM_NAMES):
            if pair.old in self._unproven or pair.old not in self._named:
                self._name(pair)
            self._unproven.discard(pair.old)
            self._show(pair.old)

    def for_reply_of(self, exchange: Exchange) -> "Rebinder":
        """Return a rebinder that keeps the folders which the reply's sender was never given.

        A model or a remote server knows a folder only from a request. A local server or tool also
        has the working folder, and the agent may open the paths that it gives.
        """
        if not self._unshown:
            return self
        view = copy(self)
        view._kept = self._unshown - self._working if _is_local(exchange) else self._unshown
        return view

    def notice_live_text(self, text: str) -> None:
        """Note the folders that a live request names. An old one is meant literally."""
        for old in [each for each in self._unshown if self._named[each].new in text]:
            new = self._named[old].new
            starts = (found.start() for found in re.finditer(re.escape(new), text))
            if any(stands_alone(text, at, Pair(PairKind.FOLDER, new, old)) for at in starts):
                self._show(old)
        if any(old in text for old in self._unproven):
            ours = [pair.new for pair in self._named.values()]
            for start, _, pair in self._named_spans(text):
                is_ours = any(
                    text.startswith(new, start) and new.startswith(pair.old) for new in ours
                )
                if pair.old in self._unproven and not is_ours and pair.old not in self.used:
                    self._name(pair._replace(new=pair.old))

    def find(self, text: str) -> list[Edit]:
        spans = self._named_spans(text)
        for kind, new_for in self._by_shape.items():
            spans += [
                (*found.span(), Pair(kind, found[0], new_for[found[0]]))
                for found in _SHAPES[kind].finditer(text)
                if found[0] in new_for and (kind is not PairKind.PID or _is_pid(found))
            ]
        edits, at = [], 0
        for start, stop, pair in sorted(spans):
            if start >= at and pair.old != pair.new and pair.old not in self._kept:
                edits.append(Edit(start, stop, _fitted(pair, text)))
                self.used[pair.old] = pair
            at = max(at, stop)
        return edits

    def rebind_text(self, text: str) -> str:
        return text if self.is_idle else editing.edit_text(text, self.find)

    def preview(self, text: str) -> str:
        """Return the text rebound, without counting it as a reply."""
        used, self.used = self.used, {}
        try:
            return self.rebind_text(text)
        finally:
            self.used = used

    def rebind(
        self, frames: Sequence[Frame], kind: framing.Framing | None = None
    ) -> Sequence[Frame]:
        """Return a reply's frames rebound: the very same ones, if nothing in them changes."""
        if self.is_idle:
            return frames
        body = b"".join([frame.data for frame in frames])
        stream = kind or framing.sniff(body)
        # Bytes that are not text have lengths and offsets inside, which an edit would break.
        if stream is not framing.EVENT_STREAM and b"\0" in body:
            return frames

        def may_hold_one(data: bytes) -> bool:
            return _may_hide_text(data, stream) or self._is_in(data.decode(errors="replace"))

        searched = may_hold_one if may_hold_one(body) else None
        return framing.rewrite(
            frames,
            stream,
            lambda found: edit_events(found, stream, self.find, _is_signed, searched),
        )

    def _is_in(self, text: str) -> bool:
        """Tell whether JSON text may hold an old value, as it is or escaped."""
        return any(map(text.__contains__, self._moved)) or any(
            found[0] in new_for
            for kind, new_for in self._by_shape.items()
            for found in _SHAPES[kind].finditer(text)
        )

    def _show(self, old: str) -> None:
        """Note that a request has shown a folder, and with it those above and below."""
        shown = _spelt_alike(old)
        self._unshown -= {
            each
            for each in self._unshown
            if shown.startswith(other := _spelt_alike(each)) or other.startswith(shown)
        }

    def _name(self, pair: Pair) -> None:
        self._moved -= _moved(self._named.get(pair.old, pair))
        self._moved |= _moved(pair)
        self._named[pair.old] = pair

    def _named_spans(self, text: str) -> list[tuple[int, int, Pair]]:
        """Return where old folders and names stand. Of two that overlap, the longer wins."""
        found = [
            (match.start(), -len(old), pair)
            for old, pair in self._named.items()
            if old in text
            for match in re.finditer(re.escape(old), text)
            if stands_alone(text, match.start(), pair)
        ]
        spans, at = [], 0
        for start, negative_length, pair in sorted(found):
            if start >= at:
                spans.append((start, at := start - negative_length, pair))
        return spans


def _is_local(exchange: Exchange) -> bool:
    if exchange.traits.is_model or exchange.traits.is_web:
        return False
    url = exchange.request.url
    return not url.startswith(("http", "ws")) or address(url).is_loopback


def _spelt_alike(folder: str) -> str:
    """Return a folder without its escapes, and with a slash at its end."""
    plain = re.sub(r"\\u[0-9a-f]{4}|[^ -~]|\\", "", unquote(folder))
    return plain + "/"


def _moved(pair: Pair) -> set[str]:
    """Return how JSON may spell the old value, unless that stays as it is."""
    escaped = json.dumps(pair.old, ensure_ascii=False)[1:-1]
    return set() if pair.old == pair.new else {pair.old, escaped}


def _is_pid(number: re.Match[str]) -> bool:
    return bool(_BEFORE_PID.search(number.string, max(0, number.start() - 60), number.start()))


def _may_hide_text(data: bytes, stream: framing.Framing) -> bool:
    """Tell whether a search of the bytes could miss text, in base64 or behind an escape."""
    return stream is framing.EVENT_STREAM or any(each in data for each in _ESCAPES)


def _fitted(pair: Pair, text: str) -> str:
    """Return the new value, escaped if it goes into a string that holds JSON."""
    needs_escapes = "\\" not in pair.old and re.search(r'["\n\\]', pair.new)
    if needs_escapes and jsonvalue.parse_container(text) is not None:
        return json.dumps(pair.new, ensure_ascii=False)[1:-1]
    return pair.new


def _is_signed(parent: JsonObject, key: str) -> bool:
    """Tell whether a field is covered by a provider's signature, and so must not change."""
    is_thinking = key in ("thinking", "reasoningContent") or (
        key == "text" and (parent.get("thought") is True or "signature" in parent)
    )
    return is_thinking or editing.is_opaque(parent, key)
