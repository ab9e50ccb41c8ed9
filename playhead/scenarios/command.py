"""`playhead test`, once its cases are chosen: a listing, or a run with progress."""

import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs

from playhead.console import say
from playhead.project.paths import shown
from playhead.scenarios.case import Case
from playhead.scenarios.configured import beyond_reach
from playhead.scenarios.runner import run_cases
from playhead.scenarios.trial import Plan
from playhead_analysis.render.rows import Rows
from playhead_analysis.results import TrialOutcome
from playhead_analysis.results.tally import RECORD_STALE
from playhead_core.errors import PlayheadError
from playhead_core.words import printable


def listing(cases: Sequence[Case]) -> Rows:
    def source(case: Case) -> str:
        return "script" if case.task.script else "cassette" if case.recording else "not recorded"

    return Rows(
        ("scenario", "agent", "model", "repeat", "answered_by", "file"),
        [
            (
                each.task.name,
                each.agent.name,
                each.model,
                each.repeat,
                source(each),
                str(each.task.file),
            )
            for each in cases
        ],
    )


def remedy(paths: Sequence[Path], **flags: Sequence[str] | None) -> str:
    """The command that records what is stale among these cases, and pays for no others."""
    chosen = [f"--{flag}={value}" for flag, values in flags.items() for value in values or ()]
    return f"{RECORD_STALE} {shlex.join([*chosen, *map(str, paths)])}".strip()


def claim(out: Path) -> Path:
    """A folder that the user named for results. What it holds would be taken for this run's."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise PlayheadError(f"--out needs a new or empty folder, and {out} is not")
    out.mkdir(parents=True, exist_ok=True)
    return out


def run(cases: Sequence[Case], plan: Plan, executor: Executor) -> list[TrialOutcome]:
    """In the order of the cases."""
    outcomes: dict[int, TrialOutcome] = {}
    for name in beyond_reach(cases[0].task.project, plan.settings) if cases else ():
        say(
            f"the MCP server {name} is declared by a path, so an agent that starts it runs it for "
            f"real, in a replay too. Start it with `playhead wrap {name} --`."
        )
    with _progress(len(cases)) as tell:
        for case, (outcome, workspace) in run_cases(cases, plan, executor):
            outcomes[id(case)] = structs.replace(outcome, path=Path(shown(outcome.path)))
            tell(f"{outcome.verdict:<12}  {case.title}")
            if workspace:
                say(f"the workspace of {case.title} is kept in {workspace}")
    return [outcomes[id(case)] for case in cases]


@contextmanager
def _progress(total: int) -> Iterator[Callable[[str], None]]:
    """A bar on a terminal, and a line for each case in a log."""
    if not sys.stderr.isatty():
        numbers = iter(range(1, total + 1))
        width = len(str(total))
        yield lambda line: print(
            f"[{next(numbers):>{width}}/{total}] {printable(line)}", file=sys.stderr, flush=True
        )
        return
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    columns = (
        progress.MofNCompleteColumn(),
        progress.BarColumn(20),
        progress.TimeElapsedColumn(),
        # It gets what room is left, so that a long name does not squeeze out the count.
        progress.TextColumn(
            "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
        ),
    )
    # Messages pass through it, and a path that it wrapped could not be copied.
    console = Console(stderr=True, soft_wrap=True)
    with progress.Progress(*columns, console=console, transient=True, expand=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda line: bar.update(task, advance=1, description=printable(line))
