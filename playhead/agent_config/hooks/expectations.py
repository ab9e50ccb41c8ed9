"""Holds what hooks decided to what they should have."""

from collections.abc import Collection, Iterable

from playhead.agent_config.hooks.decisions import Decision
from playhead.agent_config.hooks.firing import Firing
from playhead_analysis.checks.verdicts import Finding, Status, failed, passed, undecided
from playhead_analysis.render.cells import as_json
from playhead_core.errors import PlayheadError
from playhead_core.words import shorten


def decisions_named(words: Iterable[str]) -> list[Decision]:
    """`deny` is Claude Code's word for `block`."""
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


def judged(firing: Firing, expected: Collection[Decision], evidence: Iterable[int] = ()) -> Finding:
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
