"""`playhead report`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from playhead.cli.data import PathsArgument, load_run, progress
from playhead.cli.diff import by_name, terms_of
from playhead.console import say
from playhead.project import paths
from playhead_core.errors import PlayheadError
from playhead_core.words import count


def report(
    given: PathsArgument = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="A cassette to compare each run with, or a folder of them, paired by name.",
        ),
    ] = None,
    out: Annotated[str, typer.Option(metavar="FILE", help="Where to write.")] = "report.html",
) -> None:
    """Write an HTML report of runs, verdicts and changes.

    It is one file, and works offline.
    """
    from playhead.project import settings
    from playhead_analysis.render.html.document import ReportData
    from playhead_analysis.render.html.page import page
    from playhead_core.files import replacing

    file = _destination(out)
    found = paths.find_all(given or [])
    partners = {} if baseline is None else _partners(baseline, found)
    rules, gate = terms_of(settings.load())
    document = ReportData(given or [f"{paths.CASSETTES}/"], baseline, rules, gate)
    names = Counter(name for name, _ in found)
    for name, path in progress(found):
        old = load_run(name, partners[name]) if name in partners else None
        document.add(load_run(name if names[name] == 1 else str(path), path), old)
    # Someone who picks out a few cassettes has not lost the others.
    is_whole = all(map(paths.is_folder, given or []))
    missing = sorted(partners.keys() - names.keys()) if is_whole else []
    with replacing(file) as stream:
        stream.write(page(document.finish(missing)).encode())
    say(f"wrote a report of {count(len(found), 'run')} to {file}")


def _destination(out: str) -> Path:
    # The extension also keeps a slip from overwriting a cassette.
    if (file := Path(out)).suffix.lower() not in (".html", ".htm") or out.endswith("/"):
        raise PlayheadError(f"--out must end in .html: {out!r}")
    if file.exists() and not file.is_file():
        raise PlayheadError(f"{file} is in the way, and is not a file: choose another --out")
    return file


def _partners(baseline: str, found: list[paths.Found]) -> dict[str, Path]:
    if not paths.is_folder(baseline):
        return dict.fromkeys((name for name, _ in found), paths.to_read(baseline))
    if not (named := by_name(baseline)):
        raise PlayheadError(f"no cassettes in {baseline}")
    return named
