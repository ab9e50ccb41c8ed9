"""`playhead diff`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playhead.cli.data import (
    FormatOption,
    comma_separated,
    emit,
    load_one,
    load_run,
    progress,
    screen,
)
from playhead.cli.options import Ignore, Volatile, VolatileResult
from playhead.project import paths
from playhead_analysis.render.rows import Format
from playhead_core.errors import CassetteError, PlayheadError

if TYPE_CHECKING:
    from playhead.project.settings import Settings
    from playhead_analysis.diff.gate import DiffGate
    from playhead_analysis.diff.rules import DiffRules
    from playhead_analysis.run import AnalysedRun

FailOn = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KIND,...",
        help="The changes that exit 1: tools, arguments, schemas, errors (these four by default), "
        "results, prompts, text, all or none.",
    ),
]
MaxIncrease = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TOTAL=AMOUNT",
        help="Also exit 1 if a total grows by more, as in cost=10% or latency=2s. The others are "
        "tokens, input-tokens, output-tokens, model-calls and tool-calls.",
    ),
]
Exact = Annotated[
    bool | None, typer.Option("--exact", help="Count other folders, times and ids as changes.")
]


def diff(
    baseline: Annotated[
        str, typer.Argument(metavar="BASELINE", help="The earlier cassette, or a folder of them.")
    ],
    candidate: Annotated[
        str, typer.Argument(metavar="CANDIDATE", help="The later cassette or folder.")
    ],
    fail_on: FailOn = None,
    max_increase: MaxIncrease = None,
    ignore: Ignore = None,
    volatile: Volatile = None,
    volatile_result: VolatileResult = None,
    exact: Exact = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show how one run differs from another.

    Every change is shown, the first divergence first. What replay would match is no change. Two
    folders are compared cassette by cassette, paired by name.
    """
    from playhead.project import settings
    from playhead_analysis.diff.gate import EXIT_CODES
    from playhead_analysis.diff.report import report
    from playhead_analysis.diff.runs import diff_runs

    flags = {"ignore": ignore, "volatile": volatile, "volatile_result": volatile_result}
    chosen = settings.load(flags | {"exact": exact, "max_increase": max_increase})
    # The flag replaces the setting, or nothing could make a diff more lenient.
    rules, gate = terms_of(replace(chosen, fail_on=fail_on or chosen.fail_on))
    diffs = [diff_runs(name, old, new, rules) for name, old, new in pairs_of(baseline, candidate)]
    emit(report(diffs, gate, format, screen()))
    raise typer.Exit(EXIT_CODES[gate.verdict(diffs)])


def terms_of(chosen: "Settings") -> tuple["DiffRules", "DiffGate"]:
    """What counts as a change, and which changes fail."""
    from playhead_analysis.diff.gate import DiffGate
    from playhead_analysis.diff.rules import DiffRules

    rules = DiffRules(
        chosen.ignore,
        chosen.volatile,
        chosen.volatile_result,
        chosen.match_header,
        chosen.exact,
        noise=chosen.noise,
    )
    return rules, DiffGate(comma_separated(chosen.fail_on), comma_separated(chosen.max_increase))


def pairs_of(
    baseline: str, candidate: str
) -> Iterator[tuple[str, "AnalysedRun | None", "AnalysedRun | None"]]:
    if not (paths.is_folder(baseline) or paths.is_folder(candidate)):
        run = load_one(baseline)
        yield run.name, run, load_one(candidate)
        return
    old, new = by_name(baseline), by_name(candidate)
    if not (old or new):
        raise PlayheadError(f"no cassettes in {baseline} or in {candidate}")
    for name in progress(sorted(old | new)):
        before, after = (
            load_run(name, side[name]) if name in side else None for side in (old, new)
        )
        yield name, before, after


def by_name(folder: str) -> dict[str, Path]:
    if not paths.is_folder(folder):
        raise PlayheadError(f"{folder} is not a folder: give two cassettes or two folders")
    try:
        found = paths.find_all([folder])
    except CassetteError:
        # An empty folder lacks every cassette of the other.
        return {}
    named: dict[str, Path] = {}
    for name, path in found:
        if named.setdefault(name, path) != path:
            raise PlayheadError(f"{named[name]} and {path} have one name, so cannot be paired")
    return named
