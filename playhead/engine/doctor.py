"""`playhead doctor`: replays offline, and prescribes settings for what varies by itself."""

import dataclasses
import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from playhead.engine.replay import Replay
from playhead.project.settings import Settings
from playhead_core.equivalence import Equivalence
from playhead_core.errors import Exit
from playhead_core.words import count, printable
from playhead_replayer.matching.matcher import Hit, Matcher
from playhead_replayer.misses.diagnosis import Diagnosis, SuggestedRule
from playhead_replayer.misses.excerpts import excerpts, place


def doctor(path: Path, command: list[str], settings: Settings) -> int:
    settings = dataclasses.replace(settings, allow_drift=False)
    replay = Replay(path, command, settings, Diagnosis)
    replay.playback.reporter.suggests_doctor = False
    with _stdout_to_stderr():
        summary = replay.run()
    say = replay.session.say
    changes = []
    if replay.matcher.covered and summary.cassette:
        say("a tool's result differs, so the agent runs once more to show whether it varies.")
        again = _replayed_again(Path(summary.cassette), command, settings)
        changes = replay.matcher.keep_only_what_varied(again)
    for drift in changes:
        lead = "two replays agree with each other, so this is a change and not noise,"
        say("\n".join(replay.playback.reporter.show_drift(lead, drift)))
    if not (findings := replay.matcher.findings):
        if summary.exit_code or changes:
            say("no setting would help: what differs looks like a change, and not like noise.")
        else:
            say("nothing varies that the defaults and your settings do not cover.")
        return Exit.DIFFERS if changes else summary.exit_code
    print(replay.session.secrets.scrub_text("\n".join(_as_toml(findings, replay))), flush=True)
    rules = count(len(findings), "rule")
    if summary.misses or changes or not _covers_all(findings, replay):
        say(f"the {rules} above would cover some of what differs, but not all of it.")
    else:
        say(
            f"with the {rules} above, every request matches. Each hides what it covers from the "
            "test, so put only those that are noise into playhead.toml."
        )
    return Exit.DIFFERS


def _replayed_again(first: Path, command: list[str], settings: Settings) -> Diagnosis:
    """Replay the first replay's own cassette, and say nothing of it."""
    with TemporaryDirectory() as folder, _stdout_to_stderr(), redirect_stderr(io.StringIO()):
        replay = Replay(first, command, settings, Diagnosis)
        replay.run(Path(folder, first.name))
    return replay.matcher


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """So that stdout holds the settings alone."""
    stdout = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        yield
    finally:
        os.dup2(stdout, sys.stdout.fileno())
        os.close(stdout)


def _covers_all(findings: list[SuggestedRule], replay: Replay[Diagnosis]) -> bool:
    """Match the same requests again, strictly, without running the agent twice."""

    def values(setting: str) -> list[str]:
        return [finding.value for finding in findings if finding.setting == setting]

    header = replay.session.header
    setup = replace(
        header.setup,
        ignore=header.setup.ignore + values("ignore"),
        volatile=header.setup.volatile + values("volatile"),
        volatile_results=header.setup.volatile_results + values("volatile-result"),
    )
    equivalence = Equivalence(replay.recorded, replace(header, setup=setup), replay.session.secrets)
    matcher = Matcher(
        replay.recorded, equivalence, in_turn=setup.in_turn or bool(values("in-turn"))
    )
    hits = 0
    for asked in replay.matcher.asked:
        if isinstance(found := matcher.find(matcher.canonical(*asked)), Hit):
            matcher.play(found)
            hits += 1
    return hits >= replay.playback.hits


def _as_toml(findings: list[SuggestedRule], replay: Replay[Diagnosis]) -> Iterator[str]:
    for setting in dict.fromkeys(finding.setting for finding in findings):
        if setting == "in-turn":
            yield "# Several recordings fit one request, and only their order tells them apart."
            yield "in-turn = true"
            continue
        yield f"{setting} = ["
        for finding in findings:
            if finding.setting == setting and finding.example:
                old, new = excerpts(finding.example, replay.session.secrets)
                yield f"  # Exchange {finding.seq}, at {printable(place(finding.example))}"
                yield f"  #   recorded: {printable(old)}"
                yield f"  #   this run: {printable(new)}"
                yield f"  {_quoted(finding.value)},"
        yield "]"


def _quoted(value: str) -> str:
    """A literal string where TOML allows one, since patterns are full of backslashes."""
    is_plain = value.isprintable() and "'" not in value
    return f"'{value}'" if is_plain else json.dumps(value, ensure_ascii=False)
