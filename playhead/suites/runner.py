"""Hands cases to workers through an `Executor`, and gathers what comes of them."""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from playhead.suites.case import Case
from playhead.suites.trial import Plan, give_up
from playhead_analysis.results import Outcome
from playhead_analysis.run import Run
from playhead_core.cassette import load
from playhead_core.errors import PlayheadError

type _Worker = subprocess.Popen[bytes]

# This process's workers. A task is a plain function, which finds them here wherever it is sent.
_idle: list[_Worker] = []
_all: set[_Worker] = set()


class Done(NamedTuple):
    outcome: Outcome
    workspace: Path | None


def run_cases(cases: Sequence[Case], plan: Plan, executor: Executor) -> Iterator[tuple[Case, Done]]:
    """In the order in which they end."""
    futures = {executor.submit(run_case, case, plan): case for case in cases}
    for future in as_completed(futures):
        yield futures.pop(future), future.result()


@contextmanager
def local_executor(jobs: int) -> Iterator[Executor]:
    executor = ThreadPoolExecutor(jobs)
    try:
        yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        _idle.clear()
        for worker in list(_all):
            _dismiss(worker)
        executor.shutdown()


def run_case(case: Case, plan: Plan) -> Done:
    worker = _take_worker()
    assert worker.stdin
    assert worker.stdout
    try:
        pickle.dump((case, plan), worker.stdin)
        worker.stdin.flush()
        answer = pickle.load(worker.stdout)
    except (OSError, EOFError, ValueError, pickle.UnpicklingError):
        _dismiss(worker)
        give_up(case, plan, "it was interrupted")
        answer = None
    else:
        _idle.append(worker)
    if isinstance(answer, PlayheadError):
        raise answer
    path = plan.result_of(case)
    run = Run(case.task.name, path, load(path, downloads=False), plan.settings.prices)
    return Done(Outcome.of(run), answer)


def _take_worker() -> _Worker:
    with suppress(IndexError):
        return _idle.pop()
    # With no terminal, so that Ctrl-C reaches the runner alone, which then ends all in order.
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", "playhead.suites.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    _all.add(worker)
    return worker


def _dismiss(worker: _Worker) -> None:
    _all.discard(worker)
    if worker.stdin:
        with suppress(OSError):
            worker.stdin.close()
    worker.wait()
