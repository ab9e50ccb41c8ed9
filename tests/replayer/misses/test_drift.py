"""Results that differ beyond known noise: how a miss tells of them, and when they are allowed."""

import json

import pytest

from playhead_replayer.misses.diagnosis import Diagnosis
from tests.core.equivalence.test_noise import NEW_ID, OLD_ID
from tests.replayer.offline import Replayer, chat, recording
from tests.replayer.own_tools import DIALECTS, anthropic, replayed, reporting

PASSED, FAILED = "..\n2 passed in 0.12s", "FF\n2 failed in 0.31s"
KEY = "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----"


def failing(replayer):
    return [*filter(replayer.matcher.equivalence.results.fails_run, replayer.matcher.drifts)]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_miss_names_the_tool_and_its_command_and_shows_the_lines(dialect):
    (said,) = replayed("pytest -q | tail -3", PASSED, FAILED, dialect).said
    assert said.splitlines()[1:] == [
        "Nearest: exchange 0, which differs in the result of bash `pytest -q | tail -3`, "
        "which went from success to an error",
        "  - ..",
        "  + FF",
        "  - 2 passed in 0.12s",
        "  + 2 failed in 0.31s",
        "If that is meant, record again: playhead record run -- agent",
    ]


def test_a_miss_leaves_out_the_lines_that_are_only_noise():
    (said,) = replayed("find .", "./a\n./b\nDone in 1s", "./c\n./b\n./a\nDone in 2s").said
    assert said.splitlines()[2:3] == ["  + ./c"]
    assert "Done" not in said
    assert "use --allow-drift" in said


def test_a_long_change_shows_its_start_and_its_end():
    (said,) = replayed("make", "ok", "\n".join(f"line {n}" for n in range(500))).said
    assert len(said.splitlines()) < 20
    assert "488 more changed lines" in said
    assert "+ line 499" in said


def test_a_changed_line_shows_no_part_of_a_secret():
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    (said,) = replayed("./keys", "none", KEY.format(body)).said
    assert "+ ****" in said
    assert body[:12] not in said


@pytest.mark.parametrize("dialect", DIALECTS)
def test_allowed_drift_is_served_and_fails_only_if_the_status_changed(dialect):
    for old, new, fails in [("3 rows", "4 rows", 0), (PASSED, FAILED, 1), (FAILED, PASSED, 1)]:
        replayer = replayed("make", old, new, dialect, allow_drift=True)
        counts = replayer.playback.hits, len(replayer.matcher.drifts), len(failing(replayer))
        assert counts == (1, 1, fails)


def test_drift_is_allowed_only_inside_results():
    assert not Replayer(recording(chat("3 rows")), allow_drift=True).played(chat("4 rows"))[0]
    replayer = Replayer(recording(reporting("make a", "3 rows")), allow_drift=True)
    assert replayer.played(reporting("make b", "4 rows")) == [None]


def test_a_volatile_result_is_listed_and_fails_only_by_the_apis_flag():
    replayer = replayed("pytest | tail", PASSED, FAILED, volatile_results=["bash"])
    assert not failing(replayer)
    assert "  + 2 failed in 0.31s" in replayer.playback.reporter.drifts()
    replayer = Replayer(recording(anthropic("run", {}, "a")), volatile_results=["run"])
    replayer.hear(anthropic("run", {}, "a", is_error=True))
    assert replayer.playback.reporter.drifts()[0].endswith("to an error. That fails the run.")


@pytest.mark.parametrize("rules", [{"allow_drift": True}, {"volatile_results": ["bash"]}])
def test_ids_are_still_paired_in_a_result_that_drifts(rules):
    old, new = f"Made {OLD_ID}\n/tmp/tmp.Xk3Lq9Zp2W", f"Half made {NEW_ID}\nin /tmp/tmp.b7Ty1Mn8Qa"
    reply = json.dumps({"text": old}).encode()
    replayer = Replayer(recording((reporting("./go", old), reply)), **rules)
    heard = replayer.hear(reporting("./go", new)).body.decode()
    assert NEW_ID in heard
    assert "tmp.b7Ty1Mn8Qa" in heard


def test_a_recording_that_needs_no_drift_is_preferred():
    cassette = recording(reporting("ls", "a\nDone in 1s"), reporting("ls", "b\nDone in 1s"))
    assert Replayer(cassette, allow_drift=True).played(reporting("ls", "b\nDone in 2s")) == [1]


def test_a_drift_that_is_resent_is_listed_once():
    def turns(rows):
        first, second = reporting("count()", rows), reporting("count()", rows)
        second.body["messages"].append({"role": "user", "content": "And?"})
        return first, second

    replayer = Replayer(recording(*turns("3 rows")), allow_drift=True)
    assert replayer.played(*turns("4 rows")) == [0, 1]
    assert list(replayer.matcher.drifts.values()) == [0]


def test_doctor_offers_no_rule_for_a_changed_status():
    assert not replayed("pytest | tail", PASSED, FAILED, matching=Diagnosis).matcher.findings
    replayer = Replayer(recording(anthropic("run", {}, "a", is_error=False)), matching=Diagnosis)
    assert replayer.played(anthropic("run", {}, "a", is_error=True)) == [None]
    assert not replayer.matcher.findings
