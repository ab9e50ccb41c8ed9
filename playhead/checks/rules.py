"""Joins every kind of check into one type, and loads the rules file of `playhead check`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from playhead.agent_config.hooks.check import HookDecision
from playhead.checks import files, judge
from playhead_analysis.checks.check import Check
from playhead_analysis.checks.registry import OnCassette
from playhead_analysis.checks.risk import ToolFacts
from playhead_core import config
from playhead_core.errors import PlayheadError

AnyKind = (
    OnCassette
    | files.FileExists
    | files.FileContains
    | files.DirHasNewFile
    | judge.Judged
    | HookDecision
)
Assertion = Annotated[AnyKind, Field(discriminator="kind")]


class Rules(config.ConfigModel):
    """What `playhead check` asserts about each run."""

    assertions: Annotated[list[Assertion], Field(min_length=1)]
    """Each is decided on each run."""
    tools: dict[str, ToolFacts] = Field(default_factory=dict)
    """What the traffic does not say about tools, by name or glob."""


def load_rules(path: Path) -> Rules:
    rules = config.load(path, Rules)
    return rules.model_copy(update={"assertions": completed(rules.assertions, path)})


def completed(
    checks: Sequence[Check], path: Path, model: str | None = None, score: float | None = None
) -> list[Check]:
    """Return a file's checks with each judge's rubric read and its defaults filled in."""
    done = list(checks)
    for at, check in enumerate(checks):
        if isinstance(check, judge.Judged):
            try:
                done[at] = check.completed(path.parent, model, score)
            except PlayheadError as error:
                raise config.error_at(path, ["assertions", at], str(error)) from None
    return done
