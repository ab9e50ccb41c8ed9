"""Describes the tables, for `playhead sql` without a query and for docs/tables.md."""

from playhead_analysis.db.tables import TABLES
from playhead_analysis.render.formats import render
from playhead_analysis.render.rows import Format, Rows, Screen

_INTRODUCTION = """\
# Tables

What [`playhead sql`](analysis.md#sql) queries. A value that the traffic does not give is
NULL, never 0. Times are in UTC.

This page is generated: `python -m playhead_analysis.db.tables.reference > docs/tables.md`.
"""


def listing(format: Format, screen: Screen) -> str:
    if format is Format.MARKDOWN:
        return _markdown()
    if format is Format.TABLE:
        return _plain(screen)
    values = [
        (table.name, each.name, each.type, each.description)
        for table in TABLES
        for each in table.columns
    ]
    return render(Rows(["table", "column", "type", "description"], values), format, screen)


def page() -> str:
    return f"{_INTRODUCTION}\n{_markdown()}"


def _markdown() -> str:
    lines = []
    for table in TABLES:
        lines += [f"## {table.name}", "", table.description, ""]
        lines += ["| Column | Type | Meaning |", "|-|-|-|"]
        lines += [f"| `{each.name}` | {each.type} | {each.description} |" for each in table.columns]
        lines.append("")
    return "\n".join(lines)


def _plain(screen: Screen) -> str:
    from textwrap import wrap

    def hanging(lead: str, text: str) -> str:
        width = max(screen.width - len(lead), 30) if screen.width else len(text)
        return ("\n" + " " * len(lead)).join(wrap(text.replace("`", ""), width))

    lines = []
    for table in TABLES:
        lines += [screen.paint(table.name, "bold"), hanging("", table.description)]
        names = max(len(each.name) for each in table.columns)
        types = max(len(each.type) for each in table.columns)
        for each in table.columns:
            lead = f"  {each.name:{names}}  {each.type:{types}}  "
            lines.append(lead + hanging(lead, each.description))
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
