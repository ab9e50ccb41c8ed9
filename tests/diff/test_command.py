import csv
import io
import json

import pytest
from typer.testing import CliRunner

from playhead.cli import app
from tests.analysis.traffic import refund


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    refund().save(tmp_path / "cassettes/refund.cassette")
    refund(amount=25, answer="Done.").save(tmp_path / "today.cassette")
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def data(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


def test_show_gives_the_timeline_and_one_exchange():
    assert 'lookup {"order": 7} → {"total": 20}' in run("show", "refund").stdout
    assert [row["target"] for row in data("show", "refund")[:2]] == ["shop", "gpt-4o-2024-08-06"]
    assert '"content": "Refund order 7."' in run("show", "refund", "1").stdout
    assert data("show", "refund", "5")["answer"]["text"] == "Refunded."


def test_diff_leads_with_the_first_divergence():
    done = run("diff", "refund", "today.cassette")
    assert done.exit_code == 1
    assert done.stdout.splitlines()[:9] == [
        "refund: behaviour differs (arguments 1, text 1)",
        "",
        "First divergence:",
        "~ tool refund (shop), seq 3",
        "    arguments: amount: 20 → 25",
        "",
        "Then:",
        "~ model gpt-4o-2024-08-06, seq 5",
        '    text: answer: "Refunded." → "Done."',
    ]
    rows = csv.DictReader(io.StringIO(run("diff", "refund", "today", "--format", "csv").stdout))
    assert [(row["where"], row["after"]) for row in rows] == [("amount", "25"), ("answer", "Done.")]


def test_other_wording_is_shown_and_passes(tmp_path):
    refund(answer="All done.").save(tmp_path / "reworded.cassette")
    done = run("diff", "refund", "reworded", "--format", "markdown")
    assert (done.exit_code, "All done." in done.stdout) == (0, True)
    assert run("diff", "refund", "refund").stdout.startswith("refund: no changes\n")


def test_folders_are_paired_by_name(tmp_path):
    refund().save(tmp_path / "new/refund.jsonl")
    assert run("diff", "cassettes", "new").exit_code == 0
    refund().save(tmp_path / "new/extra.cassette")
    found = data("diff", "cassettes", "new")
    assert [(each["name"], each["fails"]) for each in found["runs"]] == [
        ("extra", True),
        ("refund", False),
    ]
    assert "extra: only in the candidate" in run("diff", "cassettes", "new").stdout
