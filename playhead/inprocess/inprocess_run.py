"""Keeps a session open in this process, from the start of a `with` block or a test to its end."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from playhead.console import indented
from playhead.engine.record import RecordSession
from playhead.engine.replay import ReplaySession, kept_run_path
from playhead.engine.result import RunProblem, RunVerdict
from playhead.engine.save_policy import SavePolicy
from playhead.engine.session import Session
from playhead.inprocess.errors import MismatchError, naming_files
from playhead.inprocess.interception import intercepted, shared_proxy
from playhead.inprocess.modes import DefaultMode
from playhead.inprocess.options import CassetteOptions
from playhead.inprocess.run import Run
from playhead.project.paths import shown
from playhead.project.secrets import project_secrets
from playhead_analysis.file_identity import stamp
from playhead_core.cassette import Cassette, load, save
from playhead_core.diagnostics import (
    ANY_HOST,
    AnswerAfterFault,
    ChangeSetting,
    Diagnostic,
    RecordAgain,
    RecordMisses,
    Remedy,
    RunDoctor,
    render,
)
from playhead_core.errors import CassetteError, PlayheadError
from playhead_core.run_info import RunFooter, RunHeader, Setup
from playhead_core.secrets import Secrets
from playhead_replayer.live_plan import LivePlan

_POLICY = SavePolicy(failure="The test failed")
_MISSES = {RunProblem.MISS, RunProblem.SCRIPT_MISS}
# A test is judged before its fixtures' teardown, so this tag gives the first `seq` that is theirs.
_TEARDOWN_TAG = "teardown-from"

_one_at_a_time = threading.Lock()


def is_any_open() -> bool:
    return _one_at_a_time.locked()


class InProcessRun:
    """Opens a run when it is made. Only one can be open, since it patches the whole process."""

    @naming_files()
    def __init__(self, options: CassetteOptions) -> None:
        options.check_cassette()
        self.may_write = not options.is_offline
        self._options = options
        self._folder = os.getcwd()
        self._teardown_from: int | None = None
        self._closing: Sequence[Diagnostic] = ()
        self._final: Cassette | None = None
        self._so_far: tuple[str | None, Cassette] | None = None
        self.run = Run(options.path, self._cassette, options.settings, options.mode)
        if not _one_at_a_time.acquire(blocking=False):
            raise PlayheadError(
                f"cannot use {shown(options.path)} while another cassette is in use in this "
                "process: blocks and marked tests can neither nest nor overlap"
            )
        with ExitStack() as opened:
            opened.callback(_one_at_a_time.release)
            # Where a replay writes its own cassette, unless the user wants to keep that.
            scratch = shared_proxy().endpoint.folder / "run.cassette"
            opened.callback(scratch.unlink, missing_ok=True)
            self._session = session = opened.enter_context(_new_session(options, scratch))
            self._replay = session if isinstance(session, ReplaySession) else None
            recorded = self._replay.recorded.exchanges if self._replay else ()
            self._patches = opened.enter_context(ExitStack())
            self._patches.enter_context(intercepted(session, {it.request.url for it in recorded}))
            self._opened = opened.pop_all()

    @property
    def report(self) -> str:
        """Return all that the run has reported, in Python's terms."""
        return self._render(self._closing)

    @property
    def setup(self) -> Setup:
        return self._session.header.setup

    @property
    def has_missed(self) -> bool:
        """Tell whether a call got no answer, which fails the run even if the error was caught."""
        problems = shared_proxy().call(self._session.problems)
        return bool(problems & _MISSES or (self._replay and RunProblem.REFUSED in problems))

    def learn_secrets(self, variables: Mapping[str, str]) -> None:
        """Keep out of the cassette the secrets among variables that only a child is given."""
        shared_proxy().call(lambda: self._session.secrets.learn_variables(variables))

    def project_secrets(self) -> Secrets:
        """Return a new scrubber with this run's patterns, for text that is not for the cassette."""
        return project_secrets(self._options.settings, patterns=self.setup.secrets)

    def begin_teardown(self) -> None:
        """Note that the calls from now on belong to the test's fixtures."""
        self._teardown_from = self._session.writer.next_seq

    def differences_so_far(self) -> str | None:
        """Return a report if drift, or a call that was due before teardown, fails the replay."""
        if not (replay := self._replay):
            return None
        tag = replay.recorded.header.tags.get(_TEARDOWN_TAG, "")
        before = int(tag) if tag.isdecimal() else None
        found = shared_proxy().call(lambda: replay.differences_so_far(before))
        return self._render(found) if found else None

    def close(self, *, failed: bool) -> Exception | None:
        """Finish the run, and return the error to raise.

        If the block `failed`, that is only a miss, which may be what made it fail.
        """
        self._final = Cassette(RunHeader("record"), [], RunFooter())
        with self._opened:
            self._patches.close()
            result = self._session.finish(int(failed))
            self._closing = result.closing
            if result.summary.cassette:
                self._final = load(Path(result.summary.cassette))
            if result.is_saved and self._teardown_from is not None:
                _mark_teardown(self._options.path, self._teardown_from)
        if self.has_missed or (result.verdict is RunVerdict.DIFFERS and not failed):
            if self._replay and not self._options.out:
                # Keep it for `playhead diff`.
                with suppress(CassetteError), kept_run_path(self._options.path) as kept:
                    save(self._final, kept)
            return MismatchError(self.report)
        if result.verdict is not RunVerdict.PASS and not failed:
            return PlayheadError(self._render(self._closing, first_prefix=""))
        return None

    def _cassette(self) -> Cassette:
        return self._final or shared_proxy().call(self._read_so_far)

    def _read_so_far(self) -> Cassette:
        session, partial = self._session, self._session.writer.partial
        if not self._so_far or self._so_far[0] != stamp(partial):
            cassette = load(partial)
            # Checks take what has happened until now for the whole run.
            cassette.footer = RunFooter(session.elapsed_ms())
            cassette.footer.mocks = session.override_source.mock_states
            self._so_far = stamp(partial), cassette
        return self._so_far[1]

    def _render(self, closing: Sequence[Diagnostic], first_prefix: str = "playhead: ") -> str:
        messages = [*map(for_python, self._session.diagnostics), for_python(*closing)]
        text = "\nplayhead: ".join(map(indented, filter(None, messages)))
        path = str(self._options.path)
        return text and first_prefix + text.replace(path, path.removeprefix(self._folder + os.sep))


def for_python(*diagnostics: Diagnostic) -> str:
    """Render diagnostics as one message, with modes and keyword arguments for their remedies."""
    return render(diagnostics, _as_keywords)


def _as_keywords(remedy: Remedy) -> str | None:
    match remedy:
        case RecordAgain(invocation):
            return "record again" + (
                f" with {DefaultMode.spelling.format('all')}" if invocation else ""
            )
        case RecordMisses():
            return DefaultMode.spelling.format("new_episodes")
        case RunDoctor():
            # The doctor needs a command to run.
            return None
        case AnswerAfterFault(channel):
            return f"Record with the fault, or use {'a script' if channel == 'model' else 'a mock'}"
        case ChangeSetting(name, value):
            if value == [ANY_HOST]:
                return f"{name}=[{ANY_HOST}]"
            return name if value is None else f"{name}={value!r}"


def _new_session(options: CassetteOptions, scratch: Path) -> Session:
    path, out, mode, settings = options
    if options.records:
        return RecordSession(path, None, settings, policy=_POLICY)
    plan = LivePlan(record_misses=mode == "new_episodes")
    return ReplaySession(path, None, settings, out=out or scratch, plan=plan, policy=_POLICY)


def _mark_teardown(path: Path, first_seq: int) -> None:
    cassette = load(path)
    tags = cassette.header.tags
    before = tags.pop(_TEARDOWN_TAG, None)
    if first_seq < len(cassette.exchanges):
        tags[_TEARDOWN_TAG] = str(first_seq)
    if tags.get(_TEARDOWN_TAG) != before:
        save(cassette, path)
