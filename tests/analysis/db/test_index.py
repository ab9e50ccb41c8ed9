import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

import playhead
from playhead.project.loading import progress
from playhead_analysis.db import index
from playhead_core import cassette
from tests.analysis.traffic import Agent, refund

CALLS = "select name, tool_calls from run_metrics order by name"
BOTH = [("a", 2), ("old/b", 2)]


@pytest.fixture(autouse=True)
def read(tmp_path, monkeypatch):
    """The names of the cassettes that have been read, in a project that has two."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    refund().save(Path("cassettes/a.cassette"))
    refund().save(Path("cassettes/old/b.cassette"))
    names, load = [], cassette.load
    monkeypatch.setattr(cassette, "load", lambda path: names.append(path.stem) or load(path))
    return names


def query(sql=CALLS, paths=None):
    with playhead.connect(paths) as connection:
        return connection.execute(sql).fetchall()


def index_file():
    [file] = Path(".playhead/index").glob("*.duckdb*")
    return file


def test_only_changed_files_are_read_again(read):
    assert (query(), query(), read) == (BOTH, BOTH, ["a", "b"])
    changed = Path("cassettes/a.cassette")
    before = changed.stat()
    Agent().save(changed)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("cassettes/old/b.cassette").rename("cassettes/c.cassette")
    assert (query(), read[2:]) == ([("a", 0), ("c", 2)], ["a", "c"])
    assert query("select count(*) from stored.runs") == [(2,)]


def test_a_query_sees_only_its_paths_and_names_runs_after_them(read):
    query()
    seen = "select name, path, (select count(*) from tool_calls) from runs"
    assert query(seen, Path("cassettes/old")) == [("b", "cassettes/old/b.cassette", 2)]
    assert query(paths=["a", "*/*/b.*"]) == [("a", 2), ("cassettes/old/b", 2)]
    assert read == ["a", "b"]


@pytest.mark.parametrize("damage", [lambda old: old[:9000], lambda old: old[:-9] + b"scribbled"])
def test_a_damaged_index_is_rebuilt(read, damage):
    query()
    index_file().write_bytes(damage(index_file().read_bytes()))
    Path(".playhead/index/draft-of-a-crash.duckdb").touch()
    assert (query(), query(), read) == (BOTH, BOTH, ["a", "b"] * 2)
    assert not index_file().name.startswith("draft")


def test_new_code_or_prices_outdate_the_index(read, monkeypatch):
    cost = "select cost_usd from run_metrics"
    assert query(cost, "a") == [(0.0105,)]
    Path("playhead.toml").write_text("prices.'gpt-*' = {input = 1, output = 0}")
    assert query(cost, "a") == [(0.003,)]
    monkeypatch.setattr(index, "_code_digest", lambda: b"the next release")
    assert (query(cost, "a"), read) == ([(0.003,)], ["a"] * 3)


@pytest.mark.parametrize("obstacle", ["no folder", "no lock", "no room"])
def test_the_index_is_not_needed(monkeypatch, obstacle):
    def refuse(*_):
        raise OSError("no room")

    # Permissions would not stop a test that runs as root.
    if obstacle == "no folder":
        Path(".playhead").touch()
    elif obstacle == "no lock":
        Path(".playhead/index/lock").mkdir(parents=True)
    else:
        monkeypatch.setattr(index.IndexFolder, "publish", refuse)
    assert query() == BOTH
    assert not list(Path().rglob("*.duckdb*"))


def test_an_open_connection_keeps_its_tables_and_blocks_nobody():
    earlier = playhead.connect()
    Agent().save(Path("cassettes/a.cassette"))
    command = [sys.executable, "-m", "playhead", "sql", CALLS, "--format", "csv"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split()[1:] == ["a,0", "old/b,2"]
    assert earlier.cursor().execute(CALLS).fetchall() == BOTH


def test_commands_at_once_share_the_work(read):
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(lambda paths: query(paths=paths), [None, "a", None]))
    assert (found, sorted(read)) == ([BOTH, [("a", 2)], BOTH], ["a", "b"])


def test_sql_cannot_change_the_index():
    with playhead.connect() as connection:
        for statement in ("delete from tool_calls", "delete from stored.tool_calls"):
            with pytest.raises(duckdb.Error):
                connection.execute(statement)
        connection.execute("create table mine as from tool_calls; drop view tool_calls")
        assert connection.execute("select count(*) from mine").fetchall() == [(4,)]
    assert query() == BOTH


def test_a_damaged_cassette_is_named_and_the_rest_are_kept(read):
    for name in ("0", "z"):
        Path(f"cassettes/{name}.cassette").write_text("not one")
    with pytest.raises(playhead.PlayheadError, match=r"0.cassette is not a .*; 1 other cassette"):
        query()
    assert (query(paths="cassettes/old"), read) == ([("b", 2)], ["0", "a", "z", "b"])


def test_connect_warns_of_a_recording_that_did_not_finish():
    agent = refund()
    agent.footer = None
    agent.save(Path("cut.cassette"))
    with pytest.warns(UserWarning, match="cut.cassette did not finish"):
        assert query(paths="cut") == [("cut", 2)]


def test_progress_is_shown_only_on_a_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stderr := io.StringIO())
    assert (list(progress("ab")), stderr.getvalue()) == (["a", "b"], "")
    monkeypatch.setattr(stderr, "isatty", lambda: True)
    index.open_database([("a", Path("cassettes/a.cassette"))], None, {}, progress)
    assert "Reading 1 cassette" in stderr.getvalue()


def test_nothing_is_imported_before_it_is_needed():
    query()
    script = """
import sys
before = set(sys.modules)
import playhead
print(*set(sys.modules) - before)
playhead.connect()
print(*sys.modules.keys() & {"genai_prices", "pydantic", "playhead_core.protocols.dialects"})
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "playhead\n\n"
