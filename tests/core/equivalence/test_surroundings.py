"""What may differ between a recording and its replay, and what may not."""

import json
import random
import re
import string
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from email.utils import format_datetime
from urllib.parse import quote

import pytest

from playhead_core.exchange import Request
from tests.replayer.offline import (
    CI,
    LAPTOP,
    Place,
    Replayer,
    chat,
    hits,
    recording,
    result,
    tool,
)
from tests.replayer.own_tools import anthropic, bedrock, gemini, openai_chat, responses

A, B, C, D = (str(uuid.UUID(int=random.Random(n).getrandbits(128), version=4)) for n in range(4))

DATES = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%y", "%-m/%-d/%Y", "%d.%m.%Y"),
    *("%B %d, %Y", "%b %-d, %Y", "%-d %B %Y", "%d-%b-%Y", "%A, %B %-d, %Y", "%a %b %d %Y"),
    *("%A %-d %B", "%B %-d", "%Y-%m-%d (%A)", "%Y年%-m月%-d日", "report_%Y-%m-%d.csv", "%A"),
]
TIMES = [
    *("%H:%M", "%H:%M:%S", "%-I:%M %p", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S%z", "%c"),
    *("%A, %B %d, %Y at %I:%M %p", "%-m/%-d/%Y, %-I:%M:%S %p", "%H:%M on %A, %B %-d, %Y"),
    *("%Y%m%d_%H%M%S", "%Y-%m-%d_%H-%M-%S", "%a %b %d %Y %H:%M:%S GMT%z (Local Time)"),
]
TIMES += ["%Y%m%d-%H%M", "%Y-%m-%d_%H-%M", "%d-%b-%y", "%H:%M (Europe/Paris)"]
SPELLINGS = [
    *(lambda now, spelling=spelling: now.strftime(spelling) for spelling in DATES + TIMES),
    datetime.isoformat,
    format_datetime,
    lambda now: now.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.123Z"),
    lambda now: now.astimezone(UTC).strftime("%Y%m%dT%H%M%SZ"),
    lambda now: now.astimezone(UTC).strftime("%a %b %-d %H:%M:%S UTC %Y"),
    lambda now: now.astimezone(UTC).replace(tzinfo=None).isoformat(),
    lambda now: now.strftime("%B ") + f"{now.day}{ {1: 'st', 21: 'st'}.get(now.day, 'th') }",
    lambda now: f"{now.timestamp():.3f}",
    lambda now: f"call_{now.timestamp() * 1000:.0f}_0",
]
each_spelling = pytest.mark.parametrize("spell", SPELLINGS, ids=lambda spell: spell(CI.now))


@each_spelling
def test_a_reading_of_the_clock_hits_and_any_other_time_misses(spell):
    def saying(moment):
        return chat(f"It is {spell(moment)}. Be brief.")

    assert hits(saying(LAPTOP.now), saying(CI.now))
    assert not hits(saying(LAPTOP.now), saying(CI.now), exact=True)
    for later in (timedelta(days=1, hours=1), timedelta(days=-1, hours=-1)):
        assert not hits(saying(LAPTOP.now), saying(CI.now + later))
        assert not hits(saying(LAPTOP.now + later), saying(CI.now))
        assert not hits(saying(LAPTOP.now + later), saying(CI.now + later))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("09:07", "09:45"),
        ("2026-03-05T09:07:05", "2027-11-22T17:45:30"),
        ("Wednesday, March 4, 2026", "Monday, November 21, 2027"),
        ("2026-03-04T09:07:05Z", "2027-11-21T17:45:30Z"),
        ("03/04/2026", "21/11/2027"),
        ("March 4, 2025", "November 21, 2026"),
        ("order 12026-03-04", "order 12027-11-21"),
    ],
)
def test_what_is_nearly_the_clock_misses(old, new):
    assert not hits(chat(old), chat(new))


def test_a_time_is_near_its_own_request_and_stays_so_in_the_history():
    def turns(place, minutes):
        stamps = [f"[{place.now + timedelta(minutes=each):%H:%M:%S}] go on" for each in minutes]
        return [chat(*stamps[: turn + 1]) for turn in range(3)] + [chat("\n".join(stamps))]

    replayer = Replayer(recording(*turns(LAPTOP, [0, 20, 40]), seconds_apart=1200))
    heard = [
        replayer.hear(turn, at * 60)
        for turn, at in zip(turns(CI, [0, 9, 18]), [0, 9, 18, 27], strict=True)
    ]
    assert [each.head.played_seq for each in heard] == [0, 1, 2, 3]


def test_an_epoch_may_be_a_number():
    def at(place, days=0):
        return tool("log", at=int(place.now.timestamp()) + days * 86400)

    assert hits(at(LAPTOP), at(CI))
    assert not hits(at(LAPTOP, 1), at(CI, 1))


def test_a_date_that_a_tool_gave_must_come_back_as_it_was_served():
    def run(today, shipped):
        prompt = f"Today is {today}."
        return [chat(prompt), tool("status"), chat(prompt, f"Result: shipped on {shipped}, by air")]

    first, status, last = run("2026-03-04", "2026-03-04")
    cassette = recording(first, (status, result("shipped on 2026-03-04, by air")), last)
    assert Replayer(cassette).played(*run("2027-11-21", "2026-03-04")) == [0, 1, 2]
    assert Replayer(cassette).played(*run("2027-11-21", "2027-11-21")) == [0, 1, None]


def test_a_reply_that_mentions_today_does_not_freeze_the_agents_own_clock():
    def run(now):
        return [
            chat(f"Today is {now:%F}, {now:%T}."),
            chat(f"Today is {now:%F}, {now:%H:%M}:59.", f"Logged {now:%F}"),
        ]

    first, second = run(LAPTOP.now)
    cassette = recording((first, b'{"text": "Indeed: today is 2026-03-04."}'), second)
    assert Replayer(cassette).played(*run(CI.now)) == [0, 1]


def slug(path):
    return re.sub(r"[^A-Za-z0-9]", "-", path)


FOLDERS = [
    lambda at: f"Working directory: {at.working}",
    lambda at: f"Read {at.working}/src/a.py and {at.home}/.config/x, then stop.",
    lambda at: f"file://{quote(at.working)}/a.txt?root={quote(at.home, safe='')}",
    lambda at: json.dumps({"paths": f"a\n{at.working}/b", at.home: 1}),
    lambda at: f"{at.home}/.claude/projects/{slug(at.working)}/memory",
    lambda at: f"{at.home}/.gemini/tmp/{slug(at.working.rpartition('/')[2]).lower()}/chats",
    lambda at: f"当前目录是{at.working}。在{at.home}里",
    lambda at: f"\x1b[01;34m{at.working}\x1b[0m: cc -I{at.working}/include",
    lambda at: "cd " + at.working.replace(" ", "\\ "),
    lambda at: (
        at.working.replace(at.home + "/", "~/", 1) + " $"
        if at.working.startswith(at.home)
        else at.working + " $"
    ),
    lambda at: f"TMPDIR={at.temp} ({at.temp}/cache)",
]


@pytest.mark.parametrize("say", FOLDERS, ids=lambda say: say(CI))
def test_the_runs_folders_may_differ(say):
    assert hits(chat(say(LAPTOP)), chat(say(CI)))
    assert hits(tool("ls", **{say(LAPTOP): 1}), tool("ls", **{say(CI): 1}))
    assert not hits(chat(say(LAPTOP)), chat(say(CI)), exact=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("/Users/ada/My Shop/a.py", "/home/runner/work/shop/b.py"),
        ("/Users/ada/My Shop", "/home/runner"),
        ("/Users/adam", "/home/runnerm"),
        ("/mnt/Users/ada", "/mnt/home/runner"),
        ("the My Shop project", "the shop project"),
        ("src/tmpl_header.html", "src/tmpl_footer.html"),
        ("data/tmp_results.csv", "data/tmp_summary.csv"),
        *((f"/var/folders/x1/T/{old}", f"/tmp/{new}") for old, new in [
            ("report_v1", "report_v2"),
            ("data-customer", "data-invoices"),
            ("order-12345678", "order-87654321"),
            ("jan_2024", "feb_2025"),
            ("export", "backup"),
            ("python", "nodejs"),
            ("export.csv", "backup.csv"),
            ("q1_sales", "q2_costs"),
            ("order-A1B2C3", "order-X9Y8Z7"),
            ("tmpa1b2c3d4/in.txt", "tmpz9y8x7w6/out.txt"),
        ]),
    ],
)  # fmt: skip
def test_other_paths_may_not(old, new):
    assert not hits(chat(old), chat(new))


def test_equal_text_matches_even_where_it_is_one_sides_folder_or_day():
    same = chat("/Users/ada is a home, /tmp is not; due 2026-03-04 or 2027-11-21")
    assert hits(same, same)


def test_one_folder_may_lie_inside_the_other():
    outer, inner = replace(CI, working="/srv/app"), replace(CI, working="/srv/app/app")
    for old, new in [(outer, inner), (inner, outer)]:
        replayer = Replayer(recording(chat(f"{old.working}/app/x"), place=old), new)
        assert replayer.played(chat(f"{new.working}/y"), chat(f"{new.working}/app/x")) == [None, 0]


@pytest.mark.parametrize(
    ("alphabet", "size", "name"),
    [
        (string.ascii_lowercase + string.digits + "_", 8, "tmp{}"),
        (string.ascii_lowercase + string.digits + "_", 8, "agent-{}"),
        (string.ascii_lowercase + string.digits + "_", 8, "tmp{}.json"),
        (string.ascii_letters + string.digits, 6, "node-{}"),
        (string.ascii_letters + string.digits, 10, "tmp.{}"),
    ],
)
def test_random_temp_names_hit(alphabet, size, name):
    noise = random.Random(size)

    def saying(place):
        return chat(f"In {place.temp}/{name.format(''.join(noise.choices(alphabet, k=size)))}/a.")

    assert all(hits(saying(LAPTOP), saying(CI)) for _ in range(200))


def test_pytests_numbered_folders_hit():
    old, new = "/var/folders/x1/T/pytest-of-ada/pytest-7", "/tmp/pytest-of-runner/pytest-12"
    assert hits(chat(f"{old}/test_a0"), chat(f"{new}/test_a0"))
    assert not hits(chat(f"{old}/test_a0"), chat(f"{new}/test_b0"))


@pytest.mark.parametrize(
    "label",
    ["Session ID: {}", "run_id={}", "the request id is {}", '{{"traceId": "{}"}}', "conversation {}",
     "<thread_id>{}</thread_id>", "run-{}", "X-Request-Id: req_{}", "/tmp/agent/{}/log"],
)  # fmt: skip
@pytest.mark.parametrize("dash", ["-", ""])
def test_a_labelled_uuid_may_differ(label, dash):
    assert hits(chat(label.format(A.replace("-", dash))), chat(label.format(B.replace("-", dash))))


@pytest.mark.parametrize(
    "label",
    [
        "{}",
        "order {}",
        "order_id: {}",
        "run {}",
        "refund request {}",
        "prune id {}",
        "refund request ID {}",
        "payroll_run_id={}",
    ],
)
def test_any_other_uuid_is_data(label):
    assert not hits(chat(label.format(A)), chat(label.format(B)))


def test_uuids_in_fields_go_by_the_field():
    assert hits(chat("hi", metadata={"any": A}), chat("hi", metadata={"any": B}))
    assert hits(tool("log", session_id=A), tool("log", session_id=B))
    for key in ("order_id", "refund_request_id", "pullRequestId", "checkout_session_id"):
        assert not hits(tool("refund", **{key: A}), tool("refund", **{key: B}))
    assert not hits(tool("refund", metadata={"order": A}), tool("refund", metadata={"order": B}))


def test_uuids_pair_one_to_one_for_the_whole_run():
    def ids(first, second):
        return chat(f"session id {first}, trace id {second}")

    assert hits(ids(A, B), ids(C, D))
    assert not hits(ids(A, A), ids(C, D))
    assert not hits(ids(A, A), ids(A, D))
    assert not hits(ids(A, B), ids(C, C))
    assert not hits(ids(A, B), ids(B, A))
    cassette = recording(chat(f"see {A}", user=A), tool("log", note=A), tool("end", run_id=A))
    live = [
        chat(f"see {B}", user=B),
        tool("log", note=B),
        tool("end", run_id=C),
        tool("end", run_id=B),
    ]
    assert Replayer(cassette).played(*live) == [0, 1, None, 2]


def test_an_id_that_a_tool_returned_must_come_back_whatever_its_label():
    cassette = recording((tool("open"), result(f"opened {A}")), tool("close", session_id=A))
    live = [tool("open"), tool("close", session_id=B), tool("close", session_id=A)]
    assert Replayer(cassette).played(*live) == [0, None, 1]


def test_loopback_ports_pair_one_to_one_and_no_other_port_does():
    def get(host, path="/a"):
        return Request("GET", f"http://{host}{path}")

    cassette = recording(get("127.0.0.1:4001"), get("127.0.0.1:4001", "/b"), get("api.example:81"))
    live = [get("localhost:5001"), get("localhost:5002", "/b"), get("localhost:4001", "/b")]
    live += [get("[::1]:5001", "/b"), get("api.example:82")]
    assert Replayer(cassette, exact=True).played(*live) == [0, None, None, 1, None]


def random_place(noise):
    def name():
        return (
            "".join(noise.choices("abcdefghij XYZé_-.", k=noise.randint(1, 8))).strip(" .-") + "k"
        )

    home = noise.choice(["/root", f"/home/{name()}", f"/Users/{name()}"])
    working = noise.choice([home, "/srv", "/tmp"]) + "".join(
        f"/{name()}" for _ in range(noise.randint(1, 3))
    )
    zone = timezone(timedelta(minutes=noise.randrange(-720, 841, 15)))
    now = datetime.fromtimestamp(noise.uniform(1.7e9, 2.0e9), zone)
    return Place(working, home, noise.choice(["/tmp", "/var/tmp", f"/private/{name()}"]), now)


WORDS = [
    "refund",
    "the",
    "order",
    "never",
    "ask",
    "first",
    "42",
    "3.50",
    "2019-07-04",
    "/etc/hosts",
    C,
]


def random_run(seed, place, fresh):
    """The same run for the same seed, but for its place and for what `fresh` makes up."""
    noise = random.Random(seed)
    session = uuid.UUID(int=fresh.getrandbits(128))
    folder = "tmp" + "".join(fresh.choices(string.ascii_lowercase + string.digits, k=8))

    def sentence():
        varying = [
            noise.choice(FOLDERS)(place),
            noise.choice(SPELLINGS)(place.now),
            f"session id: {session}",
            f"{place.temp}/{folder}/out",
        ]
        return [
            "Now",
            *noise.choices(WORDS, k=6),
            "; with",
            noise.choice(varying),
            "; then",
            noise.choice(WORDS),
        ]

    return [[word for _ in range(4) for word in sentence()] for _ in range(3)]


def requests_of(messages):
    texts = [" ".join(words) for words in messages]
    return [chat(*texts[: turn + 1]) for turn in range(len(texts))]


@pytest.mark.parametrize("batch", range(4))
def test_random_surroundings_always_hit_and_any_other_edit_always_misses(batch):
    for seed in range(batch * 60, batch * 60 + 60):
        noise = random.Random(f"around {seed}")
        old, new = random_place(noise), random_place(noise)
        cassette = recording(*requests_of(random_run(seed, old, noise)), place=old)
        live = random_run(seed, new, noise)
        replayer = Replayer(cassette, new)
        assert replayer.played(*requests_of(live)) == [0, 1, 2], f"{seed}: {replayer.said}"

        turn = noise.randrange(3)
        at = noise.choice([at for at, word in enumerate(live[turn]) if word in WORDS])
        word = live[turn][at]
        other = noise.choice([each for each in [*WORDS, D] if each != word])
        live[turn][at : at + 1] = noise.choice(
            [[], [other], [word, other], [word[:-1]], [word + "1"]]
        )
        assert Replayer(cassette, new).played(*requests_of(live))[turn:] == [None] * (3 - turn), (
            seed
        )


def test_a_zones_name_may_change_only_with_the_zone():
    assert hits(chat("at 09:07 PST"), chat("at 17:45 IST"))
    assert not hits(chat("Book 09:05 PST"), chat("Book 09:05 EST"), place=LAPTOP)


def test_a_tool_that_returns_today_does_not_freeze_the_prompts_today():
    cassette = recording((tool("order"), result("2026-03-04")), chat("Today is 2026-03-04."))
    assert Replayer(cassette).played(tool("order"), chat("Today is 2027-11-21.")) == [0, 1]


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("pytest-7/test_a0", "pytest-0/popen-gw3/test_a0", True),
        ("pytest-7/popen-gw1/test_a0", "pytest-7/test_a0", True),
        (
            "pytest-7/test_the_refund_is_paid_for_fi11",
            "pytest-0/test_the_refund_is_paid_for_fi0",
            True,
        ),
        ("pytest-7/test_a0", "pytest-0/popen-gw3/test_b0", False),
        ("pytest-7/test_case10", "pytest-0/test_case20", False),
    ],
)
def test_tmp_path_whichever_worker_runs_the_test(old, new, is_same):
    old, new = f"{LAPTOP.temp}/pytest-of-ada/{old}/a.txt", f"/tmp/pytest-of-runner/{new}/a.txt"
    heard = Replayer(recording((chat(old), f'"{old}"'.encode()))).hear(chat(new))
    assert (heard.body.decode() == f'"{new}"') is is_same


def test_todays_date_may_change_though_a_reply_repeated_it():
    def asking(place):
        return [chat(f"Today is {place.now:%Y-%m-%d}. {words}") for words in ("Hi.", "Bye.")]

    def in_second_message(request):
        request.body["messages"].insert(0, {"role": "system", "content": "Be brief."})
        return request

    (first, second), (live_first, live_second) = asking(LAPTOP), asking(CI)
    cassette = recording((first, b'{"text": "Today is 2026-03-04."}'), in_second_message(second))
    assert Replayer(cassette).played(live_first, in_second_message(live_second)) == [0, 1]


@pytest.mark.parametrize("dialect", [openai_chat, responses, anthropic, gemini, bedrock])
def test_a_call_id_that_the_client_made_is_paired(dialect):
    old, new = (dialect("look", {}, "5", call_id=id) for id in ("adk-k3j9x2", "adk-p0q7w5"))
    assert hits(old, new)
    from_the_model = (chat("Go."), b'{"id": "adk-k3j9x2"}')
    assert Replayer(recording(from_the_model, old)).played(chat("Go."), new) == [0, None]


@pytest.mark.parametrize(
    ("key", "is_same"),
    [("ClientRequestToken", True), ("idempotency_key", True), ("OrderToken", False)],
)
def test_an_idempotency_token_may_differ(key, is_same):
    old, new = (tool("pay", **{key: str(uuid.UUID(int=n, version=4))}) for n in (1, 2))
    assert hits(old, new) is is_same
