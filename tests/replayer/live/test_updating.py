"""An update keeps what it did not touch replayable, and no live call is lost."""

import json
import os
import signal
from dataclasses import replace
from datetime import timedelta
from textwrap import dedent

import pytest

from playhead_core.cassette import load
from playhead_core.exchange import Frame, Request
from playhead_replayer.live.update import updated
from tests.replayer.offline import CI, LAPTOP, Replayer, chat, recording, result, tool
from tests.support.project import Project, finish, stored_bytes
from tests.support.upstream import Upstream

UPDATE = ("--record-misses", "--allow-unplayed")
STEPS = """
    for step in sys.argv[1:]:
        if step == "server":
            server = Server()
            print(len(server.request("tools/list")["result"]["tools"]))
        elif step in ("balance", "refund"):
            print(server.call(step, **({"amount": 30} if step == "refund" else {})))
        elif step == "fail":
            sys.exit(1)
        elif step == "wait":
            print("waiting", flush=True), time.sleep(600)
        else:
            print(ask(step))
"""


@pytest.mark.parametrize(("flags", "dropped"), [(UPDATE, 0), (UPDATE[:1], 1)])
def test_an_unused_servers_handshake_and_listing_are_kept(project, upstream, flags, dropped):
    agent = project.agent(STEPS)
    project.record([*agent, "server", "balance", "old"], env=upstream.env)
    before = len(project.cassette().exchanges)
    said = project.replay([*agent, "old", "new"], *flags, env=upstream.env).stderr
    assert f"1 added, {dropped} dropped." in said
    assert len(project.cassette().exchanges) == before + 1 - dropped
    steps = ["server", *([] if dropped else ["balance"]), "old", "new"]
    assert project.replay([*agent, *steps]).stdout.startswith("2\n")


def test_kept_reads_stay_on_their_side_of_a_played_write(project, upstream):
    agent, steps = project.agent(STEPS), ["server", "balance", "refund", "balance"]
    recorded = project.record([*agent, *steps])
    project.replay([*agent, "server", "refund", "new"], *UPDATE, env=upstream.env)
    assert project.replay([*agent, *steps], "--allow-unplayed").stdout == recorded.stdout
    project.replay([*agent, "server", "refund", "balance"], "--allow-unplayed", code=1)


EVERYTHING_VARIES = """
    import tempfile
    scratch, session = tempfile.mkdtemp(), uuid.uuid4()
    for word in sys.argv[1:]:
        prompt = (
            f"{word}: {datetime.now():%Y-%m-%d %H:%M}, in {os.getcwd()}/src, for {Path.home()}/notes, "
            f"to {scratch}/out, session id {session}, with {env['SHOP_TOKEN']}"
        )
        print(word, ask(prompt).partition(", in ")[2] == prompt.partition(", in ")[2])
"""


@pytest.mark.parametrize("also_played", [["a"], []], ids=["with a hit", "with no hit"])
def test_updates_in_other_checkouts_homes_days_and_ports(tmp_path, also_played):
    cassette = tmp_path / "shared.cassette"

    def run(number, *arguments, words):
        with Project(tmp_path / f"place{number}" / "checkout") as here, Upstream() as upstream:
            (here / "tmp").mkdir()
            env = upstream.env | {
                "TZ": ["<+14>-14", "<-12>12", "UTC0", "<+05>-5"][number],
                "TMPDIR": str(here / "tmp"),
                "SHOP_TOKEN": f"sk-proj-Zq81mVt0Yx7LkP3aRb9Wn2Hd5Ju6Ce4G{number}",
            }
            command = [*here.agent(EVERYTHING_VARIES), *words]
            done = here.run(arguments[0], cassette, *arguments[1:], "--", *command, env=env)
            assert done.stdout == "".join(f"{word} True\n" for word in words)
            return done.stderr

    run(0, "record", words=["a", "b"])
    assert "1 added, 0 dropped" in run(1, "replay", *UPDATE, words=[*also_played, "c"])
    assert "1 added, 0 dropped" in run(2, "replay", *UPDATE, words=[*also_played, "d"])
    assert b"Zq81mVt0" not in stored_bytes(cassette)
    assert "4 hits, 0 misses" in run(3, "replay", words=["a", "b", "c", "d"])


def update(old, place, *asked):
    """The cassette after a run in that place, whose misses were answered live."""
    replayer = Replayer(old, place)
    played = replayer.played(*(each[0] if isinstance(each, tuple) else each for each in asked))
    run = recording(*asked, place=place)
    for exchange, seq in zip(run.exchanges, played, strict=True):
        if seq is not None:
            exchange.head.source, exchange.head.played_seq = "cassette", seq
            exchange.frames = old.exchanges[seq].frames
    return updated(old, run, replayer.matcher, str, keep_calls=True).cassette


def test_a_kept_date_stands_for_today_and_for_no_other_day():
    def dated(word, place, days=0):
        return chat(f"{word} on {place.now + timedelta(days):%Y-%m-%d}")

    cassette = update(
        recording(dated("old", LAPTOP), dated("due", LAPTOP, 3)), CI, dated("new", CI)
    )
    later = replace(LAPTOP, now=CI.now + timedelta(40))
    asked = [dated("old", later, 1), dated("due", later), dated("old", later), dated("new", later)]
    assert Replayer(cassette, later).played(*asked) == [None, None, 1, 0]


def test_one_live_id_may_stand_for_one_id_of_each_run():
    def asking(word, digit):
        return chat(f"{word}, session id {digit * 8}-1111-4111-8111-111111111111")

    cassette = update(recording(asking("a", "1"), asking("b", "2")), CI, asking("c", "3"))
    asked = [asking("a", "9"), asking("c", "9"), asking("b", "9"), asking("b", "8")]
    assert Replayer(cassette).played(*asked) == [1, 0, None, 2]


def test_a_write_of_one_run_does_not_hold_up_a_read_of_another():
    read = Request("GET", "https://shop.example/orders/1")
    write = Request("POST", "https://shop.example/orders/1/refund")
    assert Replayer(update(recording(read), CI, write)).played(read) == [1]
    assert Replayer(update(recording(write, read), CI, chat("new"))).played(read) == [None]


def test_calls_that_overlapped_still_do():
    old = recording(
        (tool("balance"), result("1")), tool("note"), tool("refund"), (tool("balance"), result("2"))
    )
    old.exchanges[0].ending.overlaps = 2
    cassette = update(old, CI, chat("new"), tool("note"), chat("newer"))
    assert [each.ending.overlaps for each in cassette.exchanges] == [0, 3, 0, 0, 0, 0]


def test_a_listening_stream_keeps_the_notification_of_a_kept_call():
    listen = Request.over_stdio(
        "bank", {"jsonrpc": "2.0", "id": 7, "method": "subscriptions/listen"}
    )
    note = json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}).encode()
    old = recording((listen, []), tool("balance"), tool("refund"))
    old.exchanges[0].frames = [Frame(2500, note + b"\n")]
    run = recording((listen, []), tool("balance"), chat("new"), place=CI)
    run.footer.duration_ms = 9000
    matcher = Replayer(old).matcher
    for seq in (0, 1):
        run.exchanges[seq].head.source, run.exchanges[seq].head.played_seq = "cassette", seq
        matcher.recordings[seq].times_asked = 1
    stream, *_, refund = updated(old, run, matcher, str, keep_calls=True).cassette.exchanges
    assert stream.reply == note + b"\n"
    assert stream.at_ms + stream.frames[0].at_ms > refund.at_ms


@pytest.mark.parametrize("ending", ["fail", "wait"])
def test_a_refused_update_is_kept_and_can_be_accepted(project, upstream, ending):
    agent, path = project.agent(STEPS), project / "cassettes/run.cassette"
    project.record([*agent, "old"], env=upstream.env)
    before = path.read_bytes()
    process = project.start("replay", "run", *UPDATE, "--", *agent, "new", ending, env=upstream.env)
    if ending == "wait":
        assert "waiting\n" in iter(process.stdout.readline, "")
        os.killpg(process.pid, signal.SIGINT)
    said = finish(process, 130 if ending == "wait" else 1).stderr
    assert "is kept as it was. This run is in cassettes/run.cassette.failed" in said
    assert path.read_bytes() == before
    (project / "cassettes/run.cassette.failed").replace(path)
    project.replay([*agent, "old", "new"])


def test_an_update_that_cannot_be_written_is_kept_elsewhere(project, upstream):
    agent = project.agent(STEPS)
    project.record([*agent, "old"], env=upstream.env)
    (project / "cassettes/run.cassette.failed").mkdir()
    said = project.replay([*agent, "new", "fail"], *UPDATE, env=upstream.env, code=2).stderr
    assert len(load(project / said.partition("the update is in ")[2].split()[0]).exchanges) == 2


def test_a_live_model_run_is_named(project, upstream):
    agent = project.agent(STEPS)
    project.record([*agent, "old"], env=upstream.env)
    said = project.replay([*agent, "new"], "--live", "model", env=upstream.env).stderr
    assert b"new" in stored_bytes(project / said.partition("This run is in ")[2].split()[0][:-1])


@pytest.mark.parametrize("played", [["a"], []], ids=["with a hit", "with no hit"])
def test_an_update_keeps_what_tells_a_plain_secret_from_another_word(project, upstream, played):
    def prompts(*words, secret="hunter2222"):
        return [f"{word} with {secret}" for word in words]

    agent = project.agent("sys.argv[1:] = open('prompts').read().splitlines()\n" + dedent(STEPS))

    def asking(lines):
        (project / "prompts").write_text("\n".join(lines))
        return agent

    project.record(asking(prompts("a", "b")), "--secret", "hunter2222", env=upstream.env)
    knowing = upstream.env | {"SHOP_PASSWORD": "hunter2222"}
    project.replay(asking([*prompts(*played), "new"]), *UPDATE, env=knowing)
    assert b"hunter" not in stored_bytes(project / "cassettes/run.cassette")
    project.replay(asking([*prompts("a", "b"), "new"]))
    project.replay(asking(prompts("b", secret="hunter3333")), "--allow-unplayed", code=1)
