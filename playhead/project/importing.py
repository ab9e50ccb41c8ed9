"""Imports many files: routes their traffic as a recording would, scrubs, saves and reports."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from playhead.console import say
from playhead.project.secrets import project_secrets
from playhead.project.settings import Settings
from playhead_analysis.formats import importing
from playhead_analysis.formats.importing import inputs
from playhead_core.cassette import save
from playhead_core.cassette.reading import read_records
from playhead_core.channels import Channel
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Request
from playhead_core.run_info import RunHeader, Setup
from playhead_core.words import count
from playhead_recorder.routing import Bypass, Router


class Importer:
    def __init__(self, out: Path, settings: Settings, *, force: bool) -> None:
        self.failures = 0
        self._out = out
        self._settings = settings
        self._force = force
        # The source of each cassette written. By inode, since a file system may ignore case.
        self._sources: dict[int, Path] = {}
        self._channels: Counter[Channel] = Counter()
        self._scrubbed = 0
        self._others = 0

    def import_all(self, paths: Sequence[str]) -> None:
        if self._out.exists() and not self._out.is_dir():
            raise PlayheadError(f"--out needs a folder, and {self._out} is a file")
        found: dict[str, inputs.Input] = {}
        for given in paths:
            with self._reporting_errors():
                for each in inputs.find(given):
                    found.setdefault(os.path.abspath(each.path), each)
        for each in found.values():
            with self._reporting_errors():
                self._import(each)
        if not self._sources and not self.failures:
            raise PlayheadError(f"no recordings in {', '.join(paths)}")
        if self._sources:
            say(self._summary())

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except (PlayheadError, OSError) as error:
            self.failures += 1
            say(str(error))

    def _import(self, source: inputs.Input) -> None:
        try:
            cassette, left_out = importing.read(source.path, classifier())
        except importing.NotARecordingError:
            if not source.may_be_other:
                raise
            self._others += 1
            return
        target, secrets = self._out / source.cassette, project_secrets(self._settings)
        self._check_free(target, source.path)
        try:
            save(cassette, target, secrets)
        except PlayheadError as error:
            raise PlayheadError(f"{source.path}: {error}") from None
        self._sources[target.stat().st_ino] = source.path
        self._channels.update(exchange.channel for exchange in cassette.exchanges)
        self._scrubbed += secrets.removed.total()
        not_http = f"left out {count(left_out, 'entry', 'entries')} of WebSocket, gRPC or the like"
        if not cassette.exchanges:
            why = f" ({not_http})" if left_out else ""
            say(f"{source.path} holds no HTTP exchange, so its cassette is empty{why}")
        elif left_out:
            say(f"{source.path}: {not_http}")

    def _check_free(self, target: Path, source: Path) -> None:
        if not os.path.isfile(target):
            return
        if other := self._sources.get(target.stat().st_ino):
            raise PlayheadError(
                f"{source}: {other} has become {target} already; "
                "rename one, or import the folder that holds both"
            )
        if not self._force and not _is_import(target):
            raise PlayheadError(f"{source}: {target} is not an earlier import; --force replaces it")

    def _summary(self) -> str:
        kinds = ", ".join(f"{number:,} {name}" for name, number in self._channels.most_common())
        exchanges = count(self._channels.total(), "exchange") + (f" ({kinds})" if kinds else "")
        notes = [f"imported {count(len(self._sources), 'file')} into {self._out}: {exchanges}"]
        if self._scrubbed:
            notes.append(f"scrubbed {count(self._scrubbed, 'secret')}")
        if self._others:
            notes.append(f"skipped {count(self._others, 'other JSON file')}")
        if self.failures:
            notes.append(f"{self.failures:,} failed")
        return "; ".join(notes)


def classifier() -> importing.Classifier:
    """Make the function that assigns a channel to each request of one imported file.

    Requests that a recording would pass through or drop are kept, as `http`.
    """
    router = Router(Setup(), replaying=True)

    def classify(request: Request) -> tuple[Channel, bool]:
        route = router.route(request)
        return ("http", route is Bypass.PASSED) if isinstance(route, Bypass) else (route, False)

    return classify


def _is_import(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            header = next(read_records(file), None)
    except PlayheadError:
        return False
    return isinstance(header, RunHeader) and header.mode == "import"
