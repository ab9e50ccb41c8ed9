"""Coding agents under `--tools`: their commands are recorded, and a replay runs none of them."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from interop.case import Case
from interop.cases import bug_fix, coding_agents
from interop.cases.bug_fix import IN_THE_SHELL, PROMPT, READS, SEES, SHOP, TEST, bash
from interop.cases.clone_trial import Call, CloneTrial, following
from interop.cases.coding_agents_trial import Trial
from interop.model_apis import Asked, Script
from interop.stage import Desk, Stage
from playhead_core import profiles
from playhead_core.words import count
from playhead_replayer.scripted import Turn

BUILD_SECONDS = 30
LEAST_SPEED_UP = 10

_NOT_COMPARED = {".git", ".playhead", "cassettes", "__pycache__", ".pytest_cache"}
_TOOLCHAIN = ("python", "python3", "pytest", "make", "cc", "sed", "tar", "gzip")


def with_build(seconds: int) -> list[str]:
    """The bug fix's commands, with a build before the second run of the tests."""
    build = (
        f"sleep {seconds} && mkdir -p dist/logs && tar czf dist/shop.tgz shop/*.py && "
        "ln -s shop.tgz dist/latest && echo 'python -m shop' > dist/run && chmod +x dist/run"
    )
    at = IN_THE_SHELL.index(bug_fix.EDIT) + 1
    return [*IN_THE_SHELL[:at], f"{build} && {TEST}", *IN_THE_SHELL[at + 1 :]]


@dataclass(frozen=True)
class RecordedTrial:
    trial: CloneTrial
    # How many commands the recording must hold.
    commands: int
    is_timed: bool = False
    # What `--live tools` must report of the planted regression. With none, it is not tried.
    live_says: str | None = "test_large_orders_ship_free"

    def __call__(self, stage: Stage) -> str:
        trial = self.trial
        trial.set_up(stage)
        trial.record(stage, "--tools")
        recording = stage.recording.cassette().footer.duration_ms / 1000
        self._check_rows(stage)
        trial.push_cassette(stage)
        with trial.fresh_clone(stage, "replay") as desk:
            used = _without_toolchain(desk)
            started = time.perf_counter()
            desk.replay(trial.command)
            replay = time.perf_counter() - started
            desk.check_played()
            assert not used.exists(), f"the replay ran {used.read_text()}"
            assert (made := _files(desk)) == _files(stage.recording), made
            desk.run("diff", "run", "@last", "--fail-on", "all")
        if self.live_says:
            self._check_live(stage)
        seen = f"{count(self.commands, 'command')} replayed to the same files"
        if not self.is_timed:
            return seen
        assert recording - replay > BUILD_SECONDS / 2, "the replay waited for the build"
        # A busy machine can miss the target, which is no fault of the case.
        missed = "" if recording >= LEAST_SPEED_UP * replay else f", **under {LEAST_SPEED_UP}×**"
        times = f"{replay:.1f} s against {recording:.1f} s"
        return f"{seen}, in {times} ({recording / replay:.1f}×{missed})"

    def _check_rows(self, stage: Stage) -> None:
        tool = profiles.profile(stage.recording.cassette().header.setup.agent).shell.tool
        query = f"select mcp_seq, duration_ms from tool_calls where tool = '{tool}'"
        rows = stage.recording.sql(query, stage.cassette)
        assert len(rows) == self.commands, f"{self.commands} rows expected, not {rows}"
        assert all(seq and duration for seq, duration in rows), f"one is not recorded: {rows}"

    def _check_live(self, stage: Stage) -> None:
        with self.trial.fresh_clone(stage, "regression") as desk:
            self.trial.regression.plant(desk)
            said = desk.replay(self.trial.command, "--live", "tools", code=1).stderr
            assert "has changed" in said, said
            assert self.live_says in said, said


def _without_toolchain(desk: Desk) -> Path:
    """Put programs that only fail in the place of the toolchain. Return where they log a use."""
    folder = desk.folder.parent / "no-toolchain"
    folder.mkdir()
    for name in _TOOLCHAIN:
        script = f'#!/bin/sh\n[ -z "$2" ] || echo {name} "$@" >> {folder}/used\nexit 127\n'
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    desk.environ["PATH"] = f"{folder}{os.pathsep}{desk.environ['PATH']}"
    (desk.home / ".profile").write_text(f"PATH={desk.environ['PATH']}\n")
    return folder / "used"


def _files(desk: Desk) -> dict[str, object]:
    return {
        str(name): (
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
            path.lstat().st_mode,
        )
        for path in desk.folder.rglob("*")
        if _NOT_COMPARED.isdisjoint((name := path.relative_to(desk.folder)).parts)
    }


def _case(name: str, profile: str, task: str, needs: list[str], trial: RecordedTrial) -> Case:
    agent = profiles.profile(profile)
    client = f"{agent.title} with `--tools`, {task}"
    return Case(name, client, agent.package, ["pytest", *needs], "proxy, shell", trial)


def _clone_trial(
    command: Sequence[str], key: str, script: Script, sees: Sequence[str] = SEES, **options
) -> CloneTrial:
    regression = bug_fix.dearer_postage()
    return CloneTrial(SHOP, command, key, script, sees, regression, days_later=0, **options)


def _claude(name: str, task: str, calls: Sequence[Call], sees: Sequence[str], **options) -> Case:
    reads = READS | {"output": r"Output is being written to: (\S+)\.", "task": r"with ID: (\w+)"}
    trial = _clone_trial(bug_fix.claude(PROMPT), "ANTHROPIC_API_KEY", following(calls, reads), sees)
    commands = sum(tool == "Bash" for tool, _ in calls)
    return _case(name, "claude", task, ["claude-code"], RecordedTrial(trial, commands, **options))


def _other(name: str, pins: str, agent: Trial, **arguments: object) -> Case:
    shell = profiles.profile(agent.profile).shell
    steps = [*with_build(1), "sleep 2 > /dev/null 2>&1 &"]
    calls = [(shell.tool, {shell.argument: each, **arguments}) for each in steps]
    in_turn = following(calls, READS)

    def script(asked: Asked) -> Turn:
        return in_turn(asked) if asked.tools else Turn(agent.side_answer)

    variables = dict(agent.variables)
    trial = _clone_trial(agent.command(PROMPT), agent.keys[0], script, variables=variables)
    return _case(name, agent.profile, "a bug fix", [pins], RecordedTrial(trial, len(calls)))


def _mini(name: str, task: str, model: str, key: str, *, in_text: bool) -> Case:
    seconds = 1 if in_text else BUILD_SECONDS
    mode = bug_fix.TEXT_MODE if in_text else bug_fix.TOOL_MODE
    steps = with_build(seconds)
    if in_text:
        steps.append("echo started; sleep 60")
    timeout = f"--config=environment.timeout={8 if in_text else 120}"
    command = profiles.profile("mini").task.command_for(PROMPT, model, [*mode, timeout])
    script = bug_fix.mini(steps, in_text=in_text)
    trial = _clone_trial(command, key, script, [*SEES, *["timed out"] * in_text])
    recorded = RecordedTrial(trial, len(steps) + 1, is_timed=not in_text)
    return _case(name, "mini", task, ["mini-swe-agent"], recorded)


_LOOK, _SEARCH, _, _, _, _BUILD, _COMMIT, _SHOW = map(bash, with_build(BUILD_SECONDS))
_FIX = [_LOOK, _SEARCH, bug_fix.READ_CART, bash(TEST), bug_fix.EDIT_CART, _BUILD, _COMMIT, _SHOW]
_IN_THE_BACKGROUND = [
    bash("echo serving; sleep 600", run_in_background=True),
    bash("cd web && sleep 1 && pwd > here.txt"),
    ("Read", {"file_path": "$output"}),
    bash("ls; cd ..; (sleep 0.5; echo late > late.txt) &"),
    bug_fix.READ_CART,
    bug_fix.EDIT_CART,
    bash("sleep 1; rm web/here.txt; echo more >> late.txt; echo '# Fixed' >> shop/cart.py"),
    ("Bash", {"command": "echo slow; sleep 4; echo made > slow.txt", "timeout": 2000}),
    bash("sleep 5; seq 20000; exit 3"),
    bash("seq 20000"),
    ("TaskStop", {"task_id": "$task"}),
    bash("cat slow.txt late.txt"),
]

CASES = [
    _claude("claude-recorded", "a bug fix with a long build", _FIX, SEES, is_timed=True),
    _claude(
        "claude-recorded-background",
        "background commands and a timeout",
        _IN_THE_BACKGROUND,
        ["serving", "money.mjs", "moved to the background", "made\nlate\nmore"],
        live_says=None,
    ),
    _mini(
        "mini-recorded",
        "a bug fix with a long build",
        "anthropic/claude-sonnet-4-5",
        "ANTHROPIC_API_KEY",
        in_text=False,
    ),
    _mini("mini-text-recorded", "in text mode", "openai/gpt-4.1", "OPENAI_API_KEY", in_text=True),
    _other("codex-recorded", "codex", coding_agents.CODEX, yield_time_ms=30_000),
    _other("gemini-recorded", "gemini-cli", coding_agents.GEMINI, description="A step"),
    _other("opencode-recorded", "opencode", coding_agents.OPENCODE, description="A step"),
    _other("kilo-recorded", "kilo", coding_agents.KILO, description="A step"),
    _other("pi-recorded", "pi", coding_agents.PI),
]
