"""Imports many files: routes their traffic as a recording would, scrubs, saves and reports."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from playhead.console import say
from playhead.project.secrets import project_secrets
from playhead.project.settings import Settings
from playhead_analysis.formats import importing, splitting
from playhead_analysis.formats.importing import inputs
from playhead_analysis.run import AnalysedRun
from playhead_core.cassette import Cassette, load, save
from playhead_core.cassette.reading import read_records
from playhead_core.cassette.scrubbing import learn_secrets
from playhead_core.cassette.writer import records_of
from playhead_core.channels import Channel
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Request
from playhead_core.run_info import RunHeader, Setup
from playhead_core.words import count
from playhead_recorder.routing import Bypass, Router


class Importer:
    def __init__(self, out: Path, settings: Settings, *, force: bool, split: bool = False) -> None:
        self.failures = 0
        self._out = out
        self._settings = settings
        self._force = force
        self._split = split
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
                for each in inputs.find(given, cassettes=self._split):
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
            if self._split and inputs.is_cassette(source.path):
                cassette, left_out = load(source.path), 0
            else:
                cassette, left_out = importing.read(source.path, classifier())
        except importing.NotARecordingError:
            if not source.may_be_other:
                raise
            self._others += 1
            return
        self._save(cassette, self._out / source.cassette, source.path)
        not_http = f"left out {count(left_out, 'entry', 'entries')} of WebSocket, gRPC or the like"
        if not cassette.exchanges:
            why = f" ({not_http})" if left_out else ""
            say(f"{source.path} holds no HTTP exchange, so its cassette is empty{why}")
        elif left_out:
            say(f"{source.path}: {not_http}")

    def _save(self, cassette: Cassette, target: Path, source: Path) -> None:
        secrets = project_secrets(self._settings)
        parts = {target: cassette}
        if self._split:
            # A secret that one part shows to be one must go from the others too.
            secrets.follow(cassette.footer)
            learn_secrets(records_of(cassette), secrets)
            split = splitting.split(AnalysedRun(target.stem, source, cassette))
            parts = {target.with_stem(f"{target.stem}-{number}"): part for number, part in split}
        for path in parts:
            self._check_free(path, source)
        for path, part in parts.items():
            try:
                save(part, path, secrets)
            except PlayheadError as error:
                raise PlayheadError(f"{source}: {error}") from None
            self._sources[path.stat().st_ino] = source
        self._channels.update(exchange.channel for exchange in cassette.exchanges)
        self._scrubbed += secrets.removed.total()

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
        files = count(len(set(self._sources.values())), "file")
        files += f" as {count(len(self._sources), 'cassette')}" if self._split else ""
        notes = [f"imported {files} into {self._out}: {exchanges}"]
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
    return isinstance(header, RunHeader) and (
        header.mode == "import" or splitting.TAG in header.tags
    )
