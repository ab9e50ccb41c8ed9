"""Diffs for the terminal, for a pull request, and for programs."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import structs

from playhead_analysis.diff.changes import FAILING, Change, RunDiff, StepDiff
from playhead_analysis.diff.excerpts import excerpts
from playhead_analysis.metrics import with_unit
from playhead_analysis.output.cells import as_json, as_markdown, as_text, fenced
from playhead_analysis.output.formats import render
from playhead_analysis.output.rows import Format, Rows, Screen
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.words import count

_SIGNS = {"added": "+", "removed": "-", "changed": "~", "moved": "~"}
_STYLES = {"+": "green", "-": "red", "~": "yellow"}
# Up to this length, the old and the new value share a line.
_INLINE_WIDTH = 60
# The most that is shown of one value. JSON and CSV have all of it.
_LONGEST_SHOWN = 400


def report(diffs: Sequence[RunDiff], format: Format, screen: Screen) -> str:
    if format is Format.JSON:
        runs = [_run_fields(diff) for diff in diffs]
        return as_json({"fails": any(diff.fails for diff in diffs), "runs": runs}, indent=2) + "\n"
    if format is Format.CSV:
        columns = ("name", "step", "baseline_seq", "candidate_seq", *Change.__struct_fields__)
        rows = [(each.name, *row.values()) for each in diffs for row in _change_fields(each)]
        return render(Rows(columns, rows), format, screen)
    section = _markdown if format is Format.MARKDOWN else _text
    sections = [section(diff, screen) for diff in diffs if diff.steps or len(diffs) == 1]
    if len(diffs) > 1:
        sections.append(_summary(diffs))
    return "\n".join(sections)


def _run_fields(diff: RunDiff) -> JsonObject:
    return {
        "name": diff.name,
        "baseline": diff.baseline,
        "candidate": diff.candidate,
        "fails": diff.fails,
        "changes": _change_fields(diff),
        "totals": {
            name: {"baseline": before, "candidate": after}
            for name, (before, after) in diff.totals.items()
        },
    }


def _change_fields(diff: RunDiff) -> list[JsonObject]:
    return [
        {"step": step.step, "baseline_seq": step.baseline_seq, "candidate_seq": step.candidate_seq}
        | structs.asdict(change)
        for step in diff.steps
        for change in step.changes
    ]


def _text(diff: RunDiff, screen: Screen) -> str:
    blocks = [screen.paint(_verdict(diff), "bold")]
    for at, step in enumerate(diff.steps):
        lines = [screen.paint(line, _STYLES.get(line[0], "none")) for line in _step_lines(step)]
        blocks.append("\n".join([*_caption(diff, at), *lines]))
    blocks += filter(None, [screen.paint(_totals(diff), "dim")])
    return "\n\n".join(blocks) + "\n"


def _markdown(diff: RunDiff, _: Screen) -> str:
    blocks = [f"### {as_markdown(_verdict(diff))}\n"]
    steps = [
        "\n".join([*_caption(diff, at), *_step_lines(step)]) for at, step in enumerate(diff.steps)
    ]
    if steps:
        blocks.append(fenced("\n\n".join(steps), "diff"))
    if totals := _totals(diff):
        blocks.append(f"{as_markdown(totals)}\n")
    return "\n".join(blocks)


def _caption(diff: RunDiff, at: int) -> list[str]:
    captions = {0: ["First divergence:"], 1: ["Then:"]} if diff.baseline and diff.candidate else {}
    return captions.get(at, [])


def _verdict(diff: RunDiff) -> str:
    name = _one_line(diff.name)
    if not diff.baseline or not diff.candidate:
        return f"{name}: only in the {'baseline' if diff.baseline else 'candidate'}"
    if not diff.steps:
        return f"{name}: no changes"
    kinds = Counter(change.kind for change in diff.changes)
    tally = ", ".join(f"{kind} {number}" for kind, number in kinds.items())
    if diff.fails:
        return f"{name}: behaviour differs ({tally})"
    return f"{name}: same {', '.join(FAILING[:-1])} and {FAILING[-1]}; other changes ({tally})"


def _summary(diffs: Sequence[RunDiff]) -> str:
    failing = sum(diff.fails for diff in diffs)
    unchanged = sum(not diff.steps for diff in diffs)
    return (
        f"{count(len(diffs), 'cassette')}: {failing} with different behaviour, "
        f"{len(diffs) - failing - unchanged} with other changes, {unchanged} unchanged\n"
    )


def _step_lines(step: StepDiff) -> Iterator[str]:
    """The first character of each line is a sign, as in a unified diff, or a space."""
    seqs = dict.fromkeys(seq for seq in (step.baseline_seq, step.candidate_seq) if seq is not None)
    title = _one_line(step.step) + (f", seq {' → '.join(map(str, seqs))}" if seqs else "")
    first, *rest = step.changes
    if first.action == "moved" and not first.where:
        yield f"~ {title}: called in another order"
    elif first.kind in ("tools", "prompts") and first.action != "changed" and not first.where:
        value = first.after if first.action == "added" else first.before
        yield f"{_SIGNS[first.action]} {title}" + ("" if value is None else f": {_shown(value)}")
    else:
        yield f"~ {title}"
        rest = step.changes
    for change in rest:
        yield from _change_lines(change)


def _change_lines(change: Change) -> Iterator[str]:
    label = f"{change.kind}: {_one_line(change.where)}".removesuffix(": ")
    before, after = change.before, change.after
    if change.action == "moved":
        yield f"~   {label} in another order"
    elif change.action == "added":
        yield f"+   {label}: {_shown(after)}"
    elif change.action == "removed":
        yield f"-   {label}: {_shown(before)}"
    elif len(inline := f"{_shown(before)} → {_shown(after)}") <= _INLINE_WIDTH:
        yield f"    {label}: {inline}"
    else:
        yield f"    {label}"
        is_text = isinstance(before, str) and isinstance(after, str)
        for old, new in excerpts(before, after) if is_text else [(before, after)]:
            yield f"-     {_shown(old)}"
            yield f"+     {_shown(new)}"


def _shown(value: Json) -> str:
    text = as_json(value)
    if len(text) <= _LONGEST_SHOWN:
        return text
    return f"{text[:_LONGEST_SHOWN]}… ({len(text) - _LONGEST_SHOWN:,} more characters)"


def _one_line(text: str) -> str:
    return text.replace("\n", "\\n")


def _totals(diff: RunDiff) -> str:
    def figure(name: str, before: float | None, after: float | None) -> str:
        old, new = (as_text(with_unit(name, value), "unknown") for value in (before, after))
        label = name.removesuffix("_usd").replace("_", " ")
        return f"{label} {old}" if before == after else f"{label} {old} → {new}"

    return ", ".join(figure(name, *sides) for name, sides in diff.totals.items() if any(sides))
