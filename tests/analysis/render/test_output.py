import csv
import io
import json
from decimal import Decimal

import pytest
from markdown_it import MarkdownIt

from playhead_analysis.render.cells import fenced
from playhead_analysis.render.formats import render
from playhead_analysis.render.rows import Format, Rows, Screen

TEXTS = ["[bold]a|b\\|`c` <i>*d*</i> _e_ &amp; [f](g)", "=1+1", "\x1b[31m\x9b\u202e\ud83d\r"]
ROWS = Rows(["text", "number"], [(text, -1) for text in TEXTS])


@pytest.mark.parametrize("format", Format)
def test_no_format_lets_a_control_character_through(format):
    assert render(ROWS, format, Screen()).replace("\n", "").isprintable()


def test_json_gives_values_back():
    assert [row["text"] for row in json.loads(render(ROWS, Format.JSON, Screen()))] == TEXTS
    odd = Rows(["a", "a", "b"], [(float("nan"), Decimal("1.5"), {1: b"x"})])
    assert json.loads(render(odd, Format.JSON, Screen())) == [
        {"a": None, "a_1": 1.5, "b": {"1": "eA=="}}
    ]


def test_csv_disarms_formulas_and_leaves_numbers():
    lines = list(csv.reader(io.StringIO(render(ROWS, Format.CSV, Screen()))))
    assert lines[1:3] == [[TEXTS[0], "-1"], ["'=1+1", "-1"]]


def test_markdown_cells_stay_text():
    tokens = MarkdownIt().enable("table").parse(render(ROWS, Format.MARKDOWN, Screen()))
    cells = [[(c.type, c.content) for c in token.children] for token in tokens if token.children]
    assert cells[2:4] == [[("text", TEXTS[0])], [("text", "-1")]]


def test_a_code_block_cannot_be_closed_from_inside():
    [token] = MarkdownIt().parse(fenced("a\n```\n# b"))
    assert token.content == "a\n```\n# b\n"


def test_a_table_is_cropped_only_on_a_terminal():
    rows = Rows(["text", "cost"], [("語" * 200, 0.00001 + 0.00002), ("a\nb", None)])
    assert "語" * 200 in render(rows, Format.TABLE, Screen())
    assert render(rows, Format.TABLE, Screen(width=30)).splitlines() == [
        "text                      cost",
        "─────────────────────  ───────",
        "語語語語語語語語語語…  0.00003",
        "a\\nb                      NULL",
    ]


def test_a_table_too_wide_for_the_terminal_becomes_records():
    rows = Rows(["first_column", "second"], [(1, 2)])
    assert render(rows, Format.TABLE, Screen(width=15)) == "first_column  1\nsecond        2\n"


def test_a_cropped_name_keeps_its_end():
    rows = Rows(["name"], [("deep/" * 20 + "refund",)])
    assert render(rows, Format.TABLE, Screen(width=22)).endswith("\n…deep/deep/deep/refund\n")
