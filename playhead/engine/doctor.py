"""Replays offline, and suggests settings for what varies between runs by itself."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

from msgspec.structs import replace

from playhead.engine.hosting import run_agent
from playhead.engine.replay import ReplaySession
from playhead.engine.result import RunResult
from playhead.engine.session import OnDiagnostic
from playhead.project.settings import Settings
from playhead_core.diagnostics import Diagnostic
from playhead_core.equivalence import Equivalence
from playhead_core.errors import Exit
from playhead_core.words import count, printable
from playhead_replayer.matching.matcher import Hit, Matcher
from playhead_replayer.misses.diagnosis import Diagnosis, SuggestedRule
from playhead_replayer.misses.excerpts import excerpts, place


class Suggestions(NamedTuple):
    exit_code: int
    conclusion: Diagnostic
    # The settings for playhead.toml, with an example of what each one covers.
    toml: str = ""


class Doctor:
    """Finds what varies. Call `replay`, and then `suggest` with its result."""

    def __init__(
        self, path: Path, command: list[str], settings: Settings, on_diagnostic: OnDiagnostic
    ) -> None:
        self._command = command
        self._settings = settings = dataclasses.replace(settings, allow_drift=False)
        self._session = ReplaySession(
            path, command, settings, matching=Diagnosis, on_diagnostic=on_diagnostic
        )
        self._session.source.playback.reporter.suggests_doctor = False

    def replay(self) -> RunResult:
        """Run the agent, playing on past the differences that look like noise."""
        return run_agent(self._session)

    def suggest(self, result: RunResult) -> Suggestions:
        session, summary = self._session, result.summary
        changes = self._report_changes(summary.cassette)
        if not (findings := _diagnosis(session).findings):
            if summary.exit_code or changes:
                said = (
                    "no setting would help: what differs looks like a change, and not like noise."
                )
            else:
                said = "nothing varies that the defaults and your settings do not cover."
            code = Exit.DIFFERS if changes else summary.exit_code
            return Suggestions(code, Diagnostic("note", [said]))
        toml = session.secrets.scrub_text("\n".join(_as_toml(findings, session)))
        rules = count(len(findings), "rule")
        if summary.misses or changes or not _covers_all(findings, session):
            said = f"the {rules} above would cover some of what differs, but not all of it."
        else:
            said = (
                f"with the {rules} above, every request matches. Each hides what it covers from "
                "the test, so put only those that are noise into playhead.toml."
            )
        return Suggestions(Exit.DIFFERS, Diagnostic("note", [said]), toml)

    def _report_changes(self, first_replay: str | None) -> int:
        """Replay the first replay, and report and count the tools' results that did not vary."""
        session, diagnosis = self._session, _diagnosis(self._session)
        if not (diagnosis.covered and first_replay):
            return 0
        why = "a tool's result differs, so the agent runs once more to show whether it varies."
        session.note("note", why)
        with TemporaryDirectory() as folder:
            first = Path(first_replay)
            out = Path(folder, first.name)
            again = ReplaySession(first, self._command, self._settings, out=out, matching=Diagnosis)
            run_agent(again)
        changes = diagnosis.keep_only_what_varied(_diagnosis(again))
        for drift in changes:
            lead = "two replays agree with each other, so this is a change and not noise,"
            session.note("drift", *session.source.playback.reporter.show_drift(lead, drift))
        return len(changes)


def _diagnosis(session: ReplaySession) -> Diagnosis:
    return cast(Diagnosis, session.source.matcher)


def _covers_all(findings: list[SuggestedRule], session: ReplaySession) -> bool:
    """Tell whether the same requests would all match under the suggested settings."""

    def values(setting: str) -> list[str]:
        return [finding.value for finding in findings if finding.setting == setting]

    header = session.header
    setup = replace(
        header.setup,
        ignore=header.setup.ignore + values("ignore"),
        volatile=header.setup.volatile + values("volatile"),
        volatile_results=header.setup.volatile_results + values("volatile-result"),
    )
    equivalence = Equivalence(session.recorded, replace(header, setup=setup), session.secrets)
    matcher = Matcher(
        session.recorded, equivalence, in_turn=setup.in_turn or bool(values("in-turn"))
    )
    hits = 0
    for asked in _diagnosis(session).asked:
        if isinstance(found := matcher.find(matcher.canonical(*asked)), Hit):
            matcher.play(found)
            hits += 1
    return hits >= session.source.playback.hits


def _as_toml(findings: list[SuggestedRule], session: ReplaySession) -> Iterator[str]:
    for setting in dict.fromkeys(finding.setting for finding in findings):
        if setting == "in-turn":
            yield "# Several recordings fit one request, and only their order tells them apart."
            yield "in-turn = true"
            continue
        yield f"{setting} = ["
        for finding in findings:
            if finding.setting == setting and finding.example:
                old, new = excerpts(finding.example, session.secrets)
                yield f"  # Exchange {finding.seq}, at {printable(place(finding.example))}"
                yield f"  #   recorded: {printable(old)}"
                yield f"  #   this run: {printable(new)}"
                yield f"  {_quoted(finding.value)},"
        yield "]"


def _quoted(value: str) -> str:
    """Write a TOML string, a literal one if possible, since patterns are full of backslashes."""
    is_plain = value.isprintable() and "'" not in value
    return f"'{value}'" if is_plain else json.dumps(value, ensure_ascii=False)
