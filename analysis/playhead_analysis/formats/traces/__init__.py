"""Makes cassettes of agents' logs and traces. docs/traces.md lists the formats.

A **trace** says what was asked and answered in a run, but has none of the bytes that were sent.
Each format's reader fills in the one `model` of it, and `conversion` writes that as a cassette.

A *log* has each message once, and `history` makes prompts of it. *Spans* repeat whole prompts, in
any framework's shape (`payloads`), and `spans` finds each call once among their layers.

An import has three stages, of which the first and last can run in many processes. Each file is
*surveyed* for its format and for what other files need to know of it. The surveys are *planned*
into jobs, each of the files that belong together. A job then reads its files as a stream.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from playhead_analysis.formats.traces import atif, claude_code, codex, langfuse, otel, tau_bench
from playhead_analysis.formats.traces.model import Job, Tally, Trace
from playhead_analysis.formats.traces.records import NotJsonError, records
from playhead_core.jsonvalue import JsonObject

# A log may begin with records of no known type.
_MOST_TRIED = 50


class Format(NamedTuple):
    recognises: Callable[[JsonObject], bool]
    survey: Callable[[Path, Tally], Any]
    plan: Callable[[Sequence[Any]], list[Job]]


def _file_by_file(
    recognises: Callable[[JsonObject], bool], read: Callable[[Path, Tally], Iterator[Trace]]
) -> Format:
    def plan(paths: Sequence[Path]) -> list[Job]:
        return [Job([path], partial(read, path)) for path in paths]

    return Format(recognises, lambda path, _: path, plan)


# By the name that `runs.trace` has. The first that recognises a record is taken.
FORMATS = {
    "atif": Format(atif.recognises, atif.survey, atif.plan),
    "tau-bench": _file_by_file(tau_bench.recognises, tau_bench.read),
    "otel": _file_by_file(otel.recognises, otel.read),
    "langfuse": _file_by_file(langfuse.recognises, langfuse.read),
    "codex": Format(codex.recognises, codex.survey, codex.plan),
    "claude-code": Format(claude_code.recognises, claude_code.survey, claude_code.plan),
}


class Surveyed(NamedTuple):
    format: str
    survey: object


def survey(path: Path, tally: Tally) -> Surveyed | None:
    """Find a file's format, and survey it. Return None if it is no trace."""
    with closing(records(path, Tally())) as found, suppress(NotJsonError):
        tried = islice(found, _MOST_TRIED)
        names = (name for each in tried for name in FORMATS if FORMATS[name].recognises(each))
        if name := next(names, None):
            found.close()
            return Surveyed(name, FORMATS[name].survey(path, tally))
    return None


def plan(surveyed: Iterable[Surveyed]) -> list[tuple[str, Job]]:
    """Return the jobs that read the surveyed files, each with its format."""
    by_format: dict[str, list[object]] = {}
    for each in surveyed:
        by_format.setdefault(each.format, []).append(each.survey)
    return [(name, job) for name, own in by_format.items() for job in FORMATS[name].plan(own)]
