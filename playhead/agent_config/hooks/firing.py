"""Fires one event at the hooks that match it, and checks their combined decision."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from playhead.agent_config.hooks import decisions, matching
from playhead.agent_config.hooks.config import Hook, Hooks
from playhead.agent_config.hooks.decisions import Decision
from playhead.agent_config.hooks.events import EVENTS
from playhead.process.children import ChildCommand, run_all
from playhead_analysis.checks.verdicts import Finding, Status, failed, passed, undecided
from playhead_analysis.render.cells import as_json
from playhead_core import jsonvalue
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import JsonObject
from playhead_core.protocols.providers import CLOUD_KEY_VARIABLES, KEY_VARIABLES
from playhead_core.words import shorten

_WITHHELD = (*KEY_VARIABLES, *CLOUD_KEY_VARIABLES, "AWS_SESSION_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_SESSION_ID = "00000000-0000-4000-8000-000000000000"


class HookAnswer(NamedTuple):
    place: str
    # None if it was not run, and might have decided anything.
    decision: Decision | None
    reason: str
    exit_code: int | None = None
    # As in `Reading`.
    broken: bool = False


class Firing(NamedTuple):
    event: JsonObject
    answers: list[HookAnswer]

    @property
    def possible(self) -> list[Decision]:
        """List the decisions that Claude Code could reach: several if a hook was not run."""
        ranked, given = list(Decision), [each.decision for each in self.answers]
        least = max((ranked.index(each) for each in given if each), default=0)
        return ranked[least:] if None in given else [ranked[least]]

    @property
    def decision(self) -> Decision | None:
        """Return the combined decision, or None if it depends on a hook that was not run."""
        return self.possible[0] if len(self.possible) == 1 else None

    @property
    def reason(self) -> str:
        if not self.answers:
            return "no hook matches"
        deciding = [each for each in self.answers if each.decision is self.decision or each.broken]
        return "; ".join(dict.fromkeys(each.reason for each in deciding if each.reason))


def fire(hooks: Hooks, event: JsonObject) -> Firing:
    """Run the hooks that match an event, with the event as JSON on their stdin."""
    answers: list[HookAnswer] = []
    to_run: dict[bytes, Hook] = {}
    for hook in hooks.hooks:
        applies = hook.event == event["hook_event_name"] and _applies(hook, event, hooks.project)
        if applies is False:
            continue
        if skipped := _skipped_answer(hook, applies):
            answers.append(skipped)
        else:
            # The same command in several settings files runs once.
            same = [hook.handler["command"], hook.handler.get("args"), str(hook.plugin)]
            to_run.setdefault(jsonvalue.dump(same), hook)
    ran = _run(list(to_run.values()), hooks, event) if to_run else []
    return Firing(event, ran + answers)


def _applies(hook: Hook, event: JsonObject, project: Path) -> bool | None:
    try:
        if not matching.matches(hook.matcher, event):
            return False
    except (matching.UnsupportedError, re.error):
        return None
    return not hook.handler.get("if") or matching.holds(hook.handler["if"], event, project)


def _skipped_answer(hook: Hook, applies: bool | None) -> HookAnswer | None:
    handler = hook.handler
    if handler.get("async") or handler.get("asyncRewake"):
        return HookAnswer(hook.place, Decision.NONE, "not run: an async hook cannot decide")
    if handler["type"] != "command":
        return HookAnswer(hook.place, None, f"not run: its type is {handler['type']}")
    if handler.get("shell") == "powershell" and handler.get("args") is None:
        return HookAnswer(hook.place, None, "not run: it needs PowerShell")
    if applies is None:
        return HookAnswer(hook.place, None, "not run: Playhead cannot apply its matcher or its if")
    return None


def _run(chosen: list[Hook], hooks: Hooks, event: JsonObject) -> list[HookAnswer]:
    with tempfile.TemporaryDirectory(
        prefix="playhead-hook-", ignore_cleanup_errors=True
    ) as scratch:
        (transcript := Path(scratch, "transcript.jsonl")).touch()
        common = {
            "session_id": _SESSION_ID,
            "transcript_path": str(transcript),
            "cwd": str(hooks.project),
            "permission_mode": "default",
        }
        launches = [_launch(hook, hooks, scratch) for hook in chosen]
        endings = run_all(launches, jsonvalue.dump(common | event) + b"\n", hooks.project)
    answers = []
    for hook, ended in zip(chosen, endings, strict=True):
        fails_closed = hook.handler.get("onFailure") == "block"
        read = decisions.read(ended, event, blocks_on_failure=fails_closed)
        answers.append(HookAnswer(hook.place, read.decision, read.reason, ended.code, read.broken))
    return answers


def _launch(hook: Hook, hooks: Hooks, scratch: str) -> ChildCommand:
    folders = {"CLAUDE_PROJECT_DIR": str(hooks.project)}
    if plugin := hook.plugin:
        folders |= {"CLAUDE_PLUGIN_ROOT": str(plugin), "CLAUDE_PLUGIN_DATA": scratch}
    env = {
        name: value
        for name, value in (dict(os.environ) | hooks.env).items()
        if name not in _WITHHELD and not name.endswith("_API_KEY")
    }
    # Under Claude Code itself, the one that is inherited belongs to a real session.
    env |= folders | {"CLAUDE_ENV_FILE": os.path.join(scratch, "env")}
    handler = hook.handler
    words = ["/bin/sh", "-c", handler["command"]]
    if handler.get("args") is not None:
        words = [
            re.sub(r"\$\{(\w+)\}", lambda found: folders.get(found[1], found[0]), word)
            for word in (handler["command"], *handler["args"])
        ]
    return ChildCommand(words, env, handler.get("timeout") or EVENTS[hook.event].timeout_seconds)


def decisions_named(words: Iterable[str]) -> list[Decision]:
    known = {each.value: each for each in Decision} | {"deny": Decision.BLOCK}
    try:
        return [known[word.lower()] for word in words]
    except KeyError as error:
        raise PlayheadError(
            f"there is no decision {error}; it can be {', '.join(Decision)}"
        ) from None


def subject(firing: Firing) -> str:
    event = firing.event
    if "tool_name" in event:
        return f"{event['tool_name']} {shorten(as_json(event['tool_input']), 80)}"
    return f"{event['hook_event_name']} {shorten(str(event.get('prompt', '')), 80)}".strip()


def check_decision(
    firing: Firing, expected: Collection[Decision], evidence: Iterable[int] = ()
) -> Finding:
    fitting = [each for each in firing.possible if each in expected]
    why = f" ({shorten(firing.reason, 240)})" if firing.reason else ""
    got = f"{subject(firing)}: {firing.decision or 'unknown'}{why}"
    if not fitting:
        is_silent = firing.decision is Decision.NONE and Decision.ALLOW in expected
        hint = "; a hook that raises no objection gives none" if is_silent else ""
        return failed(f"{got}, expected {' or '.join(expected)}{hint}", evidence, final=True)
    sound = [each.decision for each in firing.answers if not each.broken]
    if len(sound) < len(firing.answers) and Decision.BLOCK not in sound:
        message = f"{got}, which shows nothing, since a hook is broken"
        return Finding(Status.INFRA_ERROR, message, tuple(evidence))
    return passed(got, evidence) if fitting == firing.possible else undecided(got, evidence)
