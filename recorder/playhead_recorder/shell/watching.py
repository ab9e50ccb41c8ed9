"""Asks Linux's inotify which files have been touched, which spares a walk of the whole tree."""

import ctypes
import os
import struct
import sys
import weakref
from collections.abc import Iterator

from playhead_recorder.shell.paths import SKIPPED_NAMES

# A file is modified, has other attributes, is closed after writing, moved, created or deleted.
_EVENTS = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
_IS_FOLDER, _OVERFLOW = 0x4000_0000, 0x4000
_EVENT = struct.Struct("iIII")
# The user's own programs draw on the same limit.
_MOST_FOLDERS = 4096


class Watcher:
    """Watches folders until that fails once. From then on it knows nothing."""

    def __init__(self, root: str) -> None:
        self._root, self._libc = root, ctypes.CDLL(None)
        self._folders: dict[int, str] = {}
        flags = os.O_NONBLOCK | os.O_CLOEXEC
        self._descriptor = self._libc.inotify_init1(flags) if sys.platform == "linux" else -1
        self._is_on = self._descriptor >= 0
        self._close = weakref.finalize(self, os.close, self._descriptor) if self._is_on else None

    def watch(self, folder: str) -> None:
        if self._is_on:
            path = os.fsencode(f"{self._root}/{folder}")
            number = self._libc.inotify_add_watch(self._descriptor, path, _EVENTS)
            self._folders[number] = folder
            if number < 0 or len(self._folders) > _MOST_FOLDERS:
                self.stop()

    def stop(self) -> None:
        self._is_on = False
        if self._close:
            self._close()

    def touched(self) -> set[str] | None:
        """Return the files that were touched since the last call, or None if it may be any."""
        if not (self._is_on and self._folders):
            return None
        events = [each for each in self._events() if each[2] not in SKIPPED_NAMES]
        if any(kind & (_IS_FOLDER | _OVERFLOW) for _, kind, _ in events):
            return None
        return {self._folders[number] + name for number, _, name in events if name}

    def _events(self) -> Iterator[tuple[int, int, str]]:
        while True:
            try:
                data, at = os.read(self._descriptor, 1 << 20), 0
            except BlockingIOError:
                return
            while at < len(data):
                number, kind, _, size = _EVENT.unpack_from(data, at)
                at += _EVENT.size + size
                yield number, kind, os.fsdecode(data[at - size : at].rstrip(b"\0"))
