"""Which recording answers a request, and what is said when none does."""

import json

import pytest

from playhead_core.exchange import Ending, Request
from playhead_core.secrets import Secrets
from playhead_core.secrets.headers import scrub_url
from tests.core.equivalence.test_surroundings import A, B, C
from tests.replayer.offline import CI, LAPTOP, Replayer, chat, hits, recording, result, tool

TOOLS = [{"name": "lookup"}, {"name": "refund"}]


def report(cassette, *live, **options):
    replayer = Replayer(cassette, **options)
    replayer.played(*live)
    (said,) = replayer.said
    assert len(said.splitlines()) <= 15
    return said


def test_one_word_in_a_40_kb_prompt_misses_and_is_all_that_is_shown():
    def prompt(place, word):
        filler = "Be kind to customers. " * 930
        return chat(
            f"{place.now:%F} in {place.working}. {filler}You must {word} refund twice. {filler}"
        )

    assert hits(prompt(LAPTOP, "never"), prompt(CI, "never"))
    assert report(recording(prompt(LAPTOP, "never")), prompt(CI, "always")).splitlines()[1:4] == [
        "Nearest: exchange 0, which differs at messages[0].content",
        "  recorded: … Be kind to customers. You must «never» refund twice. Be kind to custom…",
        "  this run: … Be kind to customers. You must «always» refund twice. Be kind to custom…",
    ]


@pytest.mark.parametrize(
    ("live", "place"),
    [
        (chat("a", "c", tools=TOOLS, temperature=0), "messages[1]"),
        (chat("a", "b", "c", "d", tools=TOOLS, temperature=0), "messages[3]"),
        (chat("a", "c", "b", tools=TOOLS, temperature=0), "messages[1].content"),
        (chat("a", "b", "c", tools=TOOLS[1:], temperature=0), "tools[0]"),
        (chat("a", "b", "c", tools=TOOLS, temperature=0.1), "temperature"),
        (chat("a", "b", "c", tools=TOOLS, temperature=False), "temperature"),
        (chat("a", "b", "c", tools=TOOLS), "temperature"),
        (chat("a", "b", "c", tools=TOOLS, temperature=0, seed=None), "seed"),
        (chat("a", "b", "c", tools=TOOLS, temperature=0, model="n"), "model"),
    ],
)
def test_a_dropped_added_or_changed_part_misses_at_its_path(live, place):
    said = report(recording(chat("a", "b", "c", tools=TOOLS, temperature=0)), live)
    assert "has changed" in said
    assert f"differs at {place}\n" in said


def test_spelling_that_means_the_same_hits():
    old = chat({"role": "tool", "content": '{"a": 1, "b": 2}'}, temperature=1, prompt_cache_key="x")
    new = chat({"content": '{"b":2,"a":1}', "role": "tool"}, temperature=1.0, prompt_cache_key="y")
    assert hits(old, new)
    assert not hits(tool("write", text='{"a": 1}'), tool("write", text='{"a":1}'))
    assert not hits(tool("pay", amount=2**70), tool("pay", amount=2**70 + 1))


def test_only_headers_that_change_an_answer_count():
    def asking(**headers):
        return Request(
            "POST", chat().url, [(k.replace("_", "-"), v) for k, v in headers.items()], {}
        )

    assert hits(
        asking(user_agent="1", anthropic_beta="a,b"), asking(user_agent="2", anthropic_beta="b, a")
    )
    assert not hits(asking(anthropic_version="1"), asking(anthropic_version="2"))
    assert hits(asking(x_tenant="a"), asking(x_tenant="b"))
    assert not hits(asking(x_tenant="a"), asking(x_tenant="b"), match_headers=["X-Tenant"])


def get(query):
    return Request("GET", f"https://shop.example/items?{query}")


def test_a_query_matches_in_any_order_and_with_any_credential():
    assert hits(get("a=1&b=%20&api_key=__scrubbed__"), get("api_key=my-key&b=+&a=1"))
    assert not hits(get("api_key=__scrubbed__"), get("api_key=other"))
    assert not hits(get("a=1&a=2"), get("a=2&a=1"))
    assert hits(get("a=1&nonce=5"), get("a=1&nonce=6"), ignore=["?nonce"])


def test_a_key_that_is_a_question_gets_its_own_answer():
    stored = [
        Request("GET", scrub_url(get(f"key={key}").url, Secrets())) for key in ("kitten", "puppy")
    ]
    assert Replayer(recording(*stored)).played(
        get("key=piglet"), get("key=puppy"), get("key=kitten")
    ) == [
        None,
        1,
        0,
    ]


def test_multipart_and_forms_match_by_their_parts():
    def upload(boundary, content):
        part = b'--%s\r\nContent-Disposition: form-data; name="f"\r\n\r\n%s\r\n' % (
            boundary,
            content,
        )
        return Request("POST", "https://shop.example/files", [], part + b"--%s--\r\n" % boundary)

    def form(text):
        return Request(
            "POST",
            "https://shop.example/",
            [("content-type", "application/x-www-form-urlencoded")],
            text,
        )

    assert hits(upload(b"aaa", b"\xff\x00"), upload(b"bbbb", b"\xff\x00"))
    assert not hits(upload(b"aaa", b"\xff\x00"), upload(b"aaa", b"\xff\x01"))
    assert hits(form(b"a=1&b=x+y"), form(b"b=x%20y&a=1"))


def test_the_first_turn_does_not_answer_the_second():
    said = report(recording(chat("a")), chat("a"), chat("a", "b"))
    assert "never recorded" in said
    assert "exchange 0, already played, which differs at messages[1]" in said


def test_the_three_kinds_of_miss_are_told_apart_with_only_their_own_remedies():
    cassette = recording(tool("lookup", order=1), tool("refund", amount=20))
    changed = report(cassette, tool("refund", amount=25))
    assert "has changed" in changed
    assert "exchange 1, which differs at params.arguments.amount" in changed
    assert ("doctor" in changed, "--record-misses" in changed) == (True, False)
    never = report(cassette, tool("cancel", order=1))
    assert "never recorded" in never
    assert "exchange 0 (tools/call lookup to bank)" in never
    assert ("doctor" in never, "--record-misses" in never, "--drop" in never) == (
        False,
        True,
        False,
    )
    twice = report(cassette, tool("lookup", order=1), tool("lookup", order=1))
    assert "already played.\nRecorded once (exchange 0), asked twice." in twice
    assert "--drop shop.example" in report(cassette, get("a=1"))


def test_a_report_stays_short_and_keeps_secrets_out():
    secret = "Zx81-very-secret-value-that-is-long"
    old, new = (chat(*[f"{word} {n} uses {key} " * 9 for n in range(30)])
                for word, key in (("a", "nothing"), ("b", secret)))  # fmt: skip
    replayer = Replayer(recording(old), secrets=Secrets({"MY_TOKEN": secret}))
    to_agent, (said,) = replayer.hear(new).body.decode(), replayer.said
    assert "and in 27 more places" in said
    assert len(said.splitlines()) <= 15
    assert "Zx81" not in said + to_agent


BANKING = [(tool("balance"), result("100")), tool("refund"), (tool("balance"), result("80"))]


@pytest.mark.parametrize(
    ("order", "played"),
    [
        (["balance", "refund", "balance"], [0, 1, 2]),
        (["balance", "balance", "refund"], [0, None, 1]),
        (["refund", "balance", "balance"], [1, None, None]),
    ],
)
def test_a_read_keeps_its_side_of_a_write(order, played):
    replayer = Replayer(recording(*BANKING))
    assert replayer.played(*map(tool, order)) == played
    assert all("is out of order" in said for said in replayer.said)


def test_order_is_free_where_it_cannot_have_mattered():
    unchanged = recording(BANKING[0], BANKING[1], BANKING[0])
    assert Replayer(unchanged).played(*map(tool, ["balance", "balance", "refund"])) == [0, 2, 1]

    side_by_side = recording(*BANKING)
    side_by_side.exchanges[1].ending = Ending(2, overlaps=1)
    assert Replayer(side_by_side).played(*map(tool, ["balance", "balance", "refund"])) == [0, 2, 1]

    listing = Request.over_stdio("bank", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    listed = {
        "id": 1,
        "jsonrpc": "2.0",
        "result": {
            "tools": [
                {"name": name, "annotations": {"readOnlyHint": True}}
                for name in ("balance", "refund")
            ]
        },
    }
    only_reads = recording(*BANKING, (listing, json.dumps(listed).encode()))
    assert Replayer(only_reads).played(*map(tool, ["balance", "balance", "refund"])) == [0, 2, 1]


def test_http_reads_keep_their_side_of_a_write_too():
    pay = Request("POST", "https://shop.example/pay")
    assert Replayer(recording(get(""), pay, get(""))).played(get(""), get("")) == [0, None]


def test_an_exact_match_wins_and_several_different_candidates_are_a_miss():
    def about(session):
        return chat(f"Summarise session {session}")

    cassette = recording(about(A), about(B))
    assert Replayer(cassette).played(about(B), about(B), about(A)) == [1, None, 0]
    assert "fits several recordings" in report(cassette, about(C))
    assert Replayer(cassette, in_turn=True).played(about(C)) == [0]


def test_requests_that_differ_only_in_clock_or_metadata_are_equal_and_go_in_turn():
    def poll(place, second, request_id):
        return chat(f"Status at {place.now:%H:%M}:{second}?", metadata={"id": request_id})

    cassette = recording(poll(LAPTOP, 10, A), poll(LAPTOP, 20, B))
    fresh = [poll(CI, 31, C), poll(CI, 32, C.replace("4", "5")), poll(CI, 33, C.replace("4", "6"))]
    assert Replayer(cassette).played(*fresh) == [0, 1, None]


def test_a_miss_in_a_cassette_is_no_recording():
    cassette = recording(chat("a"))
    cassette.exchanges[0].head.source = "miss"
    assert Replayer(cassette).played(chat("a")) == [None]


@pytest.mark.parametrize("query", ["$.metadata.host", "metadata.host", "$..host", "$.metadata"])
def test_ignore_takes_a_jsonpath(query):
    old, new = chat("a", metadata={"host": "x"}), chat("a", metadata={"host": "y"})
    assert hits(old, new, ignore=[query])
    assert not hits(old, chat("b", metadata={"host": "y"}), ignore=[query])


def test_volatile_covers_its_matches_and_nothing_else():
    rule = {"volatile": [r"took \d+ms"]}
    assert hits(
        chat("3 passed, took 12ms; took 7ms"), chat("3 passed, took 1034ms; took 9ms"), **rule
    )
    assert not hits(chat("3 passed, took 12ms"), chat("2 passed, took 14ms"), **rule)
    assert not hits(chat("took 12ms"), chat("took ages"), **rule)


def test_volatile_result_covers_that_tools_results_only():
    calls = [
        {"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": "{}"}}
        for name in ("top", "cat")
    ]
    reply = json.dumps(
        {"choices": [{"message": {"role": "assistant", "tool_calls": calls}}]}
    ).encode()

    def answering(**results):
        return chat(
            "a",
            *(
                {"role": "tool", "tool_call_id": f"call_{k}", "content": v}
                for k, v in results.items()
            ),
        )

    cassette = recording((chat("a"), reply), answering(top="busy", cat="text"))
    live = [answering(top="idle", cat="other"), answering(top="idle", cat="text")]
    assert Replayer(cassette, volatile_results=["top"]).played(*live) == [None, 1]


@pytest.mark.parametrize(
    ("old", "new"),
    [("issueKey=SHOP-1001", "issueKey=SHOP-1002"), ("token=ETH", "token=BTC"), ("key=reports/q1.csv", "key=reports/q2.csv"), ("project_key=PLATFORM", "project_key=BILLING")],
)  # fmt: skip
def test_a_parameter_that_is_only_named_like_a_credential_is_compared(old, new):
    stored = Request("GET", scrub_url(get(old).url, Secrets()))
    assert Replayer(recording(stored)).played(get(new), get(old)) == [None, 0]


def test_a_lone_read_keeps_its_side_of_a_write_where_it_is_known_for_one():
    listing = Request.over_stdio("bank", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    tools = [{"name": "balance", "annotations": {"readOnlyHint": True}}]
    listed = json.dumps({"id": 1, "jsonrpc": "2.0", "result": {"tools": tools}}).encode()
    marked = recording(*BANKING[:2], (listing, listed))
    assert Replayer(marked).played(tool("refund"), tool("balance")) == [1, None]
    assert Replayer(recording(*BANKING[:2])).played(tool("refund"), tool("balance")) == [1, 0]
    for path, played in [("items/1/buy", None), ("search", 0)]:
        post = Request("POST", f"https://shop.example/{path}")
        assert Replayer(recording(get(""), post)).played(post, get("")) == [1, played]


def test_an_escaped_slash_is_no_slash():
    def at(path):
        return Request("GET", f"https://shop.example/{path}")

    assert hits(at("a%2fb%3Ac"), at("a%2Fb:c"))
    assert not hits(at("a%2Fb"), at("a/b"))


def test_the_polls_of_a_background_response_go_in_turn_and_the_last_repeats():
    poll = Request("GET", "https://api.openai.com/v1/responses/resp_1")
    replayer = Replayer(recording(poll, poll, poll))
    assert replayer.played(poll) == [0]
    assert not replayer.playback.unplayed
    assert replayer.played(poll, poll, poll) == [1, 2, 2]


@pytest.mark.parametrize("place", ["in a text", "in a batch"])
def test_a_list_that_matched_once_vouches_for_no_later_one(place):
    def paying(amount, folder):
        items = [{"pay": amount, "from": folder} for _ in range(20)]
        # Spaced differently on each side, so that the text is read as JSON.
        text = json.dumps(items, indent=len(folder))
        body = {"model": "m", "input": text} if place == "in a text" else [items]
        return Request("POST", "https://api.openai.com/v1/responses", [], body)

    replayer = Replayer(recording(*(paying(at, LAPTOP.working) for at in range(3))))
    assert replayer.played(paying(0, CI.working)) == [0]
    # Their objects are gone by now, and others will be given the same ids.
    assert not replayer.matcher.equivalence._equivalent
    assert replayer.played(paying(9, CI.working), paying(2, CI.working)) == [None, 2]
