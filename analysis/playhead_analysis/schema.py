"""How a table is declared. Its SQL, its rows and its documentation all come from that."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from playhead_analysis.run import Run


@dataclass(frozen=True)
class Column[Item]:
    name: str
    type: str
    description: str
    # Without this, the value is the item's attribute of the same name.
    value: Callable[[Run, Item], object] | None = None


@dataclass(frozen=True)
class Table[Item]:
    name: str
    description: str
    # What a run has one row for. None for a view, which `sql/NAME.sql` computes from the tables.
    items: Callable[[Run], Iterable[Item]] | None
    columns: tuple[Column[Item], ...]

    def rows(self, run: Run) -> Iterator[dict[str, object]]:
        for item in self.items(run) if self.items else ():
            yield {
                column.name: column.value(run, item) if column.value else getattr(item, column.name)
                for column in self.columns
            }

    def definition(self) -> str:
        if self.items:
            columns = ", ".join(f'"{column.name}" {column.type}' for column in self.columns)
            return f"CREATE TABLE {self.name} ({columns})"
        columns = ", ".join(f'"{each.name}"::{each.type} AS "{each.name}"' for each in self.columns)
        return f"CREATE VIEW {self.name} AS SELECT {columns} FROM ({sql_file(self.name)})"


def sql_file(name: str) -> str:
    return (files("playhead_analysis") / "sql" / f"{name}.sql").read_text(encoding="utf-8")


def reference(tables: Iterable[Table[Any]]) -> str:
    """The text of docs/tables.md."""
    lines = [
        "# Tables",
        "",
        "What [`playhead sql`](analysis.md#sql) queries. A value that the traffic does not give is",
        "NULL, never 0. Times are in UTC.",
        "",
        "This page is generated: `python -m playhead_analysis.tables > docs/tables.md`.",
    ]
    for table in tables:
        lines += ["", f"## {table.name}", "", table.description, ""]
        lines += ["| Column | Type | Meaning |", "|-|-|-|"]
        lines += [f"| `{each.name}` | {each.type} | {each.description} |" for each in table.columns]
    return "\n".join(lines) + "\n"
