"""Makes a recorded command's changes to files again: all of them, or none.

The changes come from a cassette, and are not trusted. Each is checked before any is made. No link
is ever followed, and a file is replaced and never written to, since it may be a hard link.
"""

import base64
import errno
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress

from playhead_core.limits import MAX_BODY_BYTES
from playhead_recorder.shell.changes import Change, Fingerprints, lines_of, text_of
from playhead_recorder.shell.file_secrets import Masked, fill_blanks, verifier_of
from playhead_recorder.shell.paths import is_skipped_folder, objection_to
from playhead_recorder.shell.tree import Entry, hash_of, read_entry

_NEW_FOLDER = Entry("folder", 0o755)


class ChangeRefusedError(Exception):
    """Says why a change cannot be made, in words that begin with its path."""


class FileDiffersError(ChangeRefusedError):
    """Signals that a file is not as the recorded command found it."""


class Applier:
    def __init__(
        self, root: str, fingerprints: Fingerprints, skipped: Collection[str] = ()
    ) -> None:
        """`root` has no link in it. `skipped` are more paths below it that may not be written."""
        self._root, self._fingerprints = root, fingerprints
        self._skipped = tuple(f"{each}/".casefold() for each in skipped)
        # For each file that this wrote: its recorded fingerprints, and what it became here.
        self._written: dict[str, tuple[str, bytes | None]] = {}

    def apply(self, changes: Sequence[Change], *, may_be_made: bool = False) -> None:
        """Raise `ChangeRefusedError` unless all are made. With `may_be_made`, some are already."""
        with self._fingerprints.remembering():
            self._apply(changes, may_be_made=may_be_made)

    def _apply(self, changes: Sequence[Change], *, may_be_made: bool) -> None:
        found = {each.path: self._find(each.path) for each in changes}
        wanted: dict[str, Entry | None] = {}
        for change in changes:
            path, old = change.path, found[change.path]
            # Git keeps no empty folder, so a clone may lack one, or a user have it already.
            is_folder = "folder" in (change.before, change.kind) and not (
                {change.before, change.after} - {"", "folder"}
            )
            is_folder &= old is None or old.kind == "folder"
            if is_folder or self._is_as(path, old, change.before):
                wanted[path] = self._result(change, found)
            elif not (may_be_made and self._is_as(path, old, change.after)):
                state = "differs from what the command found" if change.before else "exists already"
                raise FileDiffersError(f"{path} {state if old else 'is missing'}")
        self._check_secrets([each for each in changes if each.path in wanted], wanted, found)
        self._add_parents(wanted, found)
        self._write_all(wanted, found)
        for change in changes:
            if entry := wanted.get(change.path):
                self._written[change.path] = change.after, entry.data

    def _find(self, path: str) -> Entry | None:
        """Check a path, and read what is there. Below a link or a file, there is nothing."""
        if objection := objection_to(path):
            raise ChangeRefusedError(f"{path} {objection}")
        if f"{path}/".casefold().startswith(self._skipped):
            raise ChangeRefusedError(f"{path} is among the files that are never recorded")
        try:
            for parent in _parents(path):
                folder = f"{self._root}/{parent}"
                if os.path.islink(folder) or not os.path.isdir(folder):
                    return None
                if os.path.lexists(f"{folder}/HEAD") and is_skipped_folder(os.listdir(folder)):
                    raise ChangeRefusedError(f"{path} is inside a folder of git's")
            entry = read_entry(f"{self._root}/{path}", MAX_BODY_BYTES)
        except (OSError, ValueError) as error:
            raise ChangeRefusedError(f"{path} cannot be read: {_cause(error)}") from None
        if entry and (entry.hashed or entry.kind == "other"):
            # It could not be put back if a later change failed.
            raise FileDiffersError(f"{path} differs from what the command found")
        return entry

    def _is_as(self, path: str, entry: Entry | None, recorded: str) -> bool:
        # Scrubbing or rebinding may have changed a file in ways that fingerprints do not foresee.
        is_ours = entry and self._written.get(path) == (recorded, entry.data)
        return bool(is_ours) or self._fingerprints.fits(entry, recorded)

    def _result(self, change: Change, found: dict[str, Entry | None]) -> Entry | None:
        if change.kind == "deleted":
            return None
        old = found[change.path]
        old = old if old and old.kind == change.kind else None
        if not re.fullmatch("[0-7]{1,3}", change.mode or "0"):
            raise ChangeRefusedError(f"{change.path} has a mode that a replay does not set")
        mode = int(change.mode, 8) if change.mode else old.mode if old else 0o644
        if change.kind == "folder":
            # Its owner must still be able to make the next change in it.
            return Entry("folder", mode | 0o700)
        try:
            data = self._content(change, found.get(change.moved_from) if change.moved_from else old)
        except ValueError:
            data = None
        if data is None:
            raise ChangeRefusedError(f"{change.path} has no content in the recording")
        return Entry(change.kind, mode, data)

    def _content(self, change: Change, old: Entry | None) -> bytes | None:
        if change.base64 is not None:
            return base64.b64decode(change.base64, validate=True)
        if change.text is None:
            return old.data if old else None
        was = self._fingerprints.masked(old)
        if _is_plain(old, change) and not change.blanks:
            was = Masked(text_of(old) or "", [])
        text = fill_blanks(change.text, change.blanks, was.values)
        lines, (start, end) = lines_of(was.text), change.kept_lines or (0, 0)
        if min(start, end) < 0 or start + end > len(lines):
            return None
        head, tail = (was.unmask("".join(it)) for it in (lines[:start], lines[len(lines) - end :]))
        return f"{head}{text}{tail}".encode()

    def _check_secrets(
        self,
        changes: Sequence[Change],
        wanted: dict[str, Entry | None],
        found: dict[str, Entry | None],
    ) -> None:
        """Refuse to destroy a secret, which fingerprints do not see, unless the command did too."""
        moved = {each.moved_from for each in changes}
        for change in changes:
            old, new = found[change.path], wanted[change.path]
            if not (old and old.data) or change.path in moved:
                continue
            kept = (new and new.data) or b""
            lost = {it for it in self._fingerprints.masked(old).secrets if it.encode() not in kept}
            if lost and not (
                _is_plain(old, change) or verifier_of(lost, change.path) == change.dropped
            ):
                raise FileDiffersError(f"{change.path} holds a secret that would be lost")

    def _add_parents(self, wanted: dict[str, Entry | None], found: dict[str, Entry | None]) -> None:
        for path in [path for path, entry in wanted.items() if entry]:
            for parent in _parents(path):
                if parent not in found:
                    found[parent] = self._find(parent)
                if not found[parent]:
                    wanted.setdefault(parent, _NEW_FOLDER)
                if not (entry := wanted.get(parent, found[parent])) or entry.kind != "folder":
                    raise ChangeRefusedError(f"{path} is behind {parent}, which is not a folder")

    def _write_all(self, wanted: dict[str, Entry | None], found: dict[str, Entry | None]) -> None:
        with ExitStack() as undo:
            try:
                for path in sorted(wanted, reverse=True):
                    old, new = found[path], wanted[path]
                    if old and not (new and new.kind == old.kind):
                        self._remove(path, old, must_go=new is not None)
                        undo.callback(self._restore, path, None, old)
                for path in sorted(wanted):
                    old, new = found[path], wanted[path]
                    if new:
                        self._put(path, new)
                        is_replaced = old and old.kind == new.kind
                        undo.callback(self._restore, path, new, old if is_replaced else None)
            except (OSError, ValueError) as error:
                raise ChangeRefusedError(f"{path} cannot be written: {_cause(error)}") from None
            undo.pop_all()

    def _restore(self, path: str, current: Entry | None, old: Entry | None) -> None:
        with suppress(OSError):
            if old:
                self._put(path, old)
            elif current:
                self._remove(path, current, must_go=False)

    def _remove(self, path: str, entry: Entry, *, must_go: bool) -> None:
        try:
            (os.rmdir if entry.kind == "folder" else os.unlink)(self._whole(path))
        except OSError as error:
            # What is left in the folder was never recorded, and so is not for a replay to delete.
            if must_go or error.errno != errno.ENOTEMPTY:
                raise

    def _put(self, path: str, entry: Entry) -> None:
        whole = self._whole(path)
        if entry.kind == "folder":
            if os.path.islink(whole) or not os.path.isdir(whole):
                os.mkdir(whole)
            os.chmod(whole, entry.mode)
            return
        beside = tempfile.mkdtemp(prefix=".playhead-", dir=os.path.dirname(whole))
        try:
            if entry.kind == "link":
                os.symlink(entry.data or b"", f"{beside}/new")
            else:
                with open(f"{beside}/new", "xb") as file:
                    file.write(entry.data or b"")
                    os.fchmod(file.fileno(), entry.mode)
            os.replace(f"{beside}/new", whole)
        finally:
            shutil.rmtree(beside)

    def _whole(self, path: str) -> str:
        """Return the absolute path. Where case is folded, a link may have come into it by now."""
        folder = os.path.dirname(whole := os.path.join(self._root, path))
        if os.path.realpath(folder) != folder:
            raise OSError(errno.ELOOP, "it is behind a link")
        return whole


def _is_plain(old: Entry | None, change: Change) -> bool:
    """Tell whether the recording saw these very bytes, and no secret in them."""
    return bool(old and old.data and hash_of(old.data) in change.before.split())


def _parents(path: str) -> list[str]:
    return [path[: slash.start()] for slash in re.finditer("/", path)]


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
