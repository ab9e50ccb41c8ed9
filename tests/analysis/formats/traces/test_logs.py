"""Claude Code's and Codex's logs, in which each call must count once."""

import codecs
import gzip
import json
from pathlib import Path

import pytest

import playhead
from playhead_analysis.formats import traces
from playhead_analysis.formats.traces import conversion
from playhead_analysis.formats.traces.model import Tally
from playhead_core.cassette.reading import read_records
from playhead_core.cassette.records import RequestRecord
from playhead_core.secrets import Secrets
from tests.analysis.formats.traces.importing import CALLS, TOOLS, Imported
from tests.analysis.formats.traces.logs import SONNET, ClaudeLog, CodexLog
from tests.support.project import Project, stored_bytes


def session(name="s"):
    return ClaudeLog(name).user("Fix it").turn("Read", {"path": "a"}, "text", said="Looking.")


def test_a_reply_on_several_lines_is_one_call_with_every_tool_and_its_last_count():
    log = ClaudeLog("s").user("Fix it").say(1, "Looking.").call(1, "a", "Read", {"path": "a"})
    log.result("a", "no such file", failed=True).call(1, "b", "mcp__shop__find", {}, output=40)
    log.result("b", "found").say(2, "Done.", 5).say(3, "No response", model="<synthetic>")
    imported = Imported(log.line("hologram").save(Path("s.jsonl")))
    assert imported.sql(CALLS) == [(100, 40, "Looking."), (100, 5, "Done.")]
    assert imported.sql("select kind, server, tool, outcome from tool_calls order by position") == [
        ("function", None, "Read", "error"),
        ("mcp", "shop", "find", "ok"),
    ]
    assert "1 record of unknown type: 1 hologram" in imported.said
    unknown = "select distinct duration_ms, first_byte_ms, http_status, streamed, reasoning_tokens"
    assert imported.sql(f"{unknown} from model_calls join exchanges using (seq)") == [(None,) * 5]
    figures = "select model_ms, offered_tools, schema_share, round(cost_usd, 6) from run_metrics"
    assert imported.sql(figures) == [(None, None, None, 0.000799)]
    assert imported.sql("select trace, git_branch from runs") == [("claude-code", "main")]


def test_an_api_error_is_a_failed_call_that_is_counted_once_and_is_in_no_prompt():
    log = ClaudeLog("s").user("Go")
    log.line("system", subtype="api_error", error={"status": 529, "message": "Overloaded"})
    log.say(1, "A").user("More")
    for at, text in enumerate(("API Error: 500 Oops", "Please run /login"), 2):
        log.say(at, text, 0, model="<synthetic>").lines[-1]["isApiErrorMessage"] = True
    log.save(Path("logs/a.jsonl"))
    log.user("Again").say(4, "B").save(Path("logs/resumed.jsonl"))
    imported = Imported("logs")
    calls = "select http_status, text from exchanges join model_calls using (run_id, seq)"
    assert imported.sql(f"{calls} order by started_at") == [
        (529, None),
        (None, "A"),
        (500, None),
        (None, "B"),
    ]
    figures = "select turns, unmetered_calls, input_tokens from run_metrics where name = 'a'"
    assert imported.sql(figures) == [(1, 0, 100)]
    assert imported.prompt(2) == ["Go", "A", "More"]


def test_a_newer_log_has_the_system_prompt_the_tools_and_the_time():
    log = ClaudeLog("s").user("Fix it")
    log.line(
        "api-request-shape", shapeHash="h", shape={"system": "Code.", "tools": [{"name": "Read"}]}
    )
    log.line("api-request", shapeHash="h", params={"model": SONNET}).say(1, "A").say(1, "B")
    imported = Imported(log.save(Path("s.jsonl")))
    assert imported.prompt(0) == ["Code.", "Fix it"]
    assert imported.sql("select offered_tools, model_ms from run_metrics") == [(1, 2000)]


def test_a_sub_agent_is_in_its_session_and_its_copy_of_the_parent_is_not_counted():
    main = ClaudeLog("s").user("Count").call(1, "t", "Task", {"subagent_type": "Explore"})
    side = ClaudeLog("s", 2, agent="a1").say(1, "Copied").user("Crates?").say(2, "Twelve.")
    main.second = 10
    main.result("t", "Twelve.", agentId="a1").say(3, "There are twelve.")
    side.save(Path("s/subagents/agent-a1.jsonl"))
    imported = Imported(main.save(Path("s.jsonl")))
    assert [text for *_, text in imported.sql(CALLS)] == [None, "Twelve.", "There are twelve."]
    roles = "select role, parent_position from conversations order by conversation"
    assert imported.sql(roles) == [("main", None), ("subagent", 0)]


def test_a_resumed_session_counts_only_its_own_calls():
    first = session().say(9, "Done.")
    first.save(Path("logs/z.jsonl"))
    first.user("More").say(10, "Again.").save(Path("logs/a.jsonl"))
    imported = Imported("logs")
    assert imported.sql(
        "select name, count(*) from model_calls join runs using (run_id) group by all order by all"
    ) == [("a", 1), ("z", 2)]


def test_prompts_follow_a_rewind_and_a_compaction_and_no_result_is_lost():
    log = ClaudeLog("s").user("One").say(1, "A")
    fork = log.last
    log.user("Two").call(2, "t", "Bash", {}).result("t", "ran").last = fork
    log.user("Three").say(3, "C").line("system", subtype="compact_boundary")
    imported = Imported(log.user("Summary").say(4, "D").save(Path("s.jsonl")))
    assert [imported.prompt(seq) for seq in (3, 4)] == [["One", "A", "Three"], ["Summary"]]
    assert imported.sql(TOOLS) == [("Bash", "{}", "ran", "ok")]


def test_codex_counts_a_total_only_when_it_moves():
    log = CodexLog("s").user("Fix it").turn("exec_command", {"cmd": "ls"}, "a.txt", said="Looking.")
    ended = {"call_id": "call_4", "exit_code": 2, "duration": {"secs": 0, "nanos": 250_000_000}}
    log.line("event_msg", type="exec_command_end", **ended).line("event_msg", type="token_count")
    imported = Imported(log.say("Done.").count(200, 5).save(Path("s.jsonl")))
    assert imported.sql(CALLS) == [(100, 20, "Looking."), (200, 5, "Done.")]
    tools = "select kind, result, outcome, duration_ms, model_seq from tool_calls"
    assert imported.sql(tools) == [("function", "a.txt", "error", 250, 0)]
    assert imported.prompt(2) == ["Code.", "Fix it", "Looking."]


def test_older_codex_writes_the_count_first_and_newer_writes_it_twice():
    old = CodexLog("a").user("Go").count().call("1", "ls", {}).result("1", "x")
    old.call("2", "pwd", {}).result("2", "y").count(200, 5).say("Done.").save(Path("old.jsonl"))
    new = CodexLog("b").user("Go")
    for at, given in enumerate((100, 200)):
        usage = {"input_tokens": given, "cached_input_tokens": 90, "output_tokens": 20}
        new.say("Hm.").line("token_usage_record", response_id=f"r{at}", usage=usage).count(given)
    assert Imported("old.jsonl").sql(CALLS) == [(100, 20, None), (200, 5, "Done.")]
    imported = Imported(new.save(Path("new.jsonl")), out="two")
    assert imported.sql(CALLS) == [(100, 20, "Hm."), (200, 20, "Hm.")]


@pytest.mark.parametrize("told_by", ["the parent", "an ordinal", "the time"])
def test_a_codex_sub_agent_does_not_count_its_parents_calls_again(told_by):
    parent = CodexLog("p").user("Go").turn("spawn_agent", {}, '{"agent_id": "c"}', said="Asking.")
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "p"}}}
    child = CodexLog("c", 20, source=source)
    child.lines += [line | {"timestamp": child.lines[0]["timestamp"]} for line in parent.lines]
    child.total, own_from = parent.total, len(child.lines)
    child.user("Count").say("Twelve.").count(300, 7)
    if told_by == "an ordinal":
        child.lines = [line | {"ordinal": at} for at, line in enumerate(child.lines)]
        child.lines[0]["payload"]["subagent_history_start_ordinal"] = own_from
        child.lines[0]["timestamp"] = "2026-02-01T00:00:00Z"
    child.save(Path("logs/c.jsonl"))
    if told_by != "the parent":
        assert Imported("logs").sql(CALLS) == [(300, 7, "Twelve.")]
        return
    parent.save(Path("logs/p.jsonl"))
    imported = Imported("logs")
    assert imported.sql(CALLS) == [(100, 20, "Asking."), (300, 7, "Twelve.")]
    assert imported.sql("select parent_position from conversations where role = 'subagent'") == [
        (0,)
    ]


def test_a_log_is_read_however_it_was_saved_and_wherever_it_was_cut():
    data = session().say(9, "Déjà.").save(Path("plain")).read_bytes()
    forms = {
        "marked.jsonl": codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n\r\n"),
        "wide.jsonl": data.decode().encode("utf-16"),
        "packed.jsonl.gz": gzip.compress(data),
        "array.json": json.dumps([*map(json.loads, data.splitlines())], indent=2).encode(),
        "python.jsonl": data.replace(b'"output_tokens": 1}', b'"output_tokens": NaN}'),
        "cut.jsonl": data + data[:50],
        "damaged.jsonl": data[9:60] + b"\n" + data,
    }
    for name, content in forms.items():
        Path(name).write_bytes(content)
        said = Imported(name).said
        assert "2 exchanges (2 model)" in said, name
        assert ("cut last lines: 1" in said) == (name == "cut.jsonl")
        assert (f"unreadable lines of {name}: 1" in said) == (name == "damaged.jsonl")


def test_other_json_lines_are_skipped_in_a_folder_and_refused_by_name():
    session().save(Path("logs/s.jsonl"))
    Path("logs/history.jsonl").write_text('{"display": "hi"}\n{"display": "bye"}\n')
    Path("logs/s/tool-results").mkdir(parents=True)
    Path("logs/s/tool-results/t.json").write_text('[{"type": "te')
    assert "skipped 1 other JSON file" in Imported("logs").said
    assert "nor a trace of a known format" in Imported("logs/history.jsonl", code=2).said


def test_a_credential_is_removed_even_before_it_is_named():
    value, key = "q8Zr4TkW1vXy7LmN3pQs", "sk-ant-api03-" + "Zq8x7Lm3Np" * 9
    log = ClaudeLog("s").user(f"Try {value}").turn("Bash", {}, f"DB_PASSWORD={value}", said="Hm.")
    imported = Imported(log.turn("Bash", {}, key, said="And.").save(Path("s.jsonl")))
    stored = stored_bytes(Path("out/s.cassette"))
    assert b"DB_PASSWORD" in stored
    assert value.encode() not in stored
    assert key.encode() not in stored
    assert "scrubbed 2 secrets" in imported.said
    assert [each.name for each in Path().glob(".playhead-import*")] == []


def test_a_trace_is_not_replayed():
    Imported(session().save(Path("s.jsonl")))
    refused = Project(Path.cwd()).run("replay", "out/s.cassette", "--", "touch", "ran", code=2)
    assert "does not hold the requests as they were sent" in " ".join(refused.stderr.split())
    assert not Path("ran").exists()


def test_each_request_stores_only_what_is_new_and_a_huge_session_still_loads(monkeypatch):
    monkeypatch.setattr(conversion, "MOST_EXPANDED_ITEMS", 2000)
    log = ClaudeLog("s").user("Go")
    for at in range(60):
        log.turn("Read", {"line": at}, f"text {at}", said="Next.")
    [(_, job)] = traces.plan([traces.survey(log.save(Path("s.jsonl")), Tally(), Path("spool"))])
    conversion.write(next(job.read(Tally())), "claude-code", Path("out/s.cassette"), Secrets())
    with Path("out/s.cassette").open("rb") as file:
        bodies = [each.json for each in read_records(file) if isinstance(each, RequestRecord)]
    assert {len(body["messages"]) for body in bodies[1:60]} == {2}
    assert ["continues" in bodies[at] for at in (20, 59)] == [False, True]
    answered = "select count(*) from tool_calls where outcome = 'ok'"
    assert playhead.connect("out").execute(answered).fetchall() == [(60,)]


def test_a_log_is_read_no_further_than_its_steps_are():
    log = ClaudeLog("s").user("Go")
    for _ in range(30):
        log.turn("Read", {}, "x" * 100_000, said="Next.")
    path, read = log.save(Path("s.jsonl")), []
    [(_, job)] = traces.plan([traces.survey(path, Tally(), Path("spool"))])
    next(iter(next(job.read(Tally(read.append))).steps))
    assert 0 < sum(read) < path.stat().st_size / 3


def test_large_logs_are_read_by_several_processes():
    for name in "ab":
        ClaudeLog(name).user("word " * 900_000).say(1, name).save(Path(f"logs/{name}.jsonl"))
    assert Imported("logs").sql("select text from model_calls order by 1") == [("a",), ("b",)]
