"""Imports many files: routes their traffic as a recording would, scrubs, saves and reports."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from playhead.console import say
from playhead.project.file_names import plain_name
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
from playhead_core.words import count, listing
from playhead_recorder.routing import Bypass, Router

if TYPE_CHECKING:
    from playhead.project.trace_importing import Converted, Draft, Pool


class Importer:
    def __init__(
        self, out: Path, settings: Settings, pool: "Pool", *, force: bool, split: bool = False
    ) -> None:
        """`pool` starts processes, which large traces are read in."""
        self._pool = pool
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
        self._files: set[Path] = set()
        self._left_out: Counter[str] = Counter()
        self._unknown: Counter[str] = Counter()

    def import_all(self, paths: Sequence[str]) -> None:
        if self._out.exists() and not self._out.is_dir():
            raise PlayheadError(f"--out needs a folder, and {self._out} is a file")
        found: dict[str, inputs.Input] = {}
        for given in paths:
            with self._reporting_errors():
                for each in inputs.find(given, cassettes=self._split):
                    found.setdefault(os.path.abspath(each.path), each)
        traced = self._import_traces(found)
        for each in (found[path] for path in found if path not in traced):
            with self._reporting_errors():
                self._import(each)
        self._say_what_traces_left()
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

    def _import_traces(self, found: dict[str, inputs.Input]) -> set[str]:
        """Import those files that are logs or traces, and return their absolute paths."""
        paths = [each.path for each in found.values() if inputs.may_be_trace(each.path)]
        if not paths:
            return set()
        from playhead.project import trace_importing

        traced: set[str] = set()
        with trace_importing.converted(paths, self._out, self._settings, self._pool) as results:
            for done in results:
                traced.update(map(os.path.abspath, done.paths))
                self._place(done, self._out / found[os.path.abspath(done.paths[0])].cassette)
        return traced

    def _place(self, done: "Converted", target: Path) -> None:
        """Put a trace's cassette at `target`, or several in a folder of that name."""
        for error in done.errors:
            self.failures += 1
            say(error)
        self._left_out += done.left_out
        self._unknown += done.unknown
        self._files.update(done.paths if done.drafts else ())
        if len(done.drafts) > 1:
            self._remove_earlier_trace(target)
        seen: Counter[str] = Counter()
        for draft in done.drafts:
            seen[draft.name] += 1
            name = draft.name + (f"-{seen[draft.name]}" if seen[draft.name] > 1 else "")
            own = target.with_suffix("") / f"{plain_name(name)}{target.suffix}"
            path = own if len(done.drafts) > 1 else target
            with self._reporting_errors():
                self._move(draft, path, done.paths[0])

    def _remove_earlier_trace(self, path: Path) -> None:
        """Remove the cassette of a file that had one trace then, which would now count twice."""
        earlier = _earlier_import(path)
        if earlier and earlier.trace and path.stat().st_ino not in self._sources:
            path.unlink()

    def _move(self, draft: "Draft", path: Path, source: Path) -> None:
        if self._split:
            self._save(load(draft.path), path, source)
        else:
            self._check_free(path, source)
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft.path, path)
            self._sources[path.stat().st_ino] = source
            self._channels += draft.channels
        self._scrubbed += draft.scrubbed

    def _say_what_traces_left(self) -> None:
        for what, number in self._left_out.most_common():
            say(f"left out {what}: {number:,}")
        if self._unknown:
            kinds = listing(f"{number:,} {kind}" for kind, number in self._unknown.most_common())
            say(f"skipped {count(self._unknown.total(), 'record')} of unknown type: {kinds}")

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
        self._files.add(source.path)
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
        if not self._force and not _earlier_import(target):
            raise PlayheadError(f"{source}: {target} is not an earlier import; --force replaces it")

    def _summary(self) -> str:
        kinds = ", ".join(f"{number:,} {name}" for name, number in self._channels.most_common())
        exchanges = count(self._channels.total(), "exchange") + (f" ({kinds})" if kinds else "")
        files, cassettes = count(len(self._files), "file"), count(len(self._sources), "cassette")
        files += f" as {cassettes}" if self._split or len(self._sources) != len(self._files) else ""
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


def _earlier_import(path: Path) -> RunHeader | None:
    """Return the header of the cassette at a path, if an import wrote it."""
    with suppress(PlayheadError, OSError), path.open("rb") as file:
        header = next(read_records(file), None)
        if isinstance(header, RunHeader):
            return header if header.mode == "import" or splitting.TAG in header.tags else None
    return None
