"""Reads text files in the encodings that editors save, and replaces files atomically."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from playhead_core.errors import PlayheadError
from playhead_core.limits import MAX_SETTINGS_BYTES, MIB


def read_settings_text(path: Path) -> str:
    """Read a UTF-8 or UTF-16 file, with or without a byte order mark, and with any line ends."""
    with path.open("rb") as file:
        # A pipe or a device does not tell its size.
        raw = file.read(MAX_SETTINGS_BYTES + 1)
    if len(raw) > MAX_SETTINGS_BYTES:
        raise PlayheadError(f"{path} is over the limit of {MAX_SETTINGS_BYTES // MIB} MiB")
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return re.sub(r"\r\n?", "\n", raw.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise PlayheadError(f"{path}, line {line}: save the file as UTF-8") from None


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a new file that replaces `path` atomically if the block succeeds. Makes its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".playhead-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
