"""Tells whether the model was the first to say a value. What it made up is nobody's credential."""

import re
from collections import deque
from collections.abc import Hashable
from contextlib import suppress

from playhead_core.errors import LimitError
from playhead_core.limits import MIB
from playhead_core.streams import framing
from playhead_core.streams.deltas import joined_texts

# Only recent traffic is remembered, so that the memory of an endless run stays flat.
_MOST_BYTES = 2 * MIB
_MOST_WORDS = 100_000
_BYTES_OF_AN_ENTRY = 128
_WORD = re.compile(r"\\+[nrt]|%[0-9A-F]{2}|([A-Za-z0-9]{2,})")


class Origins:
    """Notes traffic cheaply, and reads it only when it is asked about a value."""

    def __init__(self) -> None:
        # A piece of a model's reply, with a key for that reply, or any other text, with None.
        self._unread: deque[tuple[Hashable, bytes]] = deque()
        self._unread_bytes = 0
        self._has_model_spoken = False
        self._first_by_model: dict[str, bool] = {}
        self._by_model: set[str] = set()

    def note(self, data: bytes, model_reply: Hashable = None) -> None:
        if model_reply is not None:
            self._has_model_spoken = True
        self._unread.append((model_reply, data := data[-_MOST_BYTES // 2 :]))
        self._unread_bytes += len(data) + _BYTES_OF_AN_ENTRY
        while self._unread_bytes > _MOST_BYTES:
            self._unread_bytes -= len(self._unread.popleft()[1]) + _BYTES_OF_AN_ENTRY

    def is_made_up(self, value: str) -> bool:
        """Tell whether a model has said all the value's words, and was first with its longest."""
        if not self._has_model_spoken or not (words := _words(value)):
            return False
        self._read()
        is_first = self._first_by_model.get(max(words, key=len), False)
        return is_first and self._by_model.issuperset(words)

    def was_said(self, value: str) -> bool:
        """Tell whether anyone may have said the value: it is so if all its words were."""
        self._read()
        return all(word in self._first_by_model for word in _words(value))

    def _read(self) -> None:
        if self._unread and len(self._first_by_model) > _MOST_WORDS:
            self._first_by_model, self._by_model = {}, set()
        grouped: dict[tuple[Hashable, int | None], list[bytes]] = {}
        for at, (reply, data) in enumerate(self._unread):
            grouped.setdefault((reply, at if reply is None else None), []).append(data)
        self._unread.clear()
        self._unread_bytes = 0
        for key, pieces in grouped.items():
            data, is_models = b"".join(pieces), key[0] is not None
            words = _words(data.decode(errors="replace"))
            if is_models:
                with suppress(LimitError):
                    words += _words("\n".join(joined_texts(framing.events(data)).values()))
                self._by_model.update(words)
            for word in words:
                self._first_by_model.setdefault(word, is_models)


def _words(text: str) -> list[str]:
    return list(filter(None, _WORD.findall(text)))
