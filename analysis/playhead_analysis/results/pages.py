"""Results for people: on a terminal, and as Markdown."""

from textwrap import wrap

from playhead_analysis.checks.report import STYLES, explained, title
from playhead_analysis.render.cells import as_markdown, fenced
from playhead_analysis.render.formats import render
from playhead_analysis.render.rows import Format, Screen
from playhead_analysis.results.problems import CaseProblem, problems
from playhead_analysis.results.sections import sections, stale, totals
from playhead_analysis.results.tally import Results
from playhead_core.words import printable

_INDENT = " " * 4


def for_terminal(results: Results, screen: Screen) -> str:
    """The verdict comes last, where the eye is when a command ends."""
    blocks = [_explained(each, screen) for each in problems(results)]
    blocks += [
        f"{screen.line(each.title, 'bold')}\n{render(each.rows, Format.TABLE, screen)}"
        for each in sections(results)
    ]
    if results.stale:
        advice = f"To record again: {screen.line(results.remedy, 'cyan')}"
        blocks.append(f"{screen.line(stale(results), 'yellow')}\n{advice}\n")
    verdict = screen.line(results.verdict, STYLES[results.verdict])
    return "\n".join([*blocks, f"{verdict}: {totals(results)}\n"])


def as_page(results: Results) -> str:
    blocks = [f"**{results.verdict}**: {totals(results)}\n"]
    if results.stale:
        blocks += [
            f"{as_markdown(stale(results))}. To record again:\n",
            fenced(results.remedy, "sh"),
        ]
    for problem in problems(results):
        blocks.append(f"### {problem.verdict}: {as_markdown(problem.heading)}\n")
        items = [
            f"- **{each.verdict}** {as_markdown(f'{title(each)}: {explained(each)}')}\n"
            for each in problem.checks
        ]
        blocks += filter(None, ["".join(items), problem.command and fenced(problem.command, "sh")])
    for each in sections(results):
        blocks += [f"### {as_markdown(each.title)}\n", render(each.rows, Format.MARKDOWN, Screen())]
    return "\n".join(blocks)


def _explained(problem: CaseProblem, screen: Screen) -> str:
    verdict = screen.line(problem.verdict, STYLES[problem.verdict])
    lines = [f"{verdict}  {screen.line(problem.heading, 'bold')}"]
    for each in problem.checks:
        # The heading has given the verdict of most.
        differs = "" if each.verdict is problem.verdict else f": {each.verdict}"
        lines.append(f"  {screen.line(title(each) + differs, STYLES[each.verdict])}")
        lines += _indented(printable(explained(each)), screen)
    if problem.command:
        lines.append(f"  {screen.line(f'$ {problem.command}', 'cyan')}")
    return "\n".join(lines) + "\n"


def _indented(message: str, screen: Screen) -> list[str]:
    lines = message.split("\n")
    if screen.width:
        room = max(screen.width - len(_INDENT), 20)
        # Paths and commands stay whole, to be copied.
        wrapped = (
            wrap(line, room, break_long_words=False, break_on_hyphens=False) for line in lines
        )
        lines = [part for parts in wrapped for part in parts]
    return [_INDENT + line for line in lines]
