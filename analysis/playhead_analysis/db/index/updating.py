"""Brings the index up to date for some cassettes, and opens it on them alone."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from shutil import copyfile
from typing import NamedTuple, Protocol

import duckdb

from playhead_analysis.calls.price_overrides import Prices
from playhead_analysis.db import sources
from playhead_analysis.db.database import Database
from playhead_analysis.db.index.cache_key import edition
from playhead_analysis.db.index.folder import IndexFolder
from playhead_analysis.db.store import Store
from playhead_core.errors import CassetteError
from playhead_core.words import count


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
    prices: Prices,
    progress: Progress | None = None,
) -> Database:
    """On each name and path. Where the index's folder cannot be used, they are read into memory."""
    named = list(cassettes)
    run_ids = sources.run_ids(path for _, path in named)
    wanted = [
        _Wanted(run_id, name, path, sources.stamp(path))
        for run_id, (name, path) in zip(run_ids, named, strict=True)
    ]

    def read(store: Store, unread: Sequence[_Wanted]) -> list[CassetteError]:
        return _read(store, progress(unread) if progress and unread else unread, prices)

    store = None
    if folder:
        with suppress(OSError, duckdb.Error):
            store = _indexed(wanted, IndexFolder(folder, edition(prices)), read)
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
    """The runs whose file has changed or gone, whether or not they are wanted now."""
    stamps = {each.run_id: each.stamp for each in wanted}
    return [
        run_id
        for run_id, (path, stamp) in store.files().items()
        if stamp != (stamps[run_id] if run_id in stamps else sources.stamp(path))
    ]


def _read(store: Store, unread: Iterable[_Wanted], prices: Prices) -> list[CassetteError]:
    from playhead_analysis.run import AnalysedRun
    from playhead_core.cassette import load

    errors = []
    for each in unread:
        try:
            cassette = load(each.path)
        except CassetteError as error:
            errors.append(error)
        else:
            store.add(AnalysedRun(each.name, each.path, cassette, prices), each.stamp)
    store.flush()
    return errors


def _raise_first(errors: Sequence[CassetteError]) -> None:
    if len(errors) > 1:
        others = count(len(errors) - 1, "other cassette")
        raise CassetteError(f"{errors[0]}; {others} cannot be read either")
    if errors:
        raise errors[0]
