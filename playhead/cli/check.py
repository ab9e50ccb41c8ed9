"""`playhead check`."""

from pathlib import Path
from typing import Annotated

import typer

from playhead.cli.data import FormatOption, PathsArgument, emit, load_run, progress, screen
from playhead.paths import find_all
from playhead_analysis.output.rows import Format
from playhead_core.errors import PlayheadError


def check(
    rules_file: Annotated[
        Path, typer.Argument(metavar="RULES.yaml", help="The assertions to decide.")
    ],
    paths: PathsArgument = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the verdicts as JUnit XML.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Decide a file of assertions on each run.

    Exits 0 if all that are required pass, 1 if one fails, 3 if the traffic cannot decide one, and
    2 if one could not be run.
    """
    from playhead_analysis.checks.context import Context
    from playhead_analysis.checks.junit import junit as as_junit
    from playhead_analysis.checks.report import report
    from playhead_analysis.checks.rules import Rules, verdicts
    from playhead_analysis.checks.verdicts import EXIT_CODES, overall
    from playhead_core import written
    from playhead_core.files import replacing

    if rules_file.is_dir() or rules_file.suffix in (".cassette", ".jsonl"):
        raise PlayheadError(f"{rules_file} is not a rules file: give that first, then cassettes")
    rules = written.load(rules_file, Rules)
    if junit and (junit.is_dir() or junit.suffix in (".yaml", ".yml", ".cassette", ".jsonl")):
        raise PlayheadError(f"--junit would overwrite {junit}: give it a file such as checks.xml")
    found = [
        verdict
        for name, path in progress(find_all(paths or []))
        for verdict in verdicts(rules.assertions, Context(load_run(name, path), rules.tools))
    ]
    emit(report(found, format, screen()))
    if junit:
        with replacing(junit) as file:
            file.write(as_junit(found))
    raise typer.Exit(EXIT_CODES[overall(found)])
