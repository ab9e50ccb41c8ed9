"""`playhead replay`: a run answered from a cassette, and its verdict."""

import os
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from playhead.console import say_cut_off
from playhead.engine import env_file
from playhead.engine.dummy_logins import DummyLogins, logins_used
from playhead.engine.override_source import OverrideSource
from playhead.engine.overrides import Overrides
from playhead.engine.result import Summary, listing
from playhead.engine.session import Ended, Occupant, Session, command_of
from playhead.engine.setup import dummy_keys, keys_for_script, loosening, moved_here, prepare
from playhead.process.isolation import leave_network
from playhead.project import paths
from playhead.project.file_names import plain_name
from playhead.project.settings import Settings
from playhead_core.cassette import Cassette, CassetteWriter, load, save
from playhead_core.errors import CassetteError, Exit, PlayheadError
from playhead_core.hosts import address
from playhead_core.protocols import mcp
from playhead_core.run_info import CloudLogins, RunFooter, RunHeader
from playhead_core.words import count
from playhead_recorder.cloud_logins import CLOUDS
from playhead_recorder.routing import Router
from playhead_replayer.live.plan import LivePlan

MOST_KEPT = 50


@contextmanager
def place(replayed: Path, out: Path | None) -> Iterator[Path]:
    if out:
        yield out
        return
    name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{plain_name(replayed.stem)}.cassette"
    runs = paths.state(paths.RUNS)
    with suppress(OSError):
        paths.make_state(paths.RUNS)
    if not (runs.is_dir() and os.access(runs, os.W_OK)):
        # A read-only checkout can still replay.
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, name)
        return
    yield runs / name
    for old in sorted(runs.glob("*.cassette"))[:-MOST_KEPT]:
        old.unlink(missing_ok=True)


# The agent starts before any of these is loaded.
if TYPE_CHECKING:
    from playhead.engine.replay_source import ReplaySource
    from playhead_core.equivalence import Drift, Equivalence
    from playhead_replayer.matching.matcher import Matcher
    from playhead_replayer.matching.recordings import Recording
    from playhead_replayer.playback.source import Playback

_OFFLINE = LivePlan()
_MOST_UNPLAYED_LISTED = 5
_FIRST_EXCHANGES = 4


def strictly(recorded: Cassette, equivalence: "Equivalence", *, in_turn: bool) -> "Matcher":
    """`Matcher`, for a caller that would not wait for its import."""
    from playhead_replayer.matching.matcher import Matcher

    return Matcher(recorded, equivalence, in_turn=in_turn)


def _first_tls_hosts(recorded: Cassette) -> list[str]:
    targets = (address(each.request.url) for each in recorded.exchanges[:_FIRST_EXCHANGES])
    # A cassette is untrusted, and only a plain name is sure to fit in a certificate.
    hosts = [each.host for each in targets if each.scheme == "https" and each.host.isascii()]
    return [host for host in dict.fromkeys(hosts) if host]


class Replay[Matching: "Matcher"]:
    def __init__(
        self,
        path: Path | None,
        occupant: Occupant,
        settings: Settings,
        matching: Callable[..., Matching],
        plan: LivePlan = _OFFLINE,
        doubles: Overrides | None = None,
    ) -> None:
        """With no `path` nothing is recorded, and only doubles and what goes live can answer."""
        self._path, self._settings, self._plan = path, settings, plan
        self._matching = matching
        self.recorded = load(path) if path else Cassette(RunHeader("record"), [], RunFooter())
        if path and self.recorded.footer is None:
            say_cut_off(path)
        then = self.recorded.header
        doubles = (doubles or Overrides.from_settings(settings)).with_faults_of(then.setup)
        env_file.make_up_for_loss(self.recorded, command_of(occupant))
        if "model" in plan.channels:
            then.setup.base_urls = {}
            doubles = replace(doubles, script=None)
        if plan.may_call_cloud:
            # They would choose the region, project or resource that live calls go to.
            then.setup.cloud_settings = {}
        self._doubles = doubles
        then.setup.stdio = moved_here(then.setup.stdio, then.surroundings)
        prepared = prepare(settings, command_of(occupant), self.recorded, doubles)
        if plan.may_call_model and not doubles.script:
            env_file.check_nothing_hidden(prepared.setup)
        router = Router(prepared.setup, replaying=True, passed_if_local=then.setup.passed)
        router.mcp_may_go_live = plan.may_call_mcp
        tagged = replace(settings, tag=then.tags | settings.tag)
        self.session = session = Session("replay", occupant, tagged, prepared, router)
        session.secrets.last_number = self.recorded.last_placeholder
        session.likely_tls_hosts = _first_tls_hosts(self.recorded)
        self._arrange_logins()
        self._stage = OverrideSource(doubles, session)
        # Whether a client that only probes the protocol, and then starts over, owes the rest.
        self.excuses_probe = False

    @cached_property
    def _deck(self) -> "ReplaySource[Matching]":
        from playhead.engine.replay_source import ReplaySource

        return ReplaySource(
            self._path,
            self.recorded,
            self.session,
            self._stage,
            self._settings,
            self._matching,
            self._plan,
        )

    @property
    def matcher(self) -> Matching:
        return self._deck.matcher

    @property
    def playback(self) -> "Playback":
        return self._deck.playback

    @property
    def failing_drifts(self) -> list["Drift"]:
        return [*filter(self.matcher.equivalence.results.fails_run, self.matcher.drifts)]

    def run(self, out: Path | None = None) -> Summary:
        session = self.session
        if out and self._path and out.resolve() == self._path.resolve():
            raise CassetteError(f"--out would overwrite {self._path}, which is being replayed")
        if self._settings.isolate:
            if not self._plan.is_offline:
                raise PlayheadError("--isolate blocks the network, so no call can go live with it")
            leave_network()
        if loosened := list(loosening(session.header.setup)):
            session.say(f"matching is loosened by {shlex.join(loosened)}")
        with place(self._path or Path("run"), out) as destination:
            growing = CassetteWriter(destination, session.header, session.secrets, self.recorded)
            ended = session.run(growing, lambda: self._deck.source, self._keys())
            ended.footer.mocks = self._stage.mock_states
            ended.footer.logins = self._logins_used()
            summary, update = self._summary(ended, growing.next_seq), []
            of_doubles = self._stage.conclude(summary)
            with session.noting_errors(summary):
                growing.seal(ended.footer, destination, small=out is not None)
                summary.cassette = str(destination)
                if self._path and self._plan.record_misses:
                    update = [self._update(self._path, destination, summary, ended)]
        lines = [self._headline(summary), *of_doubles, *self._remarks(summary, self._unplayed)]
        session.say("\n".join([*lines, *ended.absent_servers, *ended.noisy_servers, *update]))
        return summary

    def owed_so_far(self, exchanges: int, before: int | None) -> str | None:
        """What a run that ended now would say of the unplayed calls with a `seq` below `before`."""
        owed = [each for each in self._unplayed if before is None or each.seq < before]
        if self._settings.allow_unplayed or not owed:
            return None
        so_far = Summary(mode="replay", exit_code=Exit.DIFFERS, exchanges=exchanges)
        so_far.hits, so_far.unplayed = self.playback.hits, len(owed)
        lines = [self._headline(so_far), *self._remarks(so_far, owed)]
        return self.session.secrets.scrub_text("\n".join(lines))

    @property
    def _unplayed(self) -> list["Recording"]:
        played = (each for each in self.matcher.recordings if each.is_played)
        only_probed = {mcp.method_of(each.exchange.request) for each in played} <= {
            "server/discover"
        }
        is_excused = (self.excuses_probe and only_probed) or self._deck.detours.excuses_unplayed
        return [] if is_excused else self._deck.mixer.unplayed

    @property
    def _why_inconclusive(self) -> str:
        is_model_live = "model" in self._plan.channels
        if why := self._deck.detours.why_inconclusive(
            is_model_recorded=not (is_model_live or self._doubles.script)
        ):
            return why
        # A new model may rightly ask what was never recorded. What would follow is unknown.
        if is_model_live and self.playback.misses:
            return "Inconclusive: the live model led to a call that has no recording."
        return ""

    def _arrange_logins(self) -> None:
        session, plan = self.session, self._plan
        if plan.may_call_cloud:
            session.router.live_clouds = set(CLOUDS)
            return
        keeps_own = not plan.is_offline or bool(self._settings.pass_)
        dummies = DummyLogins(self.recorded, session.header.setup, keeps_own=keeps_own)
        session.install_logins = dummies.install
        if plan.may_call_mcp:
            session.router.live_clouds.update(set(CLOUDS) - dummies.clouds)
        exchanges = self.recorded.exchanges
        session.router.expect_logins(each.request for each in exchanges if each.traits.is_web)

    def _logins_used(self) -> CloudLogins | None:
        session, footer = self.session, self.recorded.footer
        then = footer.logins if footer else None
        if not self._plan.may_call_cloud:
            return then
        return logins_used(session.router.cloud_use, session.header.setup, then)

    def _keys(self) -> dict[str, str]:
        if "model" in self._plan.channels:
            return {}
        may_go_live = self._plan.may_call_model or bool(self._settings.pass_)
        agent = self.session.header.setup.agent
        keys = dummy_keys(self.recorded, agent, may_go_live=may_go_live)
        return keys_for_script(self._doubles) | keys

    def _summary(self, ended: Ended, exchanges: int) -> Summary:
        misses, unplayed = len(self.playback.misses), len(self._unplayed)
        failing_drifts = len(self.failing_drifts)
        code = ended.agent_exit_code
        if self._why_inconclusive:
            code = Exit.INCONCLUSIVE
        elif (
            misses
            or failing_drifts
            or ended.refused
            or self._deck.mixer.changed_results
            or (unplayed and not self._settings.allow_unplayed)
        ):
            code = Exit.DIFFERS
        return Summary(
            mode="replay",
            exit_code=code,
            agent_exit_code=ended.agent_exit_code,
            exchanges=exchanges,
            hits=self.playback.hits,
            misses=misses,
            unplayed=len(self.playback.unplayed),
            live=self._deck.mixer.live_calls,
            drifts=len(self.matcher.drifts),
            failing_drifts=failing_drifts,
            noise=list(self.matcher.noise),
        )

    def _update(self, path: Path, this_run: Path, summary: Summary, ended: Ended) -> str:
        """Make this run the cassette, if it has earned that. Returns the line that says which."""
        # A cassette that may go partly unplayed has other users, who still need the rest.
        kept = self.playback.unplayed if self._settings.allow_unplayed else []
        dropped = summary.unplayed - len(kept)
        if not summary.live and not dropped:
            return f"{path} needed no update."
        from playhead.engine.save_policy import agents_flaw, traffics_flaw

        cassette = load(this_run)
        went_live = [
            each for each in cassette.exchanges if not each.head or each.head.source == "live"
        ]
        refused = ended.refused or summary.misses > 0
        flaw = self._stage.flaw or agents_flaw(cassette, ended.agent_exit_code)
        flaw = flaw or traffics_flaw(went_live, refused=refused)
        flaw = flaw or ("A tool's status changed" if summary.failing_drifts else None)
        if flaw or not cassette.exchanges:
            return f"{flaw or 'Nothing was asked'}, so {path} is kept as it was."
        setup = cassette.header.setup
        setup.passed = list(dict.fromkeys(self.recorded.header.setup.passed + setup.passed))
        cassette.exchanges += [
            structs.replace(each.exchange, seq=seq)
            for seq, each in enumerate(kept, len(cassette.exchanges))
        ]
        save(cassette, path)
        return f"Updated {path}: {summary.live:,} added, {dropped:,} dropped."

    def _headline(self, summary: Summary) -> str:
        counts = [count(summary.hits, "hit"), count(summary.misses, "miss", "misses")]
        counts += [f"{mocked:,} mocked"] if (mocked := self._stage.mocked_calls) else []
        counts += [f"{summary.live:,} live"] if not self._plan.is_offline else []
        if changed := self._deck.mixer.changed_results:
            counts.append(count(changed, "changed result"))
        counts += [count(summary.drifts, "drift")] if summary.drifts else []
        counts += [f"{summary.unplayed:,} unplayed"] if summary.unplayed else []
        what = f"replayed {self._path}" if self._path else "ran with no cassette"
        return f"{what}: {', '.join(counts)}"

    def _remarks(self, summary: Summary, unplayed: list["Recording"]) -> list[str]:
        lines = []
        causes = summary.misses + self._deck.mixer.changed_results
        if causes > 1:
            lines.append("The first is explained above; the others may only follow from it.")
        if summary.exit_code == Exit.INCONCLUSIVE and (why := self._why_inconclusive):
            lines.append(why)
        if unplayed and not causes:
            lines.append("Recorded but never asked for:")
            lines += [
                f"  exchange {each.seq}: {each.title}" for each in unplayed[:_MOST_UNPLAYED_LISTED]
            ]
            if (more := len(unplayed) - _MOST_UNPLAYED_LISTED) > 0:
                lines.append(f"  and {more:,} more")
            if not self._settings.allow_unplayed:
                lines.append("If that is meant, record again or use --allow-unplayed.")
        if not summary.exchanges:
            lines.append("No request reached Playhead: the agent ended early, or went around it.")
        lines += self.playback.reporter.drifts()
        if summary.noise:
            lines.append(f"Known noise in tools' results: {', '.join(summary.noise)}")
        if rebound := self._deck.rebound:
            lines.append(f"Rebound in replies: {listing(rebound)}")
        return lines + summary.note_asides(self.session.router, self.session.secrets)
