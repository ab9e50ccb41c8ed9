"""Scrubs one reply as it arrives, holding frames back only while a secret may span them."""

from collections import defaultdict
from collections.abc import Sequence

from playhead_core.channels import Channel
from playhead_core.errors import LimitError
from playhead_core.exchange import Frame
from playhead_core.limits import MIB
from playhead_core.secrets.envelope import Envelope
from playhead_core.secrets.known import Secrets
from playhead_core.streams import editing, framing, lanes
from playhead_core.streams.deltas import PLAIN, Lane, unwrapped
from playhead_core.streams.framing import Event
from playhead_core.streams.stream_editing import edit_events

# Enough to tell the framings apart.
_TELLING_BYTES = 12
# A download is scrubbed in windows, so that it need not fit in memory.
_WINDOW_BYTES = 4 * MIB
_LAST_EVENTS = frozenset(
    {"message_stop", "response.completed", "response.incomplete", "response.failed"}
)


class ReplyScrubber:
    def __init__(self, secrets: Secrets, channel: Channel, *, by_line: bool, eager: bool) -> None:
        """An `eager` scrubber gives frames up early, so that a crash loses few of them."""
        self._secrets = secrets
        self._channel = channel
        # There is no telling what the beginning of a user's pattern looks like.
        self._eager = eager and not secrets.patterns
        self._framing: framing.Framing | None = framing.LINES if by_line else None
        self._splitter = framing.Splitter(framing.LINES)
        self._is_json = False
        self._held: list[Frame] = []
        self._held_bytes = 0
        self._events: list[Event] = []
        self._exempt = editing.exempt_on(channel)
        self._reader = lanes.reader(self._exempt)
        self._lanes: dict[Lane, str] = {}
        # The lanes of what has been given up, for as long as nothing has been in doubt.
        self._passed: dict[Lane, list[str]] | None = defaultdict(list)
        self._passed_bytes = 0
        self._releases = 0
        self._envelope = Envelope()

    def feed(self, frames: Sequence[Frame]) -> Sequence[Frame]:
        """The frames that are now safe to write."""
        self._held += frames
        data = b"".join([frame.data for frame in frames])
        self._held_bytes += len(data)
        if self._framing is None:
            data = b"".join(held.data for held in self._held)
            start = data.lstrip()
            if len(start) < _TELLING_BYTES and not start.endswith(b"\n\n"):
                return []
            self._choose_framing(data)
        if self._framing is framing.WHOLE:
            return self._release() if self._is_safe_cut_in_bytes() else []
        self._take(self._splitter.feed(data))
        return self._release() if self._is_safe_cut_in_events() else []

    def close(self) -> Sequence[Frame]:
        if self._held and (self._framing is None or self._is_json):
            body = b"".join(frame.data for frame in self._held)
            self._framing, self._is_json = framing.sniff(body), True
            self._take(framing.events(body, self._framing))
        self._take(self._splitter.close())
        return self._release()

    def was_clean(self) -> bool:
        """Once closed: whether it surely holds no secret known now, even across the early cuts."""
        if self._passed is None or self._releases <= 1:
            return self._passed is not None
        # Only JSON events stand by themselves. Other text may name a credential across a cut.
        if "".join(self._passed[PLAIN]) not in ("", "[DONE]"):
            return False
        texts = [*map("".join, self._passed.values())]
        return not self._secrets.may_be_in_any(texts, is_decoded=True)

    def _choose_framing(self, start: bytes) -> None:
        # JSON shows whether it is one value or a stream of them only at its end.
        self._is_json = start.lstrip()[:1] in (b"{", b"[")
        self._framing = framing.WHOLE if self._is_json else framing.sniff(start)
        self._splitter = framing.Splitter(self._framing)

    def _take(self, events: list[Event]) -> None:
        self._events += events
        if self._framing is framing.WHOLE:
            return
        try:
            texts = self._reader.joined(events)
        except LimitError:
            # What cannot be read cannot be scrubbed, so it is never given up.
            self._held, self._events, self._lanes = [], [], {}
            raise
        for lane, text in texts.items():
            self._lanes[lane] = self._lanes.get(lane, "") + text

    def _is_safe_cut_in_events(self) -> bool:
        if self._splitter.pending_bytes or not self._events:
            return False
        last = self._events[-1]
        if last.data == b"[DONE]" or last.name in _LAST_EVENTS or not self._lanes:
            return True
        return self._eager and not any(map(self._secrets.may_continue, self._lanes.values()))

    def _is_safe_cut_in_bytes(self) -> bool:
        if self._is_json or not (self._eager or self._held_bytes > _WINDOW_BYTES):
            return False
        # A private key, the longest of secrets, is a few thousand bytes.
        tail = b"".join(frame.data[-8192:] for frame in self._held[-8192:])[-8192:]
        return not self._secrets.may_continue(tail.decode(errors="replace"))

    def _note_release(self) -> None:
        self._releases += 1
        self._passed_bytes += self._held_bytes
        if self._passed_bytes > _WINDOW_BYTES:
            self._passed = None
        elif self._passed is not None:
            for lane, text in self._lanes.items():
                self._passed[lane].append(text)

    def _release(self) -> Sequence[Frame]:
        if not self._held:
            return []
        self._note_release()
        frames, events, texts = self._held, self._events, self._lanes
        self._held, self._events, self._lanes, self._held_bytes = [], [], {}, 0
        if not events or (kind := self._framing) is None:
            self._passed = None
            chunks = editing.edit_chunks([frame.data for frame in frames], self._secrets.find)
            return [Frame(old.at_ms, new) for old, new in zip(frames, chunks, strict=True) if new]
        written = self._written_texts(events)
        self._secrets.learn_logins(written[0], self._channel)
        if not self._secrets.may_be_in_any([*written, *texts.values()]):
            return frames
        self._envelope = Envelope()
        edited = framing.rewrite(
            frames, kind, lambda found: edit_events(found, kind, self._secrets.find, self._exempt)
        )
        if edited is not frames:
            self._passed = None
        return edited

    def _written_texts(self, events: list[Event]) -> list[str]:
        """The events as they are written, for the strings in them that are not deltas."""
        raw = self._envelope.taken_off(events, self._secrets.knowledge).decode(errors="replace")
        if self._framing is not framing.EVENT_STREAM:
            return [raw]
        # That is binary, where no credential is known by its name, and its JSON may be in base64.
        return [b"\n".join(map(unwrapped, events)).decode(errors="replace"), raw]
