"""Records a run in one git clone, commits the cassette, and replays it in fresh clones."""

import ctypes
import json
import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import NamedTuple

from interop.cases.coding_agents_trial import UNAME26
from interop.installs import CACHE
from interop.model_apis import FAKE_KEY, Asked, Script
from interop.stage import CASSETTE, Desk, Stage
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.words import count
from playhead_replayer.scripted import Turn

DONE = "That is done."

_DAY_SECONDS = 86_400
# Unlike a disk's file systems, it lists a folder's newest file first.
_TMPFS = "/dev/shm"

type Call = tuple[str, JsonObject]


class Regression(NamedTuple):
    """A change to the project that must fail the replay, and what the miss must say."""

    file: str
    # Empty for a new file.
    old: str
    new: str
    says: Sequence[str]

    def plant(self, desk: Desk) -> None:
        path = desk / self.file
        text = path.read_text() if self.old else ""
        assert self.old in text, f"{self.old!r} is not in {self.file}"
        path.write_text(text.replace(self.old, self.new))


@dataclass(frozen=True)
class CloneTrial:
    project: Path
    command: Sequence[str]
    key: str
    script: Script
    # What the tools must have told the model, to show that the recording did its task.
    sees: Sequence[str]
    regression: Regression
    # For a run that prints the newest commits, to which one more would be a real change.
    amends: bool = False
    # How far libfaketime moves the replays' clock. With 0, only the time zone changes the day.
    days_later: int = 3
    # Given the recording's desk and the replay's.
    check: Callable[[Desk, Desk], None] | None = None
    variables: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, stage: Stage) -> str:
        self.set_up(stage)
        calls = self.record(stage)
        self.push_cassette(stage)
        with self.fresh_clone(stage, "replay") as desk:
            desk.replay(self.command)
            desk.check_played()
            desk.run("diff", "run", "@last", "--fail-on", "all")
            if self.check:
                self.check(stage.recording, desk)
        with self.fresh_clone(stage, "regression") as desk:
            self.regression.plant(desk)
            missed = desk.replay(self.command, code=1)
            assert desk.summary["misses"], f"the regression was no miss:\n{missed.stderr}"
            for words in self.regression.says:
                assert words in missed.stderr, f"the miss does not say {words!r}:\n{missed.stderr}"
        return f"{count(calls, 'model call')}; a regression is named"

    def set_up(self, stage: Stage) -> None:
        """Make the project, with a few days' history that is pushed to an origin."""
        desk = stage.recording
        _set_user(desk, "Ada", "Pacific/Kiritimati")
        desk.environ |= self.variables
        _git(desk, "init", "--bare", "--initial-branch=main", _origin(stage))
        _git(desk, "clone", _origin(stage), ".")
        caches = shutil.ignore_patterns("__pycache__", ".*_cache")
        shutil.copytree(self.project, desk.folder, ignore=caches, dirs_exist_ok=True)
        then = int(time.time()) - 4 * _DAY_SECONDS
        dates = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], f"{then} +0100")
        _git(desk, "commit", "--allow-empty", "--message=Start the project", env=dates)
        _git(desk, "add", ".")
        _git(desk, "commit", "--message=Open the shop", env=dates)
        _git(desk, "push", "--set-upstream", "origin", "main")
        for path in [desk.folder, *desk.folder.rglob("*")]:
            os.utime(path, (then, then))

    def record(self, stage: Stage, *flags: str) -> int:
        """Record, and return the number of model calls."""
        asked: list[Asked] = []

        def script(request: Asked) -> Turn:
            asked.append(request)
            return self.script(request)

        with stage.upstream(script):
            recorded = stage.recording.record(self.command, *flags, env={self.key: FAKE_KEY})
        assert DONE in recorded.stdout, recorded.stdout + recorded.stderr
        told = "\n".join(_strings([each.results or each.body.get("messages") for each in asked]))
        for words in self.sees:
            assert words in told, f"no tool said {words!r}:\n{_text_of(asked[-1].results)}"
        return len(asked)

    def push_cassette(self, stage: Stage) -> None:
        """Commit it on top of what the run started from, leaving the agent's own work behind."""
        desk = stage.recording
        _git(desk, "reset", "origin/main")
        _git(desk, "add", CASSETTE)
        how = ["--amend", "--no-edit"] if self.amends else ["--message=Record the agent"]
        _git(desk, "commit", *how)
        _git(desk, "push", "--force")

    @contextmanager
    def fresh_clone(self, stage: Stage, name: str) -> Iterator[Desk]:
        """Another user's clone, on tmpfs. It is then moved to the case's folder, as `name`."""
        ctypes.CDLL(None).personality(UNAME26)
        machine = Path(tempfile.mkdtemp(prefix="interop-", dir=_TMPFS))
        try:
            desk = Desk(machine / "checkout", stage.path)
            _set_user(desk, "Robot", "Etc/GMT+12")
            desk.environ |= self.variables
            _git(desk, "clone", _origin(stage), ".")
            if self.days_later:
                desk.environ |= _clock_ahead(self.days_later)
            yield desk
        finally:
            # What a run leaves in its temp folder may be a socket, which cannot be copied.
            shutil.copytree(machine, stage.folder / name, True, shutil.ignore_patterns("tmp"))
            shutil.rmtree(machine)


def following(calls: Sequence[Call], reads: Mapping[str, str]) -> Script:
    """A model that makes these calls one by one. See `filled_in` for `reads`."""

    def script(asked: Asked) -> Turn:
        if (done := len(asked.results)) >= len(calls):
            return Turn(DONE)
        tool, arguments = calls[done]
        return Turn(calls=[(tool, json.loads(filled_in(json.dumps(arguments), asked, reads)))])

    return script


def filled_in(text: str, asked: Asked, reads: Mapping[str, str]) -> str:
    """Replace each `$name` by what the pattern `reads[name]` finds in the request.

    So the model knows a hash, an id or a path only from what it was sent, as a real one does.
    """
    sent = _text_of(asked.body)
    found = {name: hit[1] for name, pattern in reads.items() if (hit := re.search(pattern, sent))}
    return Template(text).safe_substitute(found)


def _text_of(value: Json) -> str:
    return "\n".join(_strings(value))


def _strings(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _origin(stage: Stage) -> Path:
    return stage.folder / "origin.git"


def _git(desk: Desk, *words: str | Path, **options) -> None:
    desk.run(*words, program="git", **options)


def _set_user(desk: Desk, name: str, zone: str) -> None:
    desk.environ |= {"TZ": zone, "SHELL": "/bin/bash"}
    # Codex runs commands in a login shell, which resets PATH.
    (desk.home / ".profile").write_text(f"PATH={shlex.quote(desk.environ['PATH'])}\n")
    _git(desk, "config", "--global", "user.name", name)
    _git(desk, "config", "--global", "user.email", f"{name.lower()}@example.com")


def _clock_ahead(days: int) -> dict[str, str]:
    """The variables by which libfaketime moves the clock of every dynamically linked program."""
    library = str(next((CACHE / "libfaketime").rglob("libfaketime.so.1")))
    return {"LD_PRELOAD": library, "FAKETIME": f"+{days}d", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
