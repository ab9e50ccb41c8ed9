"""Scrubs one reply as it arrives, holding frames back only while a secret may span them."""

from collections.abc import Iterator, Sequence

from playhead_core import jsonvalue
from playhead_core.channels import Channel
from playhead_core.errors import LimitError
from playhead_core.exchange import Frame
from playhead_core.jsonvalue import Json
from playhead_core.limits import MIB
from playhead_core.secrets import places
from playhead_core.secrets.known import Secrets
from playhead_core.secrets.recogniser import Place
from playhead_core.streams import editing, framing
from playhead_core.streams.deltas import PLAIN, Lane, edit_events, joined_texts, payload, unwrapped
from playhead_core.streams.framing import Event

# Enough to tell the framings apart.
_SNIFFED_BYTES = 12
# A download is scrubbed in windows, so that it need not fit in memory.
_WINDOW_BYTES = 4 * MIB
_LAST_EVENTS = frozenset(
    {"message_stop", "response.completed", "response.incomplete", "response.failed"}
)
# The parts of a model's reply that hold what a provider's own tool returned, by their type or key.
_TOOLS_PART = ("_tool_result", "mcp_call", "code_interpreter_call", "codeExecutionResult")
_TOOLS_OUTPUT = ("content", "output", "outputs", "codeExecutionResult")


class ReplyScrubber:
    def __init__(
        self, secrets: Secrets, channel: Channel, *, by_line: bool, eager: bool, by_model: bool
    ) -> None:
        """An `eager` scrubber releases frames early, so that a crash loses few of them.

        In what is written `by_model`, a value that the model made up is kept.
        """
        self._secrets = secrets
        self._by_model = by_model
        self._key = object()
        # There is no telling what the beginning of a user's pattern looks like.
        self._eager = eager and not secrets.patterns
        self._framing: framing.Framing | None = framing.LINES if by_line else None
        self._splitter = framing.Splitter(framing.LINES)
        self._is_json = False
        self._held: list[Frame] = []
        self._held_bytes = 0
        self._events: list[Event] = []
        self._exempt = editing.exempt_on(channel)
        self._lanes: dict[Lane, str] = {}
        self._releases = 0
        self._was_edited = False

    def feed(self, frames: Sequence[Frame]) -> Sequence[Frame]:
        """Take more frames, and return those that are now safe to write."""
        self._held += frames
        data = b"".join([frame.data for frame in frames])
        self._held_bytes += len(data)
        if self._framing is None:
            data = b"".join(held.data for held in self._held)
            start = data.lstrip()
            if len(start) < _SNIFFED_BYTES and not start.endswith(b"\n\n"):
                return []
            self._choose_framing(data)
        if self._framing is framing.WHOLE:
            return self._release() if self._is_safe_cut_in_bytes() else []
        self._take(self._splitter.feed(data))
        return self._release() if self._is_safe_cut_in_events() else []

    def close(self) -> Sequence[Frame]:
        """End the reply, and return the frames that were still held."""
        if self._held and (self._framing is None or self._is_json):
            body = b"".join(frame.data for frame in self._held)
            self._framing, self._is_json = framing.sniff(body), True
            self._take(framing.events(body, self._framing))
        self._take(self._splitter.close())
        return self._release()

    @property
    def was_clean(self) -> bool:
        """Tell whether the closed reply was searched in one piece, and left as it was."""
        return self._releases <= 1 and not self._was_edited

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
            texts = joined_texts(events, self._exempt)
        except LimitError:
            # What cannot be read cannot be scrubbed, so it is never released.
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
        return self._eager and not any(map(self._may_continue, self._lanes.values()))

    def _is_safe_cut_in_bytes(self) -> bool:
        if self._is_json or not (self._eager or self._held_bytes > _WINDOW_BYTES):
            return False
        # A private key, the longest of secrets, is a few thousand bytes.
        tail = b"".join(frame.data[-8192:] for frame in self._held[-8192:])[-8192:]
        return not self._may_continue(tail.decode(errors="replace"))

    def _may_continue(self, text: str) -> bool:
        is_named = not self._by_model and places.may_end_inside_one(text)
        return is_named or self._secrets.may_continue(text)

    def _release(self) -> Sequence[Frame]:
        if not self._held:
            return []
        self._releases += 1
        frames, events, texts = self._held, self._events, self._lanes
        self._held, self._events, self._lanes, self._held_bytes = [], [], {}, 0
        if self._framing is framing.LINES:
            # Plain lines are searched as they stand, and not run together.
            texts.pop(PLAIN, None)
        is_raw = not events or self._framing is None
        searched = [] if is_raw else [*self._raw_texts(events), *texts.values()]
        data = b"".join([frame.data for frame in frames])
        if self._by_model and not is_raw:
            self._learn_from_model(data, events, searched)
        edited = self._edit_bytes(frames) if is_raw else self._edit_events(frames, searched)
        if not self._by_model:
            self._secrets.origins.note(data)
        self._was_edited |= edited is not frames
        return edited

    def _edit_bytes(self, frames: list[Frame]) -> Sequence[Frame]:
        secrets, before = self._secrets, [frame.data for frame in frames]
        chunks = editing.edit_chunks(
            before, lambda text: secrets.edits(text, secrets.spans(text), keeps_jwts=True)
        )
        if chunks is before:
            return frames
        return [Frame(old.at_ms, new) for old, new in zip(frames, chunks, strict=True) if new]

    def _learn_from_model(self, data: bytes, events: list[Event], texts: list[str]) -> None:
        """Learn the named credentials in a model's reply that the model did not make up."""
        if any(map(texts[0].__contains__, _TOOLS_PART)):
            for output in _tools_outputs([payload(event) for event in events]):
                self._secrets.learn_from(jsonvalue.dump(output).decode())
        self._secrets.origins.note(data, self._key)
        # The pieces of a stream need no search, since it is searched whole when it is sealed.
        if self._releases == 1:
            for text in texts if len(events) == 1 else texts[1:]:
                self._secrets.learn_from(text)

    def _edit_events(self, frames: list[Frame], texts: list[str]) -> Sequence[Frame]:
        kind = self._framing or framing.WHOLE
        find = self._secrets.finder_for(
            texts,
            None if self._by_model else Place.TEXT,
            keeps_jwts=not self._by_model,
        )
        if not find:
            return frames
        return framing.rewrite(
            frames, kind, lambda found: edit_events(found, kind, find, self._exempt)
        )

    def _raw_texts(self, events: list[Event]) -> list[str]:
        """Return the events' bytes as text, to search the strings that are not deltas."""
        raw = b"".join([event.raw for event in events]).decode(errors="replace")
        if self._framing is not framing.EVENT_STREAM:
            return [raw]
        # That is binary, where no credential is known by its name, and its JSON may be in base64.
        return [b"\n".join(map(unwrapped, events)).decode(errors="replace"), raw]


def _tools_outputs(waiting: list[Json]) -> Iterator[Json]:
    for value in waiting:
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            if str(value.get("type")).endswith(_TOOLS_PART) or "codeExecutionResult" in value:
                yield [value.get(key) for key in _TOOLS_OUTPUT]
            else:
                waiting += value.values()
