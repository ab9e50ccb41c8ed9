"""The trial that every coding agent is put to: one task, recorded here and replayed elsewhere."""

import ctypes
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from subprocess import CompletedProcess
from typing import NamedTuple

from interop.installs import CACHE
from interop.model_apis import FAKE_KEY, Asked
from interop.stage import PROGRAMS, Desk, Stage, check_same
from playhead_core import profiles
from playhead_core.jsonvalue import JsonObject
from playhead_core.words import count
from playhead_replayer.scripted import Turn
from tests.support.project import stored_bytes

PROMPT = "Say whether the teapot can ship"
ERRAND = "Count the crates in the yard"
ANSWER = "The teapot can ship."
SERVER = ["python", "stock_server.py"]
SKILL = "---\nname: packing\ndescription: How to pack china.\n---\nWrap it in straw.\n"

# The system call then reports a 2.6 kernel, as another machine would report another.
UNAME26 = 0x0020000


class Step(NamedTuple):
    """What the model asks for, and the row of `tool_calls` that it must become."""

    name: str
    # `{project}` stands for the working folder.
    arguments: JsonObject | str
    kind: str = "function"


@dataclass(frozen=True)
class Trial:
    profile: str
    steps: Sequence[Step]
    instructions_file: str
    model: str | None = None
    flags: Sequence[str] = ()
    # Playhead's own, for the recording alone.
    record_flags: Sequence[str] = ()
    # The recording has these. The replay has no login at all.
    keys: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    # In the project, or in the recording's home if they begin with `~/`.
    files: Mapping[str, str] = field(default_factory=dict)
    # To a call that offers no tools, such as the one for a title.
    side_answer: str = "Shipping a teapot"
    # The call that a sub-agent ends with, where it may not just answer.
    report: tuple[str, JsonObject] | None = None
    # For an agent that would download it. Codex's package has one.
    borrows_ripgrep: bool = False
    # The rows of `tool_calls`, where they are not one for each step.
    rows: Sequence[tuple[str, str]] | None = None

    def record(self, stage: Stage) -> CompletedProcess:
        self._furnish(stage.recording, "Ada", "Pacific/Kiritimati", "/bin/bash")
        with stage.upstream(lambda asked: self._answer(asked, stage.recording)):
            keys = dict.fromkeys(self.keys, FAKE_KEY)
            recorded = stage.recording.record(self.command(PROMPT), *self.record_flags, env=keys)
        assert ANSWER in recorded.stdout, recorded.stdout + recorded.stderr
        assert FAKE_KEY.encode() not in stored_bytes(stage.cassette), "the key is in the cassette"
        return recorded

    def __call__(self, stage: Stage) -> str:
        recorded = self.record(stage)
        seen = self._check_rows(stage)

        # First where it was recorded, in a home that the agent has now used.
        stage.recording.replay(self.command(PROMPT))

        # These two zones are 26 hours apart, so it is never the same day in both.
        self._furnish(stage.replaying, "Robot", "Etc/GMT+12", "/bin/sh")
        (stage.replaying / SERVER[1]).write_text("raise SystemExit('a replay started the server')")
        ctypes.CDLL(None).personality(UNAME26)
        replayed = stage.replay(self.command(PROMPT))
        check_same(*(each.stdout.strip().splitlines()[-1] for each in (recorded, replayed)))
        stage.replaying.run("diff", "run", "@last", "--fail-on", "all")
        return f"{seen}; {count(self._check_misses(stage), 'changed word')} missed"

    def command(self, prompt: str) -> list[str]:
        words = profiles.profile(self.profile).task.command_for(prompt, self.model)
        at = words.index("--") if "--" in words else 1
        return [*words[:at], *self.flags, *words[at:]]

    def _furnish(self, desk: Desk, user: str, zone: str, shell: str) -> None:
        desk.environ |= {"TZ": zone, "SHELL": shell, **self.variables}
        if self.borrows_ripgrep:
            desk.environ["PATH"] += f"{os.pathsep}{next((CACHE / 'codex').rglob('rg')).parent}"
        shutil.copy(PROGRAMS / SERVER[1], desk.folder)
        files = {
            self.instructions_file: "Always answer briefly.\n",
            "notes.txt": "The teapot is fragile.\n",
            "forecast.txt": "The roads are dry.\n",
            **self.files,
        }
        for name, text in files.items():
            if not name.startswith("~/") or user == "Ada":
                path = desk.home / name[2:] if name.startswith("~/") else desk / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        for words in (
            ["init", "--initial-branch", user.lower()],
            ["config", "user.name", user],
            ["config", "user.email", "someone@example.com"],
            ["add", "."],
            ["commit", "--message", f"Open the shop as {user}"],
        ):
            desk.run(*words, program="git")

    def _answer(self, asked: Asked, desk: Desk) -> Turn:
        said, done = json.dumps(asked.body), len(asked.results)
        if not asked.tools and "additional_tools" not in said:
            return Turn(self.side_answer)
        if ERRAND in said and not done:
            return Turn(calls=[self.report]) if self.report else Turn("Twelve crates.")
        if done >= len(self.steps):
            return Turn(ANSWER)
        name, arguments, _ = self.steps[done]
        filled = json.dumps(arguments).replace("{project}", str(desk.folder))
        return Turn(calls=[(name, json.loads(filled))])

    def _check_rows(self, stage: Stage) -> str:
        query = "select kind, tool, outcome, result, server from tool_calls order by position"
        rows = stage.recording.sql(query, stage.cassette)
        rows = [row for row in rows if not self.report or row[1] != self.report[0]]
        wanted = self.rows or [
            (kind, "stock_level" if kind == "mcp" else name) for name, _, kind in self.steps
        ]
        assert [row[:3] for row in rows] == [(*each, "ok") for each in wanted], rows
        assert all(row[4] == "warehouse" for row in rows if row[0] == "mcp"), rows
        names = {"mcp": "MCP", "function": "built-in tools", "subagent": "sub-agent"}
        return ", ".join(dict.fromkeys(names.get(kind, kind) for kind, _ in wanted))

    def _check_misses(self, stage: Stage) -> int:
        """One word of the prompt, of a file that the agent reads and of a command's output."""
        desk = stage.replaying
        changes = [
            (None, "ship", "sail"),
            ("notes.txt", "fragile", "sturdy"),
            ("forecast.txt", "dry", "icy"),
        ]
        for name, old, new in changes:
            if name:
                text = (desk / name).read_text()
                (desk / name).write_text(text.replace(old, new))
            prompt = PROMPT if name else PROMPT.replace(old, new)
            missed = desk.replay(self.command(prompt), code=1)
            assert desk.summary["misses"], f"{new!r} for {old!r} was no miss"
            assert new in missed.stderr, f"the miss is not about {new!r}:\n{missed.stderr}"
            if name:
                (desk / name).write_text(text)
        return len(changes)
