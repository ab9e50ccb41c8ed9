"""Diffs for the terminal and for a pull request."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from playhead_analysis.diff import data
from playhead_analysis.diff.changes import RunDiff
from playhead_analysis.diff.gate import KINDS, DiffGate, growth
from playhead_analysis.diff.lines import one_line, step_lines
from playhead_analysis.diff.totals import MEASURES, Total, added
from playhead_analysis.render.cells import as_json, as_markdown, fenced
from playhead_analysis.render.formats import render
from playhead_analysis.render.rows import Format, Rows, Screen
from playhead_core.words import count

type _Totals = Mapping[str, tuple[Total, Total]]

_STYLES = {"+": "green", "-": "red", "~": "yellow"}
_STRESSED = re.compile(r"(«[^«»]*»|\[breaks callers: .*\]$)")
# GitHub refuses a comment of more than 65,536 characters. This much of one may be changes.
_MARKDOWN_ROOM = 48_000


def report(diffs: Sequence[RunDiff], gate: DiffGate, format: Format, screen: Screen) -> str:
    if format is Format.JSON:
        return as_json(data.document(diffs, gate), indent=2) + "\n"
    if format is Format.CSV:
        return render(data.rows(diffs, gate), format, screen)
    page = _Markdown(screen) if format is Format.MARKDOWN else _Terminal(screen)
    blocks = _one(diffs[0], gate, page) if len(diffs) == 1 else _several(diffs, gate, page)
    return "\n".join(filter(None, blocks))


class _Terminal:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen

    def heading(self, text: str) -> str:
        return self._screen.paint(text, "bold") + "\n"

    def changes(self, lines: Sequence[str]) -> str:
        return "".join(f"{self._painted(line)}\n" for line in lines)

    def table(self, rows: Rows) -> str:
        return render(rows, Format.TABLE, Screen(None, self._screen.colour))

    def notes(self, lines: Sequence[str]) -> str:
        return "".join(self._screen.paint(line, "none") + "\n" for line in lines)

    def _painted(self, line: str) -> str:
        style = _STYLES.get(line[:1], "none")
        stress = "bold red" if style == "none" else f"bold underline {style}"
        pieces = enumerate(_STRESSED.split(line))
        return "".join(self._screen.paint(text, stress if at % 2 else style) for at, text in pieces)


class _Markdown:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._room = _MARKDOWN_ROOM

    def heading(self, text: str) -> str:
        return f"### {as_markdown(text)}\n"

    def changes(self, lines: Sequence[str]) -> str:
        fitting = []
        for line in lines:
            self._room -= len(line) + 1
            if self._room >= 0:
                fitting.append(line)
        blocks = [fenced("\n".join(fitting), "diff")] if fitting else []
        if left := len(lines) - len(fitting):
            blocks.append(f"{count(left, 'line')} left out; `playhead diff` prints them all.\n")
        return "\n".join(blocks)

    def table(self, rows: Rows) -> str:
        return render(rows, Format.MARKDOWN, self._screen)

    def notes(self, lines: Sequence[str]) -> str:
        return "".join(f"- {as_markdown(line)}\n" for line in lines)


type _Page = _Terminal | _Markdown


def _one(diff: RunDiff, gate: DiffGate, page: _Page) -> Iterator[str]:
    yield page.heading(_headline(diff, gate))
    yield page.changes(list(_change_lines(diff)))
    yield _totals_table(diff.totals, page)
    yield page.notes([*_gaps(diff.totals), *_limit_lines(diff, gate)])


def _several(diffs: Sequence[RunDiff], gate: DiffGate, page: _Page) -> Iterator[str]:
    by_standing: dict[str, list[RunDiff]] = {
        standing: [] for standing in ("failing", "inconclusive", "with other changes", "unchanged")
    }
    for diff in diffs:
        passing = "with other changes" if diff.steps else "unchanged"
        standing = {"fail": "failing", "inconclusive": "inconclusive", "pass": passing}
        by_standing[standing[gate.verdict([diff])]].append(diff)
    tally = ", ".join(f"{len(found):,} {name}" for name, found in by_standing.items() if found)
    yield page.heading(f"{count(len(diffs), 'cassette')}: {tally}")
    paired = [diff.totals for diff in diffs if diff.totals]
    sums = {
        name: (added(each[name][0] for each in paired), added(each[name][1] for each in paired))
        for name in (MEASURES if paired else ())
    }
    yield _totals_table(sums, page)
    partial = [f"Totals are of the {count(len(paired), 'cassette')} on both sides."]
    yield page.notes([*(partial if 0 < len(paired) < len(diffs) else []), *_gaps(sums)])
    del by_standing["unchanged"]
    for diff in (diff for found in by_standing.values() for diff in found):
        yield page.heading(_headline(diff, gate))
        yield page.changes(list(_change_lines(diff)))
        yield page.notes(list(_limit_lines(diff, gate)))


def _headline(diff: RunDiff, gate: DiffGate) -> str:
    name = one_line(diff.name)
    if not diff.is_paired:
        return f"{name}: only in the {'baseline' if diff.baseline else 'candidate'}"
    kinds = Counter((change.kind, gate.fails(diff, change)) for change in diff.changes)
    failing, others = (
        ", ".join(f"{kind} {kinds[kind, fails]:,}" for kind in KINDS if kinds[kind, fails])
        for fails in (True, False)
    )
    if failing:
        said = f"behaviour differs ({failing}{others and f'; also {others}'})"
    else:
        said = f"no failing changes ({others})" if others else "no changes"
    for verdict, words in (("fail", "over the limit"), ("inconclusive", "cannot check the limit")):
        if limits := [each.limit for each in gate.findings(diff) if each.verdict == verdict]:
            said += f"; {words} {', '.join(limits)}"
    return f"{name}: {said}"


def _change_lines(diff: RunDiff) -> Iterator[str]:
    for at, step in enumerate(diff.steps if diff.is_paired else ()):
        yield from {0: ["First divergence:"], 1: ["", "Then:"]}.get(at, [])
        yield from step_lines(step)


def _totals_table(totals: _Totals, page: _Page) -> str:
    def shown(name: str, total: Total) -> str:
        if total.value is None:
            return "unknown"
        return ("≥ " if total.unknown else "") + MEASURES[name].shown(total.value)

    def change(name: str, before: Total, after: Total) -> str:
        if before.unknown or after.unknown or shown(name, before) == shown(name, after):
            return ""
        return growth(name, before.value or 0, after.value or 0)

    values = [
        (MEASURES[name].label, shown(name, before), shown(name, after), change(name, before, after))
        for name, (before, after) in totals.items()
        if (before.value, after.value) != (0, 0) or before.unknown or after.unknown
    ]
    columns = ("total", "baseline", "candidate", "change")
    return page.table(Rows(columns, values, frozenset(columns[1:]))) if values else ""


def _gaps(totals: _Totals) -> Iterator[str]:
    labels: dict[tuple[int, int], list[str]] = {}
    for name, (before, after) in totals.items():
        if before.unknown or after.unknown:
            labels.setdefault((before.unknown, after.unknown), []).append(MEASURES[name].label)
    for numbers, names in labels.items():
        sides = zip(numbers, ("baseline", "candidate"), strict=True)
        left_out = " and ".join(f"{count(n, 'call')} of the {side}" for n, side in sides if n)
        yield f"Unknown {', '.join(names)}: totals leave out {left_out}."


def _limit_lines(diff: RunDiff, gate: DiffGate) -> Iterator[str]:
    leads = {"pass": "Within", "fail": "Over", "inconclusive": "Cannot check"}
    for limit, verdict, note in gate.findings(diff):
        yield f"{leads[verdict]} the limit {limit}: {note}."
