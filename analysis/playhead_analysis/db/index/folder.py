"""The index's files. The name of each holds its edition and its checksum."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import rmtree
from zlib import crc32

from playhead_core.limits import MIB

_LOCK = "lock"


class IndexFolder:
    def __init__(self, path: Path, edition: str) -> None:
        self._path = path
        self._edition = edition

    def current(self) -> Path | None:
        """None if there is no index, or only one that is outdated or damaged."""
        for file in self._path.glob(f"{self._edition}-*.duckdb"):
            # Another command may replace it at any moment.
            with suppress(OSError):
                if file == self._published_as(file):
                    return file
        return None

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """Wait to be the only writer. Gives an unused path, which is removed unless published."""
        # It holds the content of cassettes that may be private.
        self._path.mkdir(mode=0o700, exist_ok=True)
        with (self._path / _LOCK).open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield self._path / f"draft-{os.urandom(6).hex()}.duckdb"
            finally:
                self._remove("draft-*")

    def publish(self, draft: Path) -> Path:
        """Only while drafting. There is no need to sync: a torn file fails its checksum."""
        published = draft.replace(self._published_as(draft))
        self._remove("*.duckdb*", but=published)
        return published

    def _published_as(self, file: Path) -> Path:
        # DuckDB would find damage too, but only in the middle of someone's query.
        checksum = 0
        with file.open("rb", buffering=0) as content:
            while block := content.read(MIB):
                checksum = crc32(block, checksum)
        return self._path / f"{self._edition}-{checksum:08x}.duckdb"

    def _remove(self, pattern: str, but: Path | None = None) -> None:
        for path in [each for each in self._path.glob(pattern) if each != but]:
            if path.is_dir():
                rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
