"""Runs the checks of `playhead check` on a run, given as Python values or as a file."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

from playhead.checks import rules as rules_file
from playhead.checks.context import WorkspaceContext, WorkspaceFiles
from playhead.checks.judge import Judged
from playhead.checks.judge_scores import GoesLive, Judge, judge_path
from playhead.inprocess.errors import naming_files
from playhead.inprocess.modes import DefaultMode, RecordMode
from playhead.inprocess.patching import as_playheads_own
from playhead.project.settings import Settings
from playhead_analysis.checks.registry import verdicts
from playhead_analysis.checks.verdicts import Verdict
from playhead_analysis.run import AnalysedRun
from playhead_core import config
from playhead_core.errors import PlayheadError

type _Rules = str | os.PathLike[str] | Mapping[str, object] | Iterable[Mapping[str, object]]

_JUDGE_GOES_LIVE = {"none": GoesLive.NEVER, "all": GoesLive.ALWAYS}


@naming_files()
def decide(
    given: _Rules,
    run: AnalysedRun,
    workspace: str | os.PathLike[str] | WorkspaceFiles | None,
    mode: RecordMode,
    environ: Mapping[str, str],
    settings: Settings,
) -> list[Verdict]:
    """Give each rule's verdict. A judge is recorded or replayed by the cassette's mode."""
    rules = _read(given)
    live = _JUDGE_GOES_LIVE.get(mode, GoesLive.IF_MISSING)
    judge = Judge(judge_path(run.path), live, environ, f"use {DefaultMode.spelling.format('once')}")
    if isinstance(workspace, WorkspaceFiles):
        files: WorkspaceFiles | None = workspace
    else:
        files = WorkspaceFiles(Path(workspace)) if workspace else None
    may_ask = live is not GoesLive.NEVER and any(each.kind == "judge" for each in rules.assertions)
    # A judge's calls are not the agent's, and must not follow a block's variables to the listeners.
    outside = mock.patch.dict(os.environ, environ, clear=True) if may_ask else nullcontext()
    try:
        with as_playheads_own(), outside:
            return verdicts(
                rules.assertions, WorkspaceContext(run, rules.tools, files=files, judge=judge)
            )
    finally:
        judge.save(prune=False, settings=settings, patterns=run.cassette.header.setup.secrets)


def _read(given: _Rules) -> rules_file.Rules:
    if isinstance(given, str | os.PathLike):
        return rules_file.load_rules(Path(given))
    if not isinstance(given, Mapping):
        given = {"assertions": list(given)}
    elif "assertions" not in given:
        given = {"assertions": [given]}
    # By way of a file, so that values mean the same as there, and mistakes are told alike.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        json.dump(given, file, ensure_ascii=False, default=_as_json)
        file.flush()
        try:
            rules = config.load(Path(file.name), rules_file.Rules)
        except PlayheadError as error:
            raise PlayheadError(re.sub(r"\A.*?, line \d+: ", "", str(error))) from None
    # A judge's rubric_file is found from the working folder.
    done = [
        each.completed(Path()) if isinstance(each, Judged) else each for each in rules.assertions
    ]
    return rules.model_copy(update={"assertions": done})


def _as_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise PlayheadError(f"an assertion holds {value!r}, which is not a JSON value")
