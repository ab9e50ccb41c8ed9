"""Each profile lets its agent's own noise differ, and not a word beside it."""

import json
from pathlib import Path

import pytest

from playhead_analysis.diff.comparison import compare
from playhead_analysis.diff.rules import DiffRules
from playhead_analysis.run import AnalysedRun
from playhead_core.equivalence import Equivalence
from playhead_core.exchange import Request
from playhead_replayer.matching.matcher import Hit, Matcher
from tests.analysis.traffic import Agent, exchange

MESSAGES = "https://api.anthropic.com/v1/messages"
RESPONSES = "https://api.openai.com/v1/responses"
GENERATE = "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent"


def said(*texts, **fields):
    return MESSAGES, {
        "model": "m",
        "messages": [{"role": "user", "content": each} for each in texts],
    } | fields


def output(text, **fields):
    item = {"type": "function_call_output", "call_id": "c", "output": text}
    return RESPONSES, {"model": "m", "input": [item | fields]}


def printed(text):
    return output([{"type": "input_text", "text": each} for each in ("Output:\n", text)])


def parts(*parts):
    return GENERATE, {"contents": [{"role": "user", "parts": list(parts)}]}


def shell_result(text):
    return parts({"functionResponse": {"name": "sh", "response": {"output": text}}})


# A profile, a request with HOLE and WORD in it, and what two runs have for HOLE.
SAMPLES = [
    ("claude", said("WORD", metadata={"user_id": "HOLE"}), "one device", "another"),
    ("claude", said("hi", system="x-anthropic-billing-header: cch=HOLE; by=WORD;"), "984c3", "05e83"),
    ("claude", said(" - Primary working directory: /w\n - OS Version: HOLE\n - Mood: WORD"), "Linux 6", "Darwin 25"),
    ("claude", said("# gitStatus\nA note.\n\nCurrent branch: HOLE\n\nWORD"), "a\nRecent commits:\nc83b3a0 One", "b\n?? cassettes/\nRecent commits:\n1234abc Two\nc83b3a0 One"),
    ("claude", said("WORD\nagentId: HOLE (reach it as 'HOLE')"), "a" + "1" * 16, "a" + "2" * 16),
    ("claude", said("WORD <usage>duration_ms: HOLE</usage>"), "1092", "7"),
    ("codex", output("WORD", id="fco_HOLE"), "1", "2"),
    ("codex", output("Chunk ID: HOLE\nProcess exited with code 0\nOutput:\nWORD"), "c528e0", "05f54b"),
    ("codex", output("Script completed\nWall time HOLE seconds\nOutput:\nWORD"), "0.4", "12.0"),
    ("codex", printed('{"chunk_id":"ab5aef","wall_time_seconds":HOLE,"output":"WORD"}'), "0.011", "8e-6"),
    ("codex", output("<environment_context><timezone>HOLE</timezone>WORD</environment_context>"), "Etc/UTC", "Asia/Tokyo"),
    ("gemini", parts({"text": "**Directory Structure:**\n\nShowing up to 9.\n\n/w/\n└───HOLE\n\nWORD"}), "a.partial", "a\n└───b"),
    ("gemini", shell_result("Output: WORD\nProcess Group PGID: HOLE"), "185", "20417"),
    ("opencode", said("<env>\n  Platform: HOLE\n  Mood: WORD\n</env>"), "linux", "darwin"),
    ("kilo", said('<task id="ses_HOLE">WORD</task>'), "d540ffeQ", "e651aaZ9"),
    ("copilot", said("<environment_context>\n* Available tools: HOLE\nWORD</environment_context>"), "git", "git, gh"),
    ("mini", said("<system_information>\nHOLE\n</system_information>\nWORD"), "Linux 6.1 x86_64", "Darwin 25 arm64"),
    ("pi", said("hi", system="WORD HOLE/@mariozechner/pi-coding-agent/docs"), "/usr/lib/node_modules", "/opt/n"),
]  # fmt: skip
# The same words, where the agent did not write them.
OUT_OF_PLACE = [
    ("claude", said("x-anthropic-billing-header: cch=HOLE;"), "984c3", "05e83"),
    ("claude", said("The report says\n - Platform: HOLE"), "linux", "darwin"),
    ("claude", said("Current branch: HOLE\nRecent commits:\nc83b3a0 One"), "a", "b"),
    ("claude", said("duration_ms: HOLE"), "1092", "7"),
    ("codex", output("Wall time: 1 seconds\nOutput:\nWall time: HOLE seconds\nOutput:"), "1", "2"),
    ("codex", output("Wall time: 1 seconds\nProcess exited with code HOLE\nOutput:"), "0", "1"),
    ("codex", output('{"chunk_id":"ab5aef","wall_time_seconds":1,"exit_code":HOLE}'), "0", "1"),
    ("gemini", shell_result("Process Group PGID: HOLE\nProcess Group PGID: 9"), "1", "2"),
    ("mini", said("a", "b", "<system_information>\nHOLE\n</system_information>"), "1", "2"),
    ("opencode", said("OS: HOLE, Shell: bash"), "linux", "darwin"),
]


def run(profile, *requests, hole="", word="dry"):
    agent = Agent()
    agent.header.setup.agent = profile
    for url, body in requests:
        text = json.dumps(body).replace("HOLE", json.dumps(hole)[1:-1]).replace("WORD", word)
        agent.add(exchange(Request("POST", url, [], json.loads(text)), {}))
    return agent.cassette


def play(recorded, live, exact=False):
    """The matcher, if every request was a hit."""
    matcher = Matcher(recorded, Equivalence(recorded, live.header, exact=exact), in_turn=False)
    for each in live.exchanges:
        if not isinstance(hit := matcher.find(matcher.canonical("model", each.request, 0)), Hit):
            return None
        matcher.play(hit)
    return matcher


def changes(*cassettes, **rules):
    return compare(
        *(AnalysedRun("run", Path("run"), each) for each in cassettes), DiffRules(**rules)
    )


@pytest.mark.parametrize(("profile", "asked", "old", "new"), SAMPLES)
def test_noise_is_no_miss_and_no_change_but_a_word_is(profile, asked, old, new):
    recorded, live = run(profile, asked, hole=old), run(profile, asked, hole=new)
    assert play(recorded, live)
    assert not changes(recorded, live)
    reworded = run(profile, asked, hole=new, word="icy")
    assert not play(recorded, reworded)
    assert changes(recorded, reworded)
    assert not play(recorded, live, exact=True)
    assert not play(run(None, asked, hole=old), run(None, asked, hole=new))


@pytest.mark.parametrize(("profile", "asked", "old", "new"), OUT_OF_PLACE)
def test_what_only_looks_like_noise_is_a_miss(profile, asked, old, new):
    assert not play(run(profile, asked, hole=old), run(profile, asked, hole=new))


SLOW = "One of your commands was slow. From now on, make slow commands finish sooner. Be quick."


def reminded(*texts, role="system"):
    messages = [{"role": "user", "content": [{"type": "text", "text": "WORD"}]}]
    if texts:
        messages.append({"role": role, "content": [{"type": "text", "text": "\n\n".join(texts)}]})
    messages[-1]["content"][0]["cache_control"] = {"type": "ephemeral"}
    return MESSAGES, {"model": "m", "messages": messages}


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (reminded(SLOW), reminded(), True),
        (reminded("A task ended."), reminded("A task ended.", SLOW), True),
        (reminded("A task ended.", SLOW), reminded(), False),
        (reminded(f"Stop. {SLOW}"), reminded(), False),
        (reminded(SLOW, role="user"), reminded(), False),
    ],
)
def test_only_a_reminder_that_time_brings_may_come_and_go(old, new, is_same):
    recorded, live = run("claude", old), run("claude", new)
    assert bool(play(recorded, live)) == is_same
    assert bool(changes(recorded, live)) != is_same
    assert not play(recorded, live, exact=True)
    assert not play(recorded, run("claude", new, word="icy"))


def test_an_exact_diff_uses_no_profile():
    profile, asked, old, new = SAMPLES[2]
    assert changes(run(profile, asked, hole=old), run(profile, asked, hole=new), exact=True)


def test_a_subagents_id_is_paired_one_to_one_and_rebound():
    def delegations(*ids):
        return run("opencode", said(*(f'<task id="ses_{each}">' for each in ids)))

    matcher = play(delegations("aaa", "bbb"), delegations("xxx", "yyy"))
    assert matcher.equivalence.rebinder.rebind_text("resume ses_bbb") == "resume ses_yyy"
    assert not play(delegations("aaa", "bbb"), delegations("xxx", "xxx"))


def test_only_a_side_call_may_go_unplayed():
    title, work = said("Generate a title for this conversation:"), said("Fix it", "now")
    recorded = run("opencode", work, title)
    assert not any(each.must_be_played for each in play(recorded, run("opencode", work)).recordings)
    assert not changes(recorded, run("opencode", work))
    assert any(each.must_be_played for each in play(recorded, run("opencode", title)).recordings)


def test_an_old_cassette_gains_from_a_profile_named_at_replay():
    profile, asked, old, new = SAMPLES[0]
    recorded, live = run(None, asked, hole=old), run(profile, asked, hole=new)
    assert play(recorded, live)
    assert not changes(recorded, live)
