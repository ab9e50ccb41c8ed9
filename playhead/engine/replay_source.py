"""What answers from the cassette in a replay. It is imported and built while the agent boots."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from playhead.engine.override_source import OverrideSource
from playhead.engine.session import Session
from playhead.project import paths
from playhead.project.settings import Settings
from playhead_core.cassette import Cassette
from playhead_core.equivalence import Equivalence, PairKind
from playhead_core.jsonvalue import JsonObject
from playhead_core.source import Call
from playhead_core.words import shorten
from playhead_recorder.mcp.config import ServerNames
from playhead_replayer.live.fallback import LiveFallbackSource
from playhead_replayer.live.plan import LivePlan
from playhead_replayer.matching.matcher import Matcher
from playhead_replayer.misses.reports import Reporter
from playhead_replayer.playback.source import Playback

if TYPE_CHECKING:
    from playhead_replayer.faults import Fault
    from playhead_replayer.faults.injector import ArmedFault


class FaultDivergence:
    def __init__(
        self, recorded_faults: Sequence[JsonObject], playback: Playback, mixer: LiveFallbackSource
    ) -> None:
        self.recorded_faults = recorded_faults
        self.peek = mixer.peek
        self._playback = playback
        self._mixer = mixer
        # The new faults that fired while the run still followed its recording.
        self._causes: list[Fault] = []

    def note_firing(self, aimed: "ArmedFault", call: Call) -> None:
        if aimed.is_recorded and not aimed.fault.reaches_the_server:
            self._mixer.consume_recorded_fault(call)
        elif not (aimed.is_recorded or aimed.fault.kind == "delay" or self._playback.misses):
            self._causes.append(aimed.fault)
            self._playback.reporter.suggests_doctor = False

    @property
    def excuses_unplayed(self) -> bool:
        """After a fault of the model, in contrast, the agent is expected to try again."""
        return any(fault.tool for fault in self._causes)

    def why_inconclusive(self, *, is_model_recorded: bool) -> str:
        """Empty if the run can be judged."""
        left_model = any(each.exchange.traits.is_model for each in self._mixer.unplayed)
        if not (self._causes and (self._playback.misses or (self.excuses_unplayed and left_model))):
            return ""
        remedy = "--live model or a script" if is_model_recorded else "--live mcp or a mock"
        return (
            f"Inconclusive: a new fault ({self._causes[0]}) led the agent where the cassette "
            f"cannot follow. Use {remedy}."
        )


class ReplaySource[Matching: Matcher]:
    def __init__(
        self,
        path: Path | None,
        recorded: Cassette,
        session: Session,
        stage: OverrideSource,
        settings: Settings,
        matching: Callable[..., Matching],
        plan: LivePlan,
    ) -> None:
        setup, then = session.header.setup, recorded.header.setup
        equivalence = Equivalence(recorded, session.header, session.secrets, exact=settings.exact)
        self.matcher = matching(recorded, equivalence, in_turn=setup.in_turn)
        invocation = _invocation(path, session)
        reporter = Reporter(self.matcher, session.secrets, invocation, then.passed, plan)
        self.playback = Playback(
            self.matcher, reporter, session.say, session.started, settings.pace
        )
        cassettes_urls = {
            name: url for name, url in setup.base_urls.items() if not os.environ.get(name)
        }
        self.mixer = LiveFallbackSource(
            self.playback, plan, session.say, cassettes_urls, setup.mcp_urls
        )
        self.detours = FaultDivergence(then.faults, self.playback, self.mixer)
        self.source = stage.over(self.playback if plan.is_offline else self.mixer, self.detours)
        self._excuse_what_others_answer(session, stage, ServerNames(then))

    @property
    def rebound(self) -> list[str]:
        return [
            "a credential"
            if pair.kind is PairKind.CREDENTIAL
            else f"{pair.old} → {shorten(pair.new, 200)}"
            for pair in self.matcher.equivalence.rebinder.used.values()
        ]

    def _excuse_what_others_answer(
        self, session: Session, stage: OverrideSource, names_then: ServerNames
    ) -> None:
        for recording in self.matcher.recordings:
            channel, request = recording.exchange.channel, recording.exchange.request
            is_aside = not request.stdio_server and session.router.is_bypassed(request)
            is_doubled = any(
                stage.double_for(channel, request, names) for names in (None, names_then)
            )
            recording.is_optional |= is_aside or is_doubled


def _invocation(path: Path | None, session: Session) -> str:
    name = shlex.quote(paths.as_typed(path)) if path else "CASSETTE"
    command = shlex.join(session.secrets.scrub_command(session.header.command))
    is_readable = 0 < len(command) < 100 and command.isprintable()
    return f"{name} -- {command if is_readable else 'COMMAND...'}"
