"""Defines `playhead results` and `playhead baseline`, which read a suite's saved results."""

from decimal import Decimal, DecimalException
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playhead.cli.data import FormatOption, JunitOption, emit, screen, write_junit
from playhead.project.loading import load_outcomes
from playhead_analysis.render.rows import Format
from playhead_core.errors import Exit, PlayheadError

if TYPE_CHECKING:
    from playhead_analysis.results.baseline.comparison import LeftOut


def parse_pass_rate(given: str) -> float:
    text = given.strip()
    try:
        rate = Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= rate <= 1:
            return float(rate)
    except DecimalException:
        pass
    raise typer.BadParameter(f"{given!r} is not a rate from 0 to 1, such as 0.95 or 95%")


MinPassRate = Annotated[
    float | None,
    typer.Option(
        "--min-pass-rate",
        metavar="RATE",
        parser=parse_pass_rate,
        help="Tolerate failures while this share of trials passes: 0.95 or 95%.",
    ),
]


ResultsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="PATH",
        help="Folders that `playhead test` wrote. The default is the newest, @results.",
        show_default=False,
    ),
]
BASELINE = Path("baseline.yaml")
baseline = typer.Typer(
    help="Keep a list of known failures, so that only new ones fail CI.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
FileOption = Annotated[
    Path | None,
    typer.Option(
        "--file", metavar="FILE", dir_okay=False, help=f"The baseline. The default is {BASELINE}."
    ),
]
PartialOption = Annotated[
    bool,
    typer.Option(
        "--partial",
        help="The run was filtered or is one shard: do not count missing cases as removed.",
    ),
]


def results(
    given: ResultsArgument = None,
    junit: JunitOption = None,
    min_pass_rate: MinPassRate = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Report or merge the saved results of `playhead test`.

    Several folders, as from shards, are merged. Exits 0 for a pass, 1 for a failure, 2 for an
    infrastructure error and 3 if inconclusive.
    """
    from playhead_analysis import results as reports

    found = reports.Results(load_outcomes(given), min_pass_rate)
    emit(reports.render(found, format, screen()))
    write_junit(junit, reports.junit(found))
    raise typer.Exit(found.exit_code)


@baseline.command()
def create(
    given: ResultsArgument = None,
    file: FileOption = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="SCENARIO", help="Accept the changes to this scenario. Repeatable."),
    ] = None,
    accept_all: Annotated[bool, typer.Option("--accept-all", help="Accept every change.")] = False,
    partial: PartialOption = False,
) -> None:
    """Write the verdicts of a run as the baseline.

    Where there is one already, this only shows what would change, and exits 1 if anything would,
    until you accept it.
    """
    from playhead_analysis.results.baseline import comparison, report
    from playhead_analysis.results.baseline.file import read
    from playhead_core.files import replacing

    if accept and accept_all:
        raise PlayheadError("give either --accept or --accept-all")
    file = file or _usual_file()
    is_new = not file.exists()
    entries = [] if is_new else read(file)
    changes = comparison.compare(load_outcomes(given), entries, _left_out(partial))
    text, taken = comparison.accept(changes, accept or None)
    if not taken:
        emit(f"Nothing to change in {file}\n")
        return
    listed = [each for each in taken if not is_new or each.category != comparison.Category.ADDED]
    shown = report.listing(listed, screen()) + ("\n" if listed else "")
    if not (is_new or accept or accept_all):
        emit(f"{shown}{file} is unchanged. To change it, add --accept SCENARIO or --accept-all\n")
        raise typer.Exit(Exit.DIFFERS)
    # Through a link, to the file that it names.
    with replacing(file.resolve()) as written:
        written.write(text.encode())
    emit(f"{shown}Wrote {file}, accepting {report.totals(taken)}\n")


@baseline.command()
def check(
    given: ResultsArgument = None,
    file: FileOption = None,
    partial: PartialOption = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Compare a run with the baseline.

    Exits 1 for a new or changed failure, a removed scenario or a stale cassette, 2 for an
    infrastructure error, 3 for what is newly inconclusive, and otherwise 0.
    """
    from playhead_analysis.results.baseline import gate, render

    found = gate(load_outcomes(given), file or _usual_file(), _left_out(partial))
    emit(render(found, format, screen()))
    raise typer.Exit(found.exit_code)


def _usual_file() -> Path:
    """Find the baseline file in the working folder, or else at the project's root."""
    from playhead.scenarios.project import root_around
    from playhead_core.config import yaml_file

    root = root_around(Path()) or Path()
    return yaml_file(Path(), BASELINE.stem) or yaml_file(root, BASELINE.stem) or root / BASELINE


def _left_out(partial: bool) -> "LeftOut":
    return lambda _: partial
