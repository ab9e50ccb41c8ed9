"""`playhead replay`: a run answered from a cassette, and its verdict."""

import os
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

from playhead import paths
from playhead.console import say, say_cut_off
from playhead.run import kept_runs, session
from playhead.run.process import find_program
from playhead.run.summary import Summary, listing, say_closing
from playhead.settings import Settings
from playhead_core import providers
from playhead_core.cassette import Cassette, GrowingCassette, load
from playhead_core.equivalence import Equivalence, Kind
from playhead_core.errors import CassetteError, Exit
from playhead_core.hosts import Address, address
from playhead_core.run_info import Setup
from playhead_core.secrets import DUMMY_KEY
from playhead_core.words import count, shorten
from playhead_recorder.routing import Router
from playhead_replayer.matching import Matcher
from playhead_replayer.playback import Playback
from playhead_replayer.reports import Reporter


class Replay:
    def __init__(self, path: Path, command: list[str], settings: Settings) -> None:
        self.path = path
        self.settings = settings
        self.recorded = load(path)
        find_program(command)
        if self.recorded.closing is None:
            say_cut_off(path)
        self.secrets = session.secrets_for(settings)
        self.secrets.last_number = self.recorded.last_placeholder
        then = self.recorded.opening
        self.setup = session.setup_from(settings, os.environ, then.setup)
        self.router = Router(self.setup, replaying=True, passed_if_local=then.setup.passed)
        self.opening = session.open_now("replay", command, then.tags | settings.tag, self.setup)
        self.started = time.perf_counter()
        equivalence = Equivalence(self.recorded, self.opening, self.secrets, exact=settings.exact)
        matcher = Matcher(self.recorded, equivalence, in_turn=self.setup.in_turn)
        name = paths.as_typed(path)
        words = shlex.join([name, "--", *self.secrets.scrub_command(command)])
        invocation = words if len(words) < 120 else f"{shlex.quote(name)} -- COMMAND..."
        reporter = Reporter(matcher, self.secrets, invocation, then.setup.passed)
        self.playback = Playback(matcher, reporter, say, self.started, settings.pace)

    def run(self, out: Path | None) -> Summary:
        if out and out.resolve() == self.path.resolve():
            raise CassetteError(f"--out would overwrite {self.path}, which is being replayed")
        if loosened := list(_loosening(self.setup)):
            say(f"matching is loosened by {shlex.join(loosened)}")
        with kept_runs.place(self.path, out) as destination:
            growing = GrowingCassette(destination, self.opening, self.secrets)
            ended = session.run_agent(
                self.opening,
                growing,
                self.router,
                self.playback,
                started=self.started,
                eager_servers=False,
                keys=dummy_keys(self.recorded, keep_real=bool(self.setup.passed)),
            )
            summary = self._summary(ended, growing.next_seq)
            with session.noting_errors(summary):
                growing.seal(ended.closing, destination)
                summary.cassette = str(destination)
        self._say_closing(summary)
        return summary

    def _summary(self, ended: session.Ended, exchanges: int) -> Summary:
        playback = self.playback
        unplayed = len(playback.unplayed)
        differs = (
            playback.misses
            or ended.pipeline.refused
            or (unplayed and not self.settings.allow_unplayed)
        )
        return Summary(
            mode="replay",
            exit_code=Exit.DIFFERS if differs else ended.agent_exit_code,
            agent_exit_code=ended.agent_exit_code,
            exchanges=exchanges,
            hits=playback.hits,
            misses=len(playback.misses),
            unplayed=unplayed,
        )

    def _say_closing(self, summary: Summary) -> None:
        lines = []
        if summary.misses > 1:
            lines.append("The first miss is explained above; the others may only follow from it.")
        if summary.unplayed and not summary.misses:
            lines.append("Recorded but never asked for:")
            lines += [f"  exchange {each.seq}: {each.title}" for each in self.playback.unplayed[:5]]
            lines += [f"  and {summary.unplayed - 5:,} more"] if summary.unplayed > 5 else []
            if not self.settings.allow_unplayed:
                lines.append("If that is meant, record again or use --allow-unplayed.")
        if not summary.exchanges:
            lines.append("No request reached Playhead: the agent ended early, or went around it.")
        if rebound := self.playback.matcher.equivalence.rebinder.used.values():
            pairs = (
                pair.old
                if pair.kind is Kind.CREDENTIAL
                else f"{pair.old} → {shorten(pair.new, 80)}"
                for pair in rebound
            )
            lines.append(f"Rebound in replies: {listing(pairs)}")
        lines += summary.note_asides(self.router, self.secrets)
        counts = [count(summary.hits, "hit"), count(summary.misses, "miss", "misses")]
        counts += [f"{summary.unplayed:,} unplayed"] if summary.unplayed else []
        say_closing(f"replayed {self.path}: {', '.join(counts)}", lines, self.secrets)


def dummy_keys(recorded: Cassette, *, keep_real: bool) -> dict[str, str]:
    """SDKs refuse to start without a key, and a real one has no business in a replay."""
    had = recorded.opening.setup.keys
    replaced = [name for name in providers.KEY_VARIABLES if name in had]
    supplied = [name for name in providers.CLOUD_KEY_VARIABLES if name in had]
    # A key that came from a .env file is known only by where it was sent.
    for target in {address(exchange.request.url)[:4] for exchange in recorded.exchanges}:
        provider = providers.provider_at(Address(*target))
        if provider and not set(provider.keys) & set(had):
            supplied += provider.keys[:1]
    missing = [name for name in (*replaced, *supplied) if not os.environ.get(name)]
    return dict.fromkeys(missing if keep_real else [*replaced, *missing], DUMMY_KEY)


def _loosening(setup: Setup) -> Iterator[str]:
    rules = {
        "--ignore": setup.ignore,
        "--volatile": setup.volatile,
        "--volatile-result": setup.volatile_results,
        "--drop": setup.drop,
    }
    for flag, values in rules.items():
        for value in values:
            yield from (flag, value)
    if setup.in_turn:
        yield "--in-turn"
