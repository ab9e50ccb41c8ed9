"""Prints how a suite's results differ from the baseline, in each output format."""

from collections import Counter
from collections.abc import Sequence

from playhead_analysis.checks.report import STYLES, explained
from playhead_analysis.checks.verdicts import worst
from playhead_analysis.render import formats
from playhead_analysis.render.rows import Format, Rows, Screen
from playhead_analysis.results.baseline.comparison import BaselineGate, CaseChange, Category
from playhead_analysis.results.report import causes, show_command
from playhead_analysis.results.tally import RECORD_STALE
from playhead_core.trial import Status

# Counted, and not listed.
_QUIET = (Category.PASSING, Category.NOT_RUN)
_COLUMNS = ("scenario", "agent", "model", "category", "blocks", "before", "after", "why")
_NOUNS = {
    Category.INFRA_ERROR: "infrastructure error",
    Category.UNEXPLAINED_FAILURE: "unexplained failure",
    Category.NEW_FAILURE: "new failure",
    Category.CHANGED_FAILURE: "changed failure",
    Category.KNOWN_FAILURE: "known failure",
    Category.ADDED: "new case",
}


def render(gate: BaselineGate, format: Format, screen: Screen) -> str:
    verdict = gate.verdict
    notable = [each for each in gate.changes if each.category not in _QUIET or _is_renamed(each)]
    summary = f"{totals(gate.changes)}, against the baseline"
    if format is Format.TABLE:
        ending = f"{screen.line(verdict, STYLES[verdict])}: {summary}\n"
        return "\n".join(filter(None, [listing(notable, screen), _advice(gate, screen) + ending]))
    if format is Format.MARKDOWN:
        table = f"\n{formats.render(_rows(notable), format, screen)}" if notable else ""
        return f"**{verdict}**: {summary}\n{table}"
    return formats.render(_rows(gate.changes), format, screen)


def listing(changes: Sequence[CaseChange], screen: Screen) -> str:
    width = max((len(_words(each.category)) for each in changes), default=0)
    lines = []
    for each in changes:
        is_excused = each.category in (Category.KNOWN_FAILURE, Category.KNOWN_INCONCLUSIVE)
        style = "dim" if is_excused else STYLES[each.status]
        category = screen.line(_words(each.category).ljust(width), style)
        lines.append(f"{category}  {screen.line(str(each.case), 'bold')}")
        details = [screen.line(reason) for reason in _reasons(each)]
        if each.status is not Status.PASS:
            commands = (show_command(t) for t in each.trials if t.verdict is not Status.PASS)
            if command := next(filter(None, commands), None):
                details.append(screen.line(f"$ {command}", "cyan"))
        lines += [" " * (width + 4) + detail for detail in details]
    return "".join(f"{line}\n" for line in lines)


def totals(changes: Sequence[CaseChange]) -> str:
    return ", ".join(
        f"{number:,} {_words(category)}{'s' if number > 1 and category in _NOUNS else ''}"
        for category, number in Counter(each.category for each in changes).items()
    )


def _words(category: Category) -> str:
    return _NOUNS.get(category, category.replace("_", " "))


def _is_renamed(change: CaseChange) -> bool:
    return change.before is not None and change.before.case != change.case


def _reasons(change: CaseChange) -> list[str]:
    """List why a case changed: each new problem in full, and each known one by name."""
    before, after = change.before, change.after
    known = {
        Status.FAIL: (before and before.failed) or [],
        Status.INCONCLUSIVE: (before and before.inconclusive) or [],
    }
    found: dict[tuple[str, Status], str] = {}
    for check in (each for trial in change.trials for each in causes(trial) if each.required):
        is_known = after and check.assertion in known.get(check.verdict, ())
        why = "known" if is_known else explained(check).partition("\n")[0]
        found.setdefault((check.assertion, check.verdict), f"{check.assertion}: {why}")
    reasons = list(found.values())
    if before and after:
        gone = [name for name in known[Status.FAIL] if name not in (after.failed or ())]
        reasons += [f"{name}: no longer fails" for name in gone]
        if _is_renamed(change):
            reasons.append(f"renamed from {before.scenario}")
        elif before.fingerprint != after.fingerprint:
            reasons.append("the scenario was edited")
        if after.note and change.status is Status.PASS:
            reasons.append(f"note: {after.note}")
    return reasons


def _advice(gate: BaselineGate, screen: Screen) -> str:
    categories = {each.category for each in gate.changes}
    lines = []
    if Category.STALE in categories:
        lines.append(("To record what is stale", RECORD_STALE))
    if categories & {Category.REMOVED, Category.FIXED} or any(
        each.after and each.status is not Status.PASS for each in gate.changes
    ):
        lines.append(("To accept a change", "playhead baseline create --accept SCENARIO"))
    if Category.REMOVED in categories:
        lines.append(("If the run was filtered or one shard", "playhead baseline check --partial"))
    return "".join(f"{purpose}: {screen.line(command, 'cyan')}\n" for purpose, command in lines)


def _rows(changes: Sequence[CaseChange]) -> Rows:
    values = [
        (
            each.case.scenario,
            each.case.agent,
            each.case.model or None,
            each.category,
            each.status is not Status.PASS,
            each.before.verdict if each.before else None,
            worst(trial.verdict for trial in each.trials) if each.trials else None,
            "; ".join(_reasons(each)),
        )
        for each in changes
    ]
    return Rows(_COLUMNS, values)
