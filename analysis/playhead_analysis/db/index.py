"""Caches the tables on disk, so that a cassette is read once and not by every command.

An index file never changes. An update copies it, changes the copy and publishes that under a new
name, so readers take no lock. The name holds a cache key and the file's checksum.
"""

import fcntl
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path
from shutil import copyfile, rmtree
from typing import NamedTuple, Protocol
from zlib import crc32

import duckdb

from playhead_analysis import file_identity
from playhead_analysis.db.database import Database
from playhead_analysis.db.store import Store
from playhead_analysis.settings import AnalysisSettings
from playhead_core.errors import CassetteError
from playhead_core.limits import MIB
from playhead_core.words import count

_LOCK = "lock"


class IndexFolder:
    def __init__(self, path: Path, key: str) -> None:
        self._path = path
        self._key = key

    def current(self) -> Path | None:
        """Return the index file, or None if it is missing, outdated or damaged."""
        for file in self._path.glob(f"{self._key}-*.duckdb"):
            # Another command may replace it at any moment.
            with suppress(OSError):
                if file == self._published_as(file):
                    return file
        return None

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """Take the writer's lock, and yield a path for a draft that is removed unless published."""
        # It holds the content of cassettes that may be private.
        self._path.mkdir(mode=0o700, exist_ok=True)
        with (self._path / _LOCK).open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield self._path / f"draft-{os.urandom(6).hex()}.duckdb"
            finally:
                self._remove("draft-*")

    def publish(self, draft: Path) -> Path:
        """Make a draft the index, inside `drafting`. No sync: a torn file fails its checksum."""
        published = draft.replace(self._published_as(draft))
        self._remove("*.duckdb*", but=published)
        return published

    def _published_as(self, file: Path) -> Path:
        # DuckDB would find damage too, but only in the middle of someone's query.
        checksum = 0
        with file.open("rb", buffering=0) as content:
            while block := content.read(MIB):
                checksum = crc32(block, checksum)
        return self._path / f"{self._key}-{checksum:08x}.duckdb"

    def _remove(self, pattern: str, but: Path | None = None) -> None:
        for path in [each for each in self._path.glob(pattern) if each != but]:
            if path.is_dir():
                rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)


# Read by content, since a checkout or a patched install changes without a new version.
_PACKAGES = ("playhead_core", "playhead_analysis", "genai_prices")


def _cache_key(settings: AnalysisSettings) -> str:
    """Hash all that the rows depend on besides the cassettes: the code and the settings."""
    return blake2b(_code_digest() + repr(settings).encode(), digest_size=8).hexdigest()


@cache
def _code_digest() -> bytes:
    digest = blake2b(duckdb.__version__.encode())
    for package in _PACKAGES:
        # Found and not imported: the list prices are slow to load.
        spec = find_spec(package)
        for folder in (spec and spec.submodule_search_locations) or ():
            for source in sorted(_sources_in(folder)):
                with open(source, "rb", buffering=0) as file:
                    digest.update(file.read())
    return digest.digest()


def _sources_in(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (os.path.join(parent, name) for name in files if name.endswith((".py", ".toml")))


class Progress(Protocol):
    """Wraps a loop over cassettes, to show how far it is."""

    def __call__[Item](self, items: Sequence[Item], /) -> Iterable[Item]: ...


class _Wanted(NamedTuple):
    run_id: str
    name: str
    path: Path
    # Taken before the file is read, so that a change during the reading is seen next time.
    stamp: str | None


# Adds cassettes to a store, and returns what was wrong with those that it could not read.
type _Read = Callable[[Store, Sequence[_Wanted]], list[CassetteError]]


def open_database(
    cassettes: Iterable[tuple[str, Path]],
    folder: Path | None,
    settings: AnalysisSettings,
    progress: Progress | None = None,
) -> Database:
    """Open a database of the named cassettes, through the index if usable, or else in memory."""
    named = list(cassettes)
    run_ids = file_identity.run_ids(path for _, path in named)
    wanted = [
        _Wanted(run_id, name, path, file_identity.stamp(path))
        for run_id, (name, path) in zip(run_ids, named, strict=True)
    ]

    def read(store: Store, unread: Sequence[_Wanted]) -> list[CassetteError]:
        return _read(store, progress(unread) if progress and unread else unread, settings)

    store = None
    if folder:
        with suppress(OSError, duckdb.Error):
            store = _indexed(wanted, IndexFolder(folder, _cache_key(settings)), read)
    if store is None:
        store = Store()
        store.attach()
        _raise_first(read(store, wanted))
    return Database(store, ((each.run_id, each.name, each.path) for each in wanted))


def _indexed(wanted: Sequence[_Wanted], folder: IndexFolder, read: _Read) -> Store:
    store = Store()
    if _attach_if_fresh(store, folder.current(), wanted):
        return store
    with folder.drafting() as draft:
        # The command that held the lock may have done the work.
        if _attach_if_fresh(store, current := folder.current(), wanted):
            return store
        if current:
            copyfile(current, draft)
        store.attach(draft)
        store.remove(_outdated(store, wanted))
        errors = read(store, _unread(store, wanted))
        store.connection.execute("CHECKPOINT stored")
        store.detach()
        # Even after an error, so that the cassettes which are sound need not be read again.
        store.attach(folder.publish(draft), writable=False)
    _raise_first(errors)
    return store


def _attach_if_fresh(store: Store, file: Path | None, wanted: Sequence[_Wanted]) -> bool:
    if file is None:
        return False
    try:
        store.attach(file, writable=False)
    except duckdb.IOException:
        # It was replaced a moment ago.
        return False
    return not _unread(store, wanted)


def _unread(store: Store, wanted: Sequence[_Wanted]) -> list[_Wanted]:
    held = {(run_id, stamp) for run_id, (_, stamp) in store.files().items()}
    return [each for each in wanted if (each.run_id, each.stamp) not in held]


def _outdated(store: Store, wanted: Sequence[_Wanted]) -> list[str]:
    """List the indexed runs whose file has changed or gone, whether or not they are wanted now."""
    stamps = {each.run_id: each.stamp for each in wanted}
    return [
        run_id
        for run_id, (path, stamp) in store.files().items()
        if stamp != (stamps[run_id] if run_id in stamps else file_identity.stamp(path))
    ]


def _read(
    store: Store, unread: Iterable[_Wanted], settings: AnalysisSettings
) -> list[CassetteError]:
    from playhead_analysis.run import AnalysedRun
    from playhead_core.cassette import load

    errors = []
    for each in unread:
        try:
            cassette = load(each.path)
        except CassetteError as error:
            errors.append(error)
        else:
            store.add(AnalysedRun(each.name, each.path, cassette, settings), each.stamp)
    store.flush()
    return errors


def _raise_first(errors: Sequence[CassetteError]) -> None:
    if len(errors) > 1:
        others = count(len(errors) - 1, "other cassette")
        raise CassetteError(f"{errors[0]}; {others} cannot be read either")
    if errors:
        raise errors[0]
