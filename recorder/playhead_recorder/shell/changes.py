"""Describes changes to files as a cassette holds them, and tells whether a file is as it was.

A replay's file may rightly differ from the recording's: it has placeholders where that had secrets,
and names another folder. So a file is known by *fingerprints*, which are hashes of its text without
those. Two files are alike if they share one.
"""

import base64
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Literal

from msgspec import Struct

from playhead_core.limits import MIB
from playhead_core.run_info import Surroundings
from playhead_core.secrets import Secrets
from playhead_core.streams.editing import edit_bytes
from playhead_core.words import listing, printable
from playhead_recorder.shell.archives import may_hide
from playhead_recorder.shell.file_secrets import Masked, mask, to_blanks, verifier_of
from playhead_recorder.shell.paths import objection_to
from playhead_recorder.shell.tree import LARGEST_FILE, Difference, Entry, hash_of

MOST_PER_COMMAND = 16 * MIB

_LINE = re.compile(r".*\n|.+")


class Change(Struct, omit_defaults=True):
    path: str
    # What is there afterwards.
    kind: Literal["file", "link", "folder", "deleted"]
    # Fingerprints, joined by spaces. Empty where there is nothing.
    before: str = ""
    after: str = ""
    # In octal. With none, a file keeps its own.
    mode: str | None = None
    # A file's content or a link's target is one of these three. With none, it stays as it is.
    text: str | None = None
    base64: str | None = None
    moved_from: str | None = None
    # With these, `text` is only the middle: so many lines stay at the start, and at the end.
    kept_lines: tuple[int, int] | None = None
    # For each blank in `text`, which of the old file's secrets stands there.
    blanks: list[int] = []
    # The verifier of the secrets that the file lost, if no recorded file has them now.
    dropped: str = ""


def lines_of(text: str) -> list[str]:
    return _LINE.findall(text)


def text_of(entry: Entry | None) -> str | None:
    """Return a file's content or a link's target, if that is at hand and is text."""
    if not entry or entry.data is None or b"\0" in entry.data:
        return None
    try:
        return entry.data.decode()
    except UnicodeDecodeError:
        return None


class Fingerprints:
    def __init__(self, secrets: Secrets, surroundings: Surroundings) -> None:
        self._folders = surroundings.working, surroundings.home
        self._mask = cache(lambda text: mask(text, secrets))

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Search each text once within this block. After it, the run may know more secrets."""
        try:
            yield
        finally:
            self._mask.cache_clear()

    def of(self, entry: Entry | None) -> str:
        if entry is None or entry.kind in ("folder", "other"):
            return entry.kind if entry else ""
        if (text := text_of(entry)) is None:
            return entry.hashed or ("unread" if entry.data is None else hash_of(entry.data))
        texts = [self._mask(text).blanked]
        # A folder such as /app may also be meant literally, so each form counts.
        for role, folders in enumerate(self._folders):
            texts.append(texts[-1])
            for folder in sorted(folders, key=len, reverse=True):
                texts[-1] = texts[-1].replace(folder, f"\0{role}")
        mark = "link:" if entry.kind == "link" else ""
        return " ".join(mark + hash_of(each.encode()) for each in dict.fromkeys(texts))

    def fits(self, entry: Entry | None, recorded: str) -> bool:
        if entry is None:
            return not recorded
        # A recording that had no room for the file's text knows only its plain hash.
        is_file = entry.kind == "file" and entry.data is not None
        if is_file and hash_of(entry.data or b"") in recorded.split():
            return True
        return not {*self.of(entry).split()}.isdisjoint(recorded.split())

    def masked(self, entry: Entry | None) -> Masked:
        return self._mask(text_of(entry) or "")


class Describer:
    """Turns the differences that each command made into changes, and leaves out what is unfit."""

    def __init__(self, secrets: Secrets, fingerprints: Fingerprints) -> None:
        self._secrets, self._fingerprints = secrets, fingerprints
        # A replay lacks these as they are, so it can make no later change to them either.
        self._left_out: set[str] = set()
        # The secrets in the files that commands wrote. A replay has placeholders for some.
        self._written: set[str] = set()

    def describe(self, differences: Sequence[Difference]) -> tuple[list[Change], list[str]]:
        """Return the changes, and the paths that were left out."""
        with self._fingerprints.remembering():
            return self._describe(differences)

    def _describe(self, differences: Sequence[Difference]) -> tuple[list[Change], list[str]]:
        gone = {
            _content_hash(old): path
            for path, old, new in differences
            if old and old.kind == "file" and not new and self._is_replayable(path, old)
        }
        changes, left_out, room = [], [], MOST_PER_COMMAND
        for path, old, new in sorted(differences, key=lambda each: _size(each.new)):
            change = self._change(path, old, new, gone) if self._is_replayable(path, old) else None
            if change and (size := len(change.text or change.base64 or "")) <= room:
                room -= size
                changes.append(change)
            else:
                left_out.append(path)
        self._left_out.update(left_out)
        self._note_dropped(changes, differences)
        return sorted(changes, key=lambda each: each.path), sorted(map(_readable, left_out))

    def _note_dropped(self, changes: Sequence[Change], differences: Sequence[Difference]) -> None:
        """Let a replay take a secret from a file only if it was not put into another."""
        masked, entries = self._fingerprints.masked, {each.path: each for each in differences}
        # A moved file is the replay's own, with its own secrets.
        moved = {each.moved_from for each in changes}
        lost = []
        for change in changes:
            _, old, new = entries[change.path]
            had = set() if change.path in moved else masked(old).secrets
            has = masked(new).secrets
            lost.append(had - has)
            if not change.moved_from:
                self._written |= has - had
        for change, secrets in zip(changes, lost, strict=True):
            if secrets := secrets - self._written:
                change.dropped = verifier_of(secrets, change.path)

    def _is_replayable(self, path: str, old: Entry | None) -> bool:
        is_barred = path in self._left_out or objection_to(path) or _readable(path) != path
        return not is_barred and old != Entry("file")

    def _change(
        self, path: str, old: Entry | None, new: Entry | None, gone: dict[str | None, str]
    ) -> Change | None:
        before = self._fingerprints.of(old)
        if new is None:
            return Change(path, "deleted", before)
        if new.kind == "other" or new == Entry("file"):
            return None
        change = Change(path, new.kind, before, self._fingerprints.of(new))
        old = old if old and old.kind == new.kind else None
        if new.kind != "link" and not (old and old.mode == new.mode):
            change.mode = f"{new.mode:o}"
        if new.kind == "folder" or (old and _content_hash(old) == _content_hash(new)):
            return change
        is_moved = new.kind == "file" and new.data != b"" and _content_hash(new) in gone
        # In a replay, a copy that a command made has placeholders for this file's secrets.
        is_copy = self._fingerprints.masked(old).secrets & self._written and text_of(new)
        if is_moved and not is_copy:
            change.moved_from = gone[_content_hash(new)]
            return change
        return self._with_content(change, old, new)

    def _with_content(self, change: Change, old: Entry | None, new: Entry) -> Change | None:
        """Add the content, unless it would give a secret away, or wipe one from the user's file."""
        if new.data is None:
            return None
        if text_of(new) is not None:
            was, now = map(self._fingerprints.masked, (old, new))
            text, change.kept_lines = self._middle(was, now)
            change.text, change.blanks = to_blanks(text)
            return None if old and now.secrets and text_of(old) is None else change
        scrubbed = edit_bytes(new.data, self._secrets.find)
        if (old and scrubbed != new.data) or may_hide(new.data, self._holds_secret):
            return None
        change.base64 = base64.b64encode(scrubbed).decode()
        return change

    def _holds_secret(self, data: bytes) -> bool:
        return bool(self._secrets.spans(data.decode(errors="replace")))

    def _middle(self, old: Masked, new: Masked) -> tuple[str, tuple[int, int] | None]:
        """Return the lines from the first that changed to the last, and how many stay around."""
        text = new.numbered_as(old)
        old_lines, new_lines = lines_of(old.numbered_as(old)), lines_of(text)
        start = _common(old_lines, new_lines)
        end = _common(old_lines[start:][::-1], new_lines[start:][::-1])
        middle = "".join(new_lines[start : len(new_lines) - end])
        # Some secrets are recognised only by other lines, such as a table's head.
        added = new.secrets - old.secrets
        if not (start or end) or (added and added - mask(middle, self._secrets).secrets):
            return text, None
        return middle, (start, end)


def left_out_warning(paths: Iterable[str]) -> str:
    return (
        f"Left out of the recording, and so of a replay: {printable(listing(paths))}. It holds up "
        f"to {LARGEST_FILE // MIB} MiB of a file, and {MOST_PER_COMMAND // MIB} MiB of a command's "
        "files or output, and no file whose secrets cannot be scrubbed."
    )


def _common(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))


def _content_hash(entry: Entry) -> str | None:
    return entry.hashed if entry.data is None else hash_of(entry.data)


def _size(entry: Entry | None) -> int:
    return len(entry.data or b"") if entry else 0


def _readable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")
