"""The index of a large cassette only chooses what is compared, and chooses little."""

import json
import random
from collections import Counter
from datetime import timedelta
from unittest import mock

import pytest

from playhead_core.equivalence import Equivalence
from playhead_core.exchange import Request
from playhead_replayer.matching.matcher import Hit, Matcher
from tests.core.equivalence.test_surroundings import SPELLINGS, A, B, C, D
from tests.replayer.offline import CI, LAPTOP, Replayer, channel_of, chat, recording, result, tool

RULES = {"volatile": [r"worker \w+", r"(?<=#)\d*"], "agent": "opencode"}
# Each as it is recorded and as it is replayed. Some match only once another has been paired.
NOISE = [
    (f"{LAPTOP.working}/a.py", f"{CI.working}/a.py"),
    ("-Users-ada-My-Shop", "-home-runner-work-shop"),
    ("/Users/ada/.tool/My Shop/log", "/home/runner/.tool/shop/log"),
    (f"{LAPTOP.temp}/job-x7kq2z", f"{CI.temp}/job-9wqv4k"),
    ("job-x7kq2z", "job-9wqv4k"),
    ("/srv/tmpq8z_k3vx", "/srv/tmp0xw7jq2m"),
    ("tmpq8z_k3vx", "tmp0xw7jq2m"),
    ("/tmp/pytest-of-ada/pytest-3", "/tmp/pytest-of-ci/pytest-0"),
    (f"session id {A}", f"session id {B}"),
    (A, B),
    (f"run_id={C.replace('-', '')}", f"run_id={D.replace('-', '')}"),
    ("__scrubbed_1__", "hunter-two"),
    ("localhost:4001", "localhost:5002"),
    ("worker ant", "worker bee"),
    ("#", "#12"),
    ("<env>\nPlatform: darwin\n</env>", "<env>\nPlatform: linux\n</env>"),
    ('<task id="ses_aaa"', '<task id="ses_zzz"'),
    ("ses_aaa", "ses_zzz"),
]
CLOCKS = [(spell(LAPTOP.now), spell(CI.now)) for spell in SPELLINGS]
WORDS = [(word, word) for word in ("refund", "order", "7", "17", "2026", "May", "é", "注文", "x")]
GLUE = [" "] * 8 + ["", "", "\n", "/", "-", "_", ".", '"', "\\"]


class Indexed(Matcher):
    most_scanned = 0


class Scanning(Matcher):
    most_scanned = float("inf")


def texts(dice):
    old = new = ""
    for _ in range(dice.randint(1, 3)):
        (was, now), glue = (
            dice.choice(dice.choice([NOISE, NOISE, CLOCKS, WORDS])),
            dice.choice(GLUE),
        )
        old, new = old + was + glue, new + now + glue
    return old, new


def requests(dice):
    """One that is recorded and one that is replayed, which mostly mean the same."""
    (old, new), number = texts(dice), dice.randint(1, 3)
    old_epoch, new_epoch = (int(place.now.timestamp()) for place in (LAPTOP, CI))
    respelt = json.dumps({"n": float(number), "text": new}, indent=1).replace("r", "\\u0072")
    return dice.choice(
        [
            (chat(old), chat(new)),
            (chat(old), chat(new)),
            (chat(old), chat(old)),
            (chat(json.dumps({"text": old, "n": number}, ensure_ascii=False)), chat(respelt)),
            (chat("hello", **{old: number}), chat("hello", **{new: number})),
            (tool("log", text=old, n=number), tool("log", text=new, n=float(number))),
            (tool("log", at=old_epoch, n=number), tool("log", at=new_epoch, n=number)),
            (local(4001, old, number), local(5002, new, number)),
        ]
    )


def local(port, text, number):
    return Request("POST", f"http://localhost:{port}/{number}", [], text.encode())


def outcomes(cassette, live, matching):
    matcher = Replayer(cassette, matching=matching, **RULES).matcher
    for request in live:
        found = matcher.find(matcher.canonical(channel_of(request), request, 0))
        if isinstance(found, Hit):
            matcher.play(found)
            yield "Hit", found.recording.seq, found.comparison.pairs
        else:
            named = [*getattr(found, "candidates", ()), *getattr(found, "recordings", ())]
            yield type(found).__name__, [each.seq for each in named]


def test_the_index_finds_just_what_comparing_every_recording_finds():
    seen = Counter()
    for seed in range(40):
        dice = random.Random(seed)
        recorded, live = zip(*(requests(dice) for _ in range(16)), strict=True)
        live = dice.sample([*live, *live[:2]], len(live) + 2)
        cassette = recording(*recorded)
        scanned = list(outcomes(cassette, live, Scanning))
        assert list(outcomes(cassette, live, Indexed)) == scanned, seed
        seen.update(outcome[0] for outcome in scanned)
    assert min(seen["Hit"], 10 * seen["AlreadyPlayed"], seen["Unmatched"]) > 100, seen


def test_a_name_that_only_a_live_reply_paired_is_not_lost_by_the_index():
    cassette = recording(chat("in tmpq8z_k3vx"), chat("in another"))
    replayer = Replayer(cassette, matching=Indexed)
    assert replayer.played(chat("in tmp0xw7jq2m")) == [None]
    equivalence = replayer.matcher.equivalence
    paired = equivalence.compare_values("/srv/tmpq8z_k3vx", "/srv/tmp0xw7jq2m")
    equivalence.accept(paired, from_live_reply=True)
    assert replayer.played(chat("in tmp0xw7jq2m")) == [0]


def test_a_redacted_url_is_not_lost_by_the_index():
    def get(account, order):
        return Request("GET", f"https://shop.example/{account}/orders/{order}")

    cassette = recording(get("REDACTED", 1), get("REDACTED", 2))
    cassette.header.mode = "import"
    assert Replayer(cassette, matching=Indexed).played(get("acme", 2)) == [1]


@pytest.mark.parametrize(
    "ask",
    [
        lambda place, n: chat(f"Today is {place.now:%F}.", f"What is {n // 10} times {n % 10}?"),
        lambda place, n: chat(f"At {place.now + timedelta(seconds=n):%c}, order {n} came."),
        lambda place, n: tool("read", path=f"{place.working}/src/{n}.py"),
    ],
)
def test_each_request_is_compared_with_few_recordings(ask):
    replayer = Replayer(recording(*(ask(LAPTOP, n) for n in range(100))))
    order = random.Random(0).sample(range(100), 100)
    with mock.patch.object(
        Equivalence, "compare", autospec=True, side_effect=Equivalence.compare
    ) as compare:
        assert replayer.played(*(ask(CI, n) for n in order)) == order
    # Without the index it is 10,000.
    assert compare.call_count < 600


def test_a_read_keeps_its_place_among_writes_that_are_played_in_any_order():
    writes = [tool("pay", order=n) for n in range(4)]
    before, after = ((tool("balance"), result(text)) for text in ("20", "0"))
    cassette = recording(*writes[:2], before, *writes[2:], after)
    balance = tool("balance")
    assert Replayer(cassette).played(writes[1], balance, writes[0], balance) == [1, None, 0, 2]
    assert Replayer(cassette).played(writes[3], writes[1], writes[0], balance) == [4, 1, 0, None]
