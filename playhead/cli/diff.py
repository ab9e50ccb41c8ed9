"""`playhead diff`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playhead import paths
from playhead.cli.data import FormatOption, emit, load_one, load_run, screen
from playhead_analysis.output.rows import Format
from playhead_core.errors import Exit, PlayheadError

if TYPE_CHECKING:
    from playhead_analysis.run import Run


def diff(
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", help="A cassette or a folder.")],
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help="Another of the same.")],
    format: FormatOption = Format.TABLE,
) -> None:
    """Show how one run differs from another.

    Two folders are compared cassette by cassette, paired by name. Every change is shown. The exit
    code is 1 if tools, arguments, schemas or errors changed; a replay's miss is an error.
    """
    from playhead_analysis.diff.report import report
    from playhead_analysis.diff.runs import diff_runs

    diffs = diff_runs(_pairs(baseline, candidate))
    emit(report(diffs, format, screen()))
    if any(each.fails for each in diffs):
        raise typer.Exit(Exit.DIFFERS)


def _pairs(baseline: str, candidate: str) -> Iterator[tuple["Run | None", "Run | None"]]:
    if not (paths.is_folder(baseline) or paths.is_folder(candidate)):
        yield load_one(baseline), load_one(candidate)
        return
    old, new = _by_name(baseline), _by_name(candidate)
    for name in sorted(old | new):
        yield (
            load_run(name, old[name]) if name in old else None,
            load_run(name, new[name]) if name in new else None,
        )


def _by_name(folder: str) -> dict[str, Path]:
    if not paths.is_folder(folder):
        raise PlayheadError(f"{folder} is not a folder: give two cassettes or two folders")
    named: dict[str, Path] = {}
    for name, path in paths.find_all([folder]):
        if named.setdefault(name, path) != path:
            raise PlayheadError(f"{named[name]} and {path} have one name, so cannot be paired")
    return named
