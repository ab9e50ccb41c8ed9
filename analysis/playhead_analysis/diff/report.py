"""Prints diffs for a terminal or a pull request, or as the JSON and CSV of docs/diff.md."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from playhead_analysis.diff.changes import (
    MEASURES,
    Change,
    RunDiff,
    StepDiff,
    Total,
    WordEdit,
    added,
)
from playhead_analysis.diff.gate import KINDS, DiffGate, growth
from playhead_analysis.render.cells import as_json, as_markdown, fenced
from playhead_analysis.render.formats import render
from playhead_analysis.render.rows import Format, Rows, Screen
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.words import count, shorten

type _Totals = Mapping[str, tuple[Total, Total]]

_STYLES = {"+": "green", "-": "red", "~": "yellow"}
_STRESSED = re.compile(r"(«[^«»]*»|\[breaks callers: .*\]$)")
# GitHub refuses a comment of more than 65,536 characters. This much of one may be changes.
_MARKDOWN_ROOM = 48_000


def report(diffs: Sequence[RunDiff], gate: DiffGate, format: Format, screen: Screen) -> str:
    if format is Format.JSON:
        return as_json(document(diffs, gate), indent=2) + "\n"
    if format is Format.CSV:
        return render(rows(diffs, gate), format, screen)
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
    yield page.changes(list(_run_lines(diff)))
    yield _totals_table(diff.totals, page)
    yield page.notes([*_unknown_notes(diff.totals), *_limit_lines(diff, gate)])


def _several(diffs: Sequence[RunDiff], gate: DiffGate, page: _Page) -> Iterator[str]:
    by_group: dict[str, list[RunDiff]] = {
        group: [] for group in ("failing", "inconclusive", "with other changes", "unchanged")
    }
    for diff in diffs:
        passing = "with other changes" if diff.steps else "unchanged"
        group = {"fail": "failing", "inconclusive": "inconclusive", "pass": passing}
        by_group[group[gate.verdict([diff])]].append(diff)
    tally = ", ".join(f"{len(found):,} {name}" for name, found in by_group.items() if found)
    yield page.heading(f"{count(len(diffs), 'cassette')}: {tally}")
    paired = [diff.totals for diff in diffs if diff.totals]
    sums = {
        name: (added(each[name][0] for each in paired), added(each[name][1] for each in paired))
        for name in (MEASURES if paired else ())
    }
    yield _totals_table(sums, page)
    partial = [f"Totals are of the {count(len(paired), 'cassette')} on both sides."]
    yield page.notes([*(partial if 0 < len(paired) < len(diffs) else []), *_unknown_notes(sums)])
    del by_group["unchanged"]
    for diff in (diff for found in by_group.values() for diff in found):
        yield page.heading(_headline(diff, gate))
        yield page.changes(list(_run_lines(diff)))
        yield page.notes(list(_limit_lines(diff, gate)))


def _headline(diff: RunDiff, gate: DiffGate) -> str:
    name = _one_line(diff.name)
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


def _run_lines(diff: RunDiff) -> Iterator[str]:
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


def _unknown_notes(totals: _Totals) -> Iterator[str]:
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


_CSV_COLUMNS = (
    *("name", "step", "baseline_seq", "candidate_seq", "kind", "action", "where"),
    *("before", "after", "breaking", "note", "fails"),
)


def document(diffs: Sequence[RunDiff], gate: DiffGate) -> JsonObject:
    return {"verdict": gate.verdict(diffs), "runs": [_run(diff, gate) for diff in diffs]}


def rows(diffs: Sequence[RunDiff], gate: DiffGate) -> Rows:
    changes = ({"name": diff.name} | each for diff in diffs for each in _changes(diff, gate))
    return Rows(_CSV_COLUMNS, [[change[name] for name in _CSV_COLUMNS] for change in changes])


def _run(diff: RunDiff, gate: DiffGate) -> JsonObject:
    return {
        "name": diff.name,
        "baseline": diff.baseline,
        "candidate": diff.candidate,
        "verdict": gate.verdict([diff]),
        "changes": list(_changes(diff, gate)),
        "totals": {
            name: {
                "baseline": before.value,
                "candidate": after.value,
                "baseline_unknown": before.unknown,
                "candidate_unknown": after.unknown,
            }
            for name, (before, after) in diff.totals.items()
        },
        "limits": [finding._asdict() for finding in gate.findings(diff)],
    }


def _changes(diff: RunDiff, gate: DiffGate) -> Iterator[JsonObject]:
    for step in diff.steps:
        for change in step.changes:
            yield {
                "step": step.step,
                "baseline_seq": step.baseline_seq,
                "candidate_seq": step.candidate_seq,
                "kind": change.kind,
                "action": change.action,
                "where": change.where,
                "before": change.before,
                "after": change.after,
                "edits": [edit._asdict() for edit in change.edits],
                "breaking": change.breaking,
                "note": change.note,
                "fails": gate.fails(diff, change),
            }


_SIGNS = {"added": "+", "removed": "-", "changed": "~", "moved": "~"}
# In characters. Up to the first, the old and the new value share a line.
_INLINE_WIDTH = 60
_CONTEXT = 32
_PASSAGE_WIDTH = 120
# The most that is shown of one value. JSON and CSV have all of it.
_LONGEST_SHOWN = 240


def step_lines(step: StepDiff) -> Iterator[str]:
    """Yield a step's changes as lines that begin with a sign or a space, like a unified diff."""
    seqs = dict.fromkeys(seq for seq in (step.baseline_seq, step.candidate_seq) if seq is not None)
    title = _one_line(step.step) + (f", seq {' → '.join(map(str, seqs))}" if seqs else "")
    first, *rest = step.changes
    if first.action == "moved" and not first.where:
        yield f"~ {title}: {_one_line(first.note or '')}"
    elif first.action in ("added", "removed") and not first.where:
        value = first.after if first.action == "added" else first.before
        yield f"{_SIGNS[first.action]} {title}" + ("" if value is None else f": {_shown(value)}")
    else:
        yield f"~ {title}"
        rest = step.changes
    for change in rest:
        yield from _change_lines(change)


def _one_line(text: str) -> str:
    return text.replace("\n", "\\n").replace("\t", "\\t")


def _change_lines(change: Change) -> Iterator[str]:
    label = f"{change.kind}: {_one_line(change.where)}".removesuffix(": ")
    note = shorten(change.note or "", _LONGEST_SHOWN)
    remark = f"  [breaks callers: {note}]" if change.breaking else note and f" ({note})"
    # A state is not recorded text, so it needs no quotes.
    show = str if change.kind == "errors" else _shown
    if change.action in ("added", "removed"):
        value = change.after if change.action == "added" else change.before
        yield f"{_SIGNS[change.action]}   {label}: {show(value)}{remark}"
    elif change.before is None and change.after is None:
        yield f"    {label}: {note}"
    elif len(inline := f"{show(change.before)} → {show(change.after)}") <= _INLINE_WIDTH and (
        not change.edits or _is_whole(change)
    ):
        yield f"    {label}: {inline}{remark}"
    else:
        yield f"    {label}{remark}"
        whole = [(_shown(change.before), _shown(change.after))]
        for old, new in _passages(change.after, change.edits) if change.edits else whole:
            yield f"-     {old}"
            yield f"+     {new}"


def _is_whole(change: Change) -> bool:
    """Tell whether undoing the edits gives the old text exactly, so that nothing else differs."""
    text = change.after
    for at, before, after in reversed(change.edits):
        text = text[:at] + before + text[at + len(after) :]
    return bool(text == change.before)


def _passages(text: str, edits: Sequence[WordEdit]) -> Iterator[tuple[str, str]]:
    """Yield the old and new form of each edited passage, with context from the new text."""
    groups: list[list[WordEdit]] = []
    for edit in _joined(text, edits):
        is_near = groups and edit.at - _end(groups[-1][-1]) <= _CONTEXT
        if is_near and edit.at - groups[-1][0].at <= _PASSAGE_WIDTH:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    floors = [0, *(_end(group[-1]) for group in groups)]
    ceilings = [*(group[0].at for group in groups[1:]), len(text)]
    for group, floor, ceiling in zip(groups, floors, ceilings, strict=False):
        old = new = _lead(text, floor, group[0].at)
        at = group[0].at
        for edit in group:
            old += f"{text[at : edit.at]}«{_cropped(edit.before)}»"
            new += f"{text[at : edit.at]}«{_cropped(edit.after)}»"
            at = _end(edit)
        trail = _trail(text, at, ceiling)
        yield _one_line(old + trail), _one_line(new + trail)


def _joined(text: str, edits: Sequence[WordEdit]) -> list[WordEdit]:
    """Merge edits that are a few characters apart, so that a rewritten sentence reads whole."""
    joined: list[WordEdit] = []
    for edit in edits:
        between = text[_end(joined[-1]) : edit.at] if joined else None
        if between is not None and len(between) <= 5 and len(joined[-1].after) < _PASSAGE_WIDTH:
            at, before, after = joined.pop()
            edit = WordEdit(at, before + between + edit.before, after + between + edit.after)
        joined.append(edit)
    return joined


def _end(edit: WordEdit) -> int:
    return edit.at + len(edit.after)


def _lead(text: str, floor: int, at: int) -> str:
    start = max(floor, at - _CONTEXT)
    if start > floor and (space := text.find(" ", start - 1, at - _CONTEXT // 2)) >= 0:
        start = space + 1
    return ("…" if start else "") + text[start:at]


def _trail(text: str, at: int, ceiling: int) -> str:
    stop = min(ceiling, at + _CONTEXT)
    if stop < ceiling and (space := text.rfind(" ", at + _CONTEXT // 2, stop + 1)) >= 0:
        stop = space
    return text[at:stop] + ("…" if stop < len(text) else "")


def _shown(value: Json) -> str:
    return _cropped(as_json(value))


def _cropped(text: str) -> str:
    if len(text) <= _LONGEST_SHOWN + _CONTEXT:
        return text
    return f"{text[:_LONGEST_SHOWN]}… ({len(text) - _LONGEST_SHOWN:,} more characters)"
