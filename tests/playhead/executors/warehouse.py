"""Cassettes of every kind, and what an export of them must hold."""

from datetime import UTC, datetime
from pathlib import Path

import psutil
from typer.testing import CliRunner

import playhead
from playhead_analysis.db.tables import TABLES
from playhead_core.trial import Checked, Trial
from tests.analysis.traffic import Agent, refund
from tests.support.cli import app


def lay_out_cassettes():
    """In the working folder: two months, and a run with no date."""
    refund().save(Path("cassettes/refund.cassette"))
    odd = Agent("\ud83d it's", seed=2**70).turn("f", {"cut": "\ud83d"}, "No.", isError=True)
    odd.model(("id", "own", {})).ask({"error": {"message": "Slow down."}}, 429)
    odd.save(Path("cassettes/more/odd.cassette"))
    judged = refund(amount=5, mode="replay")
    judged.header.started_at = datetime(2026, 2, 28, 23, 59, tzinfo=UTC)
    check = Checked(
        assertion="a", kind="run", required=True, verdict="FAIL", message="", evidence=[1, 2]
    )
    judged.footer.trial = Trial(scenario="s", agent="bot", verdict="FAIL", checks=[check])
    judged.save(Path("cassettes/judged.cassette"))
    undated = refund(mode="import")
    undated.header.started_at = None
    undated.save(Path("cassettes/undated.jsonl"))


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def export(*arguments, out="warehouse"):
    return invoke("export", *arguments, "--to", "parquet", "--out", out)


def contents(*paths):
    """Each table's columns, with their types, and its rows."""
    connection, found = playhead.connect(paths), {}
    for table in TABLES:
        rows = connection.execute(f"from {table.name}").fetchall()
        found[table.name] = str(connection.description), sorted(map(repr, rows))
    return found


def files_in(folder):
    return {
        each.relative_to(folder).as_posix(): each.read_bytes()
        for each in Path(folder).rglob("*")
        if each.is_file()
    }


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
