"""`playhead results`, and what the other commands on a suite's results share."""

from decimal import Decimal, DecimalException
from typing import TYPE_CHECKING, Annotated

import typer

from playhead.cli.data import (
    FormatOption,
    JunitOption,
    emit,
    load_run,
    progress,
    screen,
    write_junit,
)
from playhead.console import say
from playhead.project import paths
from playhead_analysis.render.rows import Format
from playhead_core.errors import PlayheadError
from playhead_core.words import count

if TYPE_CHECKING:
    from playhead_analysis.results import TrialOutcome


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


def load_outcomes(given: list[str] | None) -> list["TrialOutcome"]:
    """One cassette at a time, so that memory does not follow the size of the suite."""
    from playhead_analysis.results import TrialOutcome, merged

    if not given:
        given = [paths.spelt_out(paths.LAST_RESULTS)]
        # A run with `--out` leaves an older one as the newest here.
        say(f"reading {given[0]}")
    outcomes, any_trial = [], False
    for name, path in progress(paths.find_all(given)):
        run = load_run(name, path)
        any_trial |= bool(run.cassette.footer and run.cassette.footer.trial)
        outcomes.append(TrialOutcome.of(run))
    if not any_trial:
        raise PlayheadError(
            f"no verdicts in {', '.join(given)}: give a folder that `playhead test` wrote"
        )
    kept = merged(outcomes)
    if dropped := len(outcomes) - len(kept):
        say(f"left out {count(dropped, 'trial')} that a later run or a copy replaces")
    return kept
