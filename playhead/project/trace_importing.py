"""Reads logs and traces into cassettes: on every core if they are large, and with progress."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from playhead.project.secrets import project_secrets
from playhead.project.settings import Settings
from playhead_analysis.formats import traces
from playhead_analysis.formats.traces import conversion
from playhead_analysis.formats.traces.model import Job, Tally
from playhead_core.channels import Channel
from playhead_core.errors import PlayheadError
from playhead_core.limits import MIB

type Advance = Callable[[int], object]
type Pool = Callable[[], AbstractContextManager[Executor]]

# Less than this is read before another process could have started.
_WORTH_PROCESSES = 8 * MIB


class Draft(NamedTuple):
    """A finished cassette that is yet to be put in its place."""

    path: Path
    # Tells it from the other traces of its file.
    name: str
    channels: Counter[Channel]
    scrubbed: int


@dataclass
class Converted:
    """What came of files that were read together."""

    paths: list[Path]
    drafts: list[Draft] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    unknown: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)

    def add(self, other: "Converted") -> None:
        self.paths += other.paths
        self.drafts += other.drafts
        self.left_out += other.left_out
        self.unknown += other.unknown
        self.errors += other.errors


@contextmanager
def converted(
    paths: Sequence[Path], out: Path, settings: Settings, pool: Pool
) -> Iterator[list[Converted]]:
    """Draft cassettes of those files that are traces. The drafts last as long as the block."""
    is_large = _size(paths) > _WORTH_PROCESSES
    # On the same disk as `out`, and hidden from the commands that read it.
    near = next((folder for folder in (out, *out.parents) if os.access(folder, os.W_OK)), None)
    with tempfile.TemporaryDirectory(prefix=".playhead-import-", dir=near) as folder:
        with pool() if is_large else nullcontext() as executor:
            results = _convert_all(paths, Path(folder), settings, executor)
        yield results


def _convert_all(
    paths: Sequence[Path], folder: Path, settings: Settings, executor: Executor | None
) -> list[Converted]:
    surveying = [
        (_size([path]), partial(_survey, path, folder / f"{at}.spool"))
        for at, path in enumerate(paths)
    ]
    surveys = _run_all("Surveying", surveying, executor)
    failed = [each for each in surveys if isinstance(each, Converted)]
    jobs = traces.plan(each for each in surveys if isinstance(each, traces.Surveyed))
    tasks = [
        (
            _size(job.paths) if job.size is None else job.size,
            partial(_convert, name, job, folder / str(at), settings),
        )
        for at, (name, job) in enumerate(jobs)
    ]
    by_file: dict[Path, Converted] = {}
    for done in _run_all("Importing", tasks, executor):
        by_file.setdefault(done.paths[0], Converted([])).add(done)
    return [*failed, *by_file.values()]


def _survey(path: Path, spool: Path, advance: Advance) -> traces.Surveyed | Converted | None:
    try:
        return traces.survey(path, Tally(advance), spool)
    except (PlayheadError, OSError) as error:
        return Converted([path], errors=[_explained(path, error)])


def _convert(name: str, job: Job, folder: Path, settings: Settings, advance: Advance) -> Converted:
    tally = Tally(advance)
    done = Converted(job.paths, left_out=tally.left_out, unknown=tally.unknown)
    try:
        for at, trace in enumerate(job.read(tally)):
            steps = iter(trace.steps)
            start = list(islice(steps, 1))
            # A trial that failed before its first call still counts against its task.
            if not start and "reward" not in trace.tags:
                tally.left_out["traces with no model or tool call"] += 1
                continue
            trace.steps = chain(start, steps)
            path, secrets = folder / f"{at}.cassette", project_secrets(settings)
            try:
                channels = conversion.write(trace, name, path, secrets)
            except PlayheadError as error:
                done.errors.append(_explained(job.paths[0], error))
                continue
            own_name = secrets.scrub_text(trace.name)
            done.drafts.append(Draft(path, own_name, channels, secrets.removed.total()))
    except (PlayheadError, OSError) as error:
        done.errors.append(_explained(job.paths[0], error))
    advance(job.size or 0)
    return done


def _explained(path: Path, error: PlayheadError | OSError) -> str:
    if isinstance(error, OSError):
        return f"cannot read {error.filename or path}: {error.strerror}"
    return f"{path}: {error}"


def _run_all[T](
    doing: str,
    tasks: Sequence[tuple[int, Callable[[Advance], T]]],
    executor: Executor | None,
) -> list[T]:
    """Run tasks, each given with its size in bytes, and return their results in order."""
    sizes = [size for size, _ in tasks]
    with _progress(doing, sum(sizes)) as advance:
        if executor is None or len(tasks) == 1:
            return [task(advance) for _, task in tasks]
        # The largest first, so that no core is left with one at the end.
        order = sorted(range(len(tasks)), key=sizes.__getitem__, reverse=True)
        futures = {executor.submit(tasks[at][1], int): at for at in order}
        for future in as_completed(futures):
            advance(sizes[futures[future]])
        return [future.result() for future in sorted(futures, key=futures.__getitem__)]


def _size(paths: Sequence[Path]) -> int:
    return sum(map(os.path.getsize, filter(os.path.isfile, paths)))


@contextmanager
def _progress(doing: str, total_bytes: int) -> Iterator[Advance]:
    """Show a bar on a terminal, and leave no trace of it."""
    if not sys.stderr.isatty():
        yield int
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        yield partial(bar.advance, bar.add_task(doing, total=total_bytes))
