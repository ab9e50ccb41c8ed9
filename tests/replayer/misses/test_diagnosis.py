import json

import pytest

from playhead_core.exchange import Request
from playhead_replayer.misses.diagnosis import Diagnosis
from tests.core.equivalence.test_surroundings import A, B, C
from tests.replayer.offline import Replayer, chat, hits, recording, tool


def prescribed(cassette, *live):
    replayer = Replayer(cassette, matching=Diagnosis)
    replayer.played(*live)
    return [finding[:2] for finding in replayer.matcher.findings]


@pytest.mark.parametrize(
    ("old", "new", "patterns"),
    [
        (
            "Done. Wall time 0.25 seconds",
            "Done. Wall time 11.5 seconds",
            [r"Done\. Wall time \d+(?:\.\d+)?"],
        ),
        (
            "HEAD is at 2edee5f, pid=185",
            "HEAD is at 90b1c3a, pid=7",
            ["HEAD is at [0-9a-f]{7}", r"pid=\d+"],
        ),
        ("Shell: zsh\nBe kind", "Shell: bash\nBe kind", [r"Shell: [\w.:+-]*\w"]),
        ("see job_Ab3dE9x now", "see job_9Zk2Lm0 now", [r"see job_[\w-]{7}"]),
        (f"order {A}", f"order {B}", ["order [0-9a-fA-F-]{36}"]),
        ("12ms elapsed", "340ms elapsed", [r"\d+ms elapsed"]),
        ("OS 6.1.0-18-amd64", "OS 6.8.12-1-amd64", [r"OS \d+\.\d+\.\d+-\d+-amd\d+"]),
    ],
)
def test_noise_in_text_gets_a_pattern_that_covers_it_and_little_else(old, new, patterns):
    assert prescribed(recording(chat(old)), chat(new)) == [("volatile", each) for each in patterns]
    assert hits(chat(old), chat(new), volatile=patterns)
    assert not hits(chat(f"{old} x 1"), chat(f"{new} x 2"), volatile=patterns)


def test_a_field_that_varies_is_ignored_by_its_path_and_a_parameter_by_its_name():
    def asking(n):
        return chat({"role": "user", "nonce": n}, {"role": "user", "nonce": n + 1}, seed=n)

    assert prescribed(recording(asking(1)), asking(5)) == [
        ("ignore", "$.messages[*].nonce"),
        ("ignore", "$.seed"),
    ]
    old, new = (Request("GET", f"https://shop.example/?cb={n}") for n in (1, 2))
    assert prescribed(recording(old), new) == [("ignore", "?cb")]


def test_a_result_that_varies_throughout_names_its_tool():
    call = {"id": "c1", "type": "function", "function": {"name": "fortune", "arguments": "{}"}}
    reply = json.dumps(
        {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}
    ).encode()

    def answering(text):
        return chat("a", {"role": "tool", "tool_call_id": "c1", "content": text})

    cassette = recording((chat("a"), reply), answering("You will travel far"))
    assert prescribed(cassette, chat("a"), answering("Beware of dogs")) == [
        ("volatile-result", "fortune")
    ]


def test_rival_recordings_suggest_taking_them_in_turn():
    cassette = recording(chat(f"session {A}"), chat(f"session {B}"))
    assert prescribed(cassette, chat(f"session {C}")) == [("in-turn", "")]


@pytest.mark.parametrize(
    "live",
    [
        chat("You must always refund", "b"),
        chat("You must never refund"),
        chat("You must never refund", "b", model="n"),
        tool("x"),
    ],
)
def test_a_real_change_gets_no_prescription(live):
    assert prescribed(recording(chat("You must never refund", "b")), live) == []
