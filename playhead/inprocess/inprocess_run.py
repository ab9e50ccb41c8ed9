"""One run inside this process, from the start of a `with` block or a test to its end."""

import os
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from playhead.engine.overrides import Overrides
from playhead.engine.record import record
from playhead.engine.replay import Replay, place
from playhead.engine.result import Summary
from playhead.inprocess.driver import Driver
from playhead.inprocess.errors import MismatchError, naming_files
from playhead.inprocess.interception import engine, intercepted
from playhead.inprocess.options import CassetteOptions
from playhead.inprocess.run import Run
from playhead.inprocess.wording import for_python
from playhead.project.paths import shown
from playhead_analysis.file_identity import stamp
from playhead_core.cassette import Cassette, load, save
from playhead_core.errors import CassetteError, Exit, PlayheadError
from playhead_core.run_info import RunFooter, RunHeader, Setup
from playhead_replayer.live.plan import LivePlan
from playhead_replayer.matching.matcher import Matcher

_TAG = "teardown-from"


def teardown_from(cassette: Cassette) -> int | None:
    """The `seq` of the first call that was made in teardown, if any was."""
    first = cassette.header.tags.get(_TAG, "")
    return int(first) if first.isdecimal() else None


def mark_teardown(path: Path, first_seq: int) -> None:
    cassette = load(path)
    tags = cassette.header.tags
    before = tags.pop(_TAG, None)
    if first_seq < len(cassette.exchanges):
        tags[_TAG] = str(first_seq)
    if tags.get(_TAG) != before:
        save(cassette, path)


_one_at_a_time = threading.Lock()


def is_any_open() -> bool:
    return _one_at_a_time.locked()


class InProcessRun:
    """It is open from the start. Variables and patches are the process's, so only one can be."""

    @naming_files()
    def __init__(self, choices: CassetteOptions) -> None:
        choices.check_cassette()
        self.may_write = not choices.is_offline
        self._choices = choices
        self._driver = Driver()
        self._doubles = Overrides.from_settings(choices.settings)
        self._replay: Replay[Matcher] | None = None
        self._stamp = stamp(choices.path)
        self._folder = os.getcwd()
        self._teardown_from: int | None = None
        self._final: Cassette | None = None
        self._so_far: tuple[str | None, Cassette] | None = None
        self.run = Run(choices.path, self._cassette, choices.settings, choices.mode)
        if not _one_at_a_time.acquire(blocking=False):
            raise PlayheadError(
                f"cannot use {shown(choices.path)} while another cassette is in use in this "
                "process: blocks and marked tests can neither nest nor overlap"
            )
        with ExitStack() as opened:
            opened.callback(_one_at_a_time.release)
            self._open(opened)
            self._opened = opened.pop_all()

    @property
    def report(self) -> str:
        """All that the run has said."""
        return self._worded(self._driver.said)

    @property
    def setup(self) -> Setup:
        return self._handover.setup

    @property
    def has_missed(self) -> bool:
        if self._replay and (self._replay.playback.misses or self._handover.pipeline.refused):
            return True
        # A script that has no answer misses too, even in a recording.
        exchanges = self._cassette().exchanges if self._doubles.script else ()
        return any(each.head and each.head.source == "miss" for each in exchanges)

    def begin_teardown(self) -> None:
        self._teardown_from = self._handover.cassette.next_seq

    def drift_report(self) -> str | None:
        """Return a report of the drift so far, if any of it fails the run."""
        replay = self._replay
        if not (replay and replay.failing_drifts):
            return None
        lines = engine().call(replay.playback.reporter.drifts)
        return self._worded([*self._driver.said, "\n".join(lines)])

    def unplayed_report(self) -> str | None:
        """Of the calls that were recorded before any teardown, and are still owed."""
        if not (replay := self._replay):
            return None
        exchanges, before = self._handover.cassette.next_seq, teardown_from(replay.recorded)
        owed = engine().call(lambda: replay.owed_so_far(exchanges, before))
        return self._worded([*self._driver.said, owed]) if owed else None

    def close(self, *, failed: bool) -> Exception | None:
        """Returns what to raise. Of a block that `failed`, only what may have caused that."""
        self._exit_code = int(failed)
        self._opened.close()
        summary = self._summary
        if self.has_missed or (summary.exit_code == Exit.DIFFERS and not failed):
            self._keep_for_diff()
            return MismatchError(self.report)
        if summary.exit_code != Exit.PASS and not failed:
            return PlayheadError(self.report.removeprefix("playhead: "))
        return None

    def _open(self, opened: ExitStack) -> None:
        path, out, mode, settings = self._choices
        self._scratch = engine().site.folder / "run.cassette"
        urls = set()
        if self._choices.records:
            run = partial(record, path, self._driver, settings, doubles=self._doubles)
        else:
            plan = LivePlan(record_misses=mode == "new_episodes")
            self._replay = Replay(path, self._driver, settings, Matcher, plan, self._doubles)
            run = partial(self._replay.run, out or self._scratch)
            urls = {each.request.url for each in self._replay.recorded.exchanges}
        self._started = time.perf_counter()
        self._exit_code = 1
        self._handover = self._driver.start(run)
        opened.callback(self._conclude)
        opened.enter_context(intercepted(self._handover, urls))

    def _conclude(self) -> None:
        self._final = Cassette(RunHeader("record"), [], RunFooter())
        self._summary: Summary = self._driver.finish(self._exit_code)
        if self._summary.cassette:
            self._final = load(Path(self._summary.cassette))
        self._scratch.unlink(missing_ok=True)
        if self._teardown_from is not None and stamp(self._choices.path) != self._stamp:
            mark_teardown(self._choices.path, self._teardown_from)

    def _keep_for_diff(self) -> None:
        if self._replay and self._final and not self._choices.out:
            with suppress(CassetteError), place(self._choices.path, None) as kept:
                save(self._final, kept)

    def _cassette(self) -> Cassette:
        return self._final or engine().call(self._read_so_far)

    def _read_so_far(self) -> Cassette:
        growing = self._handover.cassette.partial
        if not self._so_far or self._so_far[0] != stamp(growing):
            cassette = load(growing)
            # Checks take what has happened until now for the whole run.
            cassette.footer = RunFooter(round((time.perf_counter() - self._started) * 1000, 2))
            cassette.footer.mocks = {mock.name: mock.snapshot() for mock in self._doubles.mocks}
            self._so_far = stamp(growing), cassette
        return self._so_far[1]

    def _worded(self, messages: list[str]) -> str:
        path = str(self._choices.path)
        return for_python(messages).replace(path, path.removeprefix(self._folder + os.sep))
