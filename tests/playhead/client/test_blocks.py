import asyncio
import datetime
import os
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import playhead
from playhead import MismatchError, PlayheadError, use_cassette
from playhead_core.secrets import DUMMY_KEY
from tests.support.agent_programs.kit import Server, ask, fetch
from tests.support.mcp_servers import BARE
from tests.support.upstream import Upstream


@pytest.fixture(autouse=True)
def _model(here, upstream):
    os.environ.update(upstream.env)


def record(*prompts, **options):
    with use_cassette("run", **{"mode": "all", **options}) as run:
        for prompt in prompts:
            ask(prompt)
    return run


def said():
    return [call.text.removeprefix("You said: ") for call in playhead.load("run").model_calls]


def test_a_block_replays_with_no_upstream_variables_or_key(upstream):
    os.environ["OPENAI_API_KEY"] = "sk-made-up-0123456789abcdef"
    record("one")
    upstream.stop()
    for name in (*upstream.env, "OPENAI_API_KEY"):
        del os.environ[name]
    with use_cassette("run"):
        assert ask("one") == "You said: one"
        assert os.environ["OPENAI_API_KEY"] == DUMMY_KEY


def test_the_environment_and_the_libraries_are_left_as_they_were():
    import http.client
    import socket

    def state():
        owners = (socket.socket, http.client.HTTPConnection, http.client.HTTPSConnection)
        return dict(os.environ), socket.getaddrinfo, [dict(vars(each)) for each in owners]

    os.environ |= {"NO_PROXY": "localhost", "ALL_PROXY": ""}
    urllib.request.install_opener(None)
    before = state()
    record("one")
    with pytest.raises(MismatchError), use_cassette("run"):
        ask("two")
    assert state() == before
    assert ask("live") == "You said: live"


def test_a_swallowed_miss_raises_its_report_and_keeps_the_run(upstream):
    record("Say A")
    with pytest.raises(MismatchError) as raised, use_cassette("run"):
        ask("Say B")
    report = str(raised.value)
    assert "messages[0].content" in report
    assert "record again with --playhead-mode=all" in report
    assert "replayed cassettes/run.cassette: 0 hits, 1 miss" in report
    assert "COMMAND" not in report
    assert len(upstream.requests) == 1
    assert playhead.load("@last").sql("select source from exchanges") == [{"source": "miss"}]


def test_an_unplayed_call_raises_unless_it_is_allowed_or_the_block_raised():
    record("one", "two")
    with pytest.raises(MismatchError, match="use allow_unplayed=True"), use_cassette("run"):
        ask("one")
    with use_cassette("run", allow_unplayed=True):
        ask("one")
    with pytest.raises(ZeroDivisionError), use_cassette("run"):
        _ = 1 / 0


def test_modes(upstream):
    with pytest.raises(PlayheadError, match=r"no cassette at cassettes/run\.cassette; record it"):
        record("one", mode=None)
    record("one", mode="once")
    with pytest.raises(MismatchError):
        record("two", mode="once")
    record("one", "two", mode="new_episodes")
    assert (said(), len(upstream.requests)) == (["one", "two"], 2)
    os.environ["PLAYHEAD_MODE"] = "all"
    record("one", mode=None)
    assert (said(), len(upstream.requests)) == (["one"], 3)


def test_new_episodes_keep_what_may_go_unplayed():
    shared = {"mode": "new_episodes", "allow_unplayed": True}
    for prompt in ("one", "two", "three", "two"):
        record(prompt, **shared)
    assert said() == ["three", "two", "one"]
    record("one", "two", "three", mode="none")


@pytest.mark.parametrize("name", ["kept/old", "kept/old.yaml"])
def test_a_missing_cassette_points_to_vcrs(name):
    Path("kept").mkdir()
    Path("kept/old.yaml").touch()
    with pytest.raises(PlayheadError, match=r"playhead import kept/old\.yaml --out kept`"):
        use_cassette(name).__enter__()


def test_frozen_time_is_the_agents_alone():
    freezegun = pytest.importorskip("freezegun")
    with use_cassette("run", mode="all") as run, freezegun.freeze_time("2020-01-01"):
        ask(str(datetime.date.today()))
        run.check({"kind": "output_contains", "values": "2020-01-01"})
    assert run.sql("select duration_ms < 3600000 as sane from exchanges") == [{"sane": True}]
    with freezegun.freeze_time("2020-01-01"):
        assert record("2020-01-01", mode="none").metrics()["cassette_hit_rate"] == 1


@pytest.mark.parametrize("mode", ["all", "new_episodes"])
def test_a_block_that_raises_does_not_replace_the_cassette(mode):
    record("good")
    with pytest.raises(ZeroDivisionError), use_cassette("run", mode=mode):
        _ = len(ask("bad")) / 0
    assert said() == ["good"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "rewrite"}, "there is no mode 'rewrite'; it can be none, once"),
        ({"alow_unplayed": True}, "no setting 'alow_unplayed'; did you mean allow_unplayed"),
        ({"record_mode": "once"}, "record_mode is VCR's. Here, give mode="),
        ({"ignore_hosts": ["db"]}, r"give pass_=\[HOST\]"),
        ({"pace": "fast"}, "pace: Input should be a valid number"),
        ({"isolate": True}, "isolate cannot apply"),
        ({"pass_": "not a host"}, "is not a HOST"),
        ({"script": "absent.yaml"}, "absent.yaml: No such file"),
        ({}, "nothing was recorded"),
    ],
)
def test_what_cannot_work_is_an_error_and_leaves_no_block_open(options, message):
    with pytest.raises(PlayheadError, match=message):
        record(**options)
    assert record("one").answer == "You said: one"


def test_blocks_do_not_nest():
    with use_cassette("run", mode="all"):
        with pytest.raises(PlayheadError, match="neither nest nor overlap"):
            record("inner")
        ask("outer")
    assert said() == ["outer"]


def test_decorators_and_async_with(upstream):
    @use_cassette("run", mode="once")
    def plain(prompt):
        return ask(prompt)

    @use_cassette("run")
    async def awaited(prompt):
        return await asyncio.to_thread(ask, prompt)

    async def block(prompt):
        async with use_cassette("run"):
            return ask(prompt)

    answers = [plain("x"), plain("x"), asyncio.run(awaited("x")), asyncio.run(block("x"))]
    assert (answers, len(upstream.requests)) == (["You said: x"] * 4, 1)
    with pytest.raises(PlayheadError, match="needs the name"):
        use_cassette(plain)
    with pytest.raises(PlayheadError, match="not a class or a generator"):
        use_cassette("run")(lambda: (yield))


def test_threads_share_the_block():
    prompts = [str(number) for number in range(8)]
    for mode, order in (("all", prompts), ("none", prompts[::-1])):
        with use_cassette("run", mode=mode), ThreadPoolExecutor(8) as threads:
            assert list(threads.map(ask, order)) == [f"You said: {each}" for each in order]
    assert sorted(said()) == prompts


def test_the_working_folder_may_change_inside_a_block(tmp_path, here):
    for mode in ("all", "none"):
        with use_cassette("run", mode=mode, out="kept/today"):
            os.chdir(tmp_path)
            ask("one")
        os.chdir(here.folder)
    assert playhead.load("kept/today").metrics()["cassette_hit_rate"] == 1


def test_children_and_their_stdio_servers_are_covered(here, upstream):
    agent = here.agent("""
        print(ask("one"), Server().call("balance"), Server(name=None).call("refund", amount=1))
    """)
    for mode in ("all", "none"):
        with use_cassette("run", mode=mode, stdio=["direct=python -m bare_server"]) as run:
            output = subprocess.run(agent, capture_output=True, text=True, check=True).stdout
        assert output == 'You said: one 100 "refunded"\n'
        assert [call.server for call in run.tool_calls] == ["bare", "direct"]
    assert len(upstream.requests) == 1
    assert Path("server.log").read_text().count("started") == 2


def test_a_stdio_session_ends_with_its_block_and_wrap_then_starts_servers_as_ever():
    with use_cassette("run", mode="all"):
        left_open = Server(command=BARE)
        left_open.call("balance")
    with left_open.process:
        assert left_open.receive() is None
    outside = Server(command=BARE)
    with outside.process:
        assert outside.call("refund", amount=1) == '"refunded"'


def test_a_child_that_outlives_its_block_reaches_no_later_cassette_and_no_upstream(here, upstream):
    agent = here.agent("""
        for line in sys.stdin:
            body = {"model": "m", "messages": [{"role": "user", "content": "late"}]}
            print(fetch(env["OPENAI_BASE_URL"] + "/chat/completions", body), flush=True)
    """)

    def call():
        print(file=child.stdin, flush=True)
        return child.stdout.readline()

    with use_cassette("first", mode="all"):
        child = subprocess.Popen(agent, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert call().startswith("200")
    with child:
        assert "no cassette is in use" in call()
        with use_cassette("run", mode="all"):
            assert call().startswith("407")
            ask("own")
    assert (said(), len(upstream.requests)) == (["own"], 2)


def test_a_local_app_is_passed_on():
    with Upstream() as app:
        for mode, count in (("all", 1), ("none", 2)):
            with use_cassette("run", mode=mode):
                ask("one")
                assert f'"count": {count}' in fetch(f"{app.url}/app")


def test_a_script_stands_in_for_the_model_and_can_miss(here, upstream):
    (here / "script.yaml").write_text("turns:\n  - {when: one, say: Hello.}\n")
    assert record("one", script=here / "script.yaml").answer == "Hello."
    with pytest.raises(MismatchError):
        record("one", "two", script="script.yaml")
    assert not upstream.requests


def test_importing_playhead_and_its_plugin_loads_no_engine():
    code = """if True:
        import sys
        before = set(sys.modules)
        import playhead
        # As freezegun does with every module, in tests that have no cassette too.
        [getattr(playhead, name) for name in dir(playhead)]
        print(*set(sys.modules) - before)
        import pytest
        before = set(sys.modules)
        import playhead.pytest_plugin
        print(*{name.removeprefix("playhead.").partition(".")[0] for name in set(sys.modules) - before})
        print(*[name for name in sys.modules if name.startswith("playhead.client.")])
    """
    output = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert [set(line.split()) for line in output] == [
        {"playhead"},
        {"client", "pytest_plugin"},
        {"playhead.client.modes"},
    ]


def test_a_cassette_that_could_not_be_stored_can_be_recorded_again(here):
    path = here / "cassettes/run.cassette"
    with pytest.raises(PlayheadError, match="the recording is in"), use_cassette("run", mode="all"):
        (ask("one"), path.mkdir())
    path.rmdir()
    record("two")
    assert said() == ["two"]
    assert playhead.load(f"{path}.failed").answer == "You said: one"


def test_loosened_matching_is_noted_as_keyword_arguments(capsys):
    record("one")
    record("one", mode="none", ignore=["$.seed", "$.user"], allow_drift=True)
    note = "matching is loosened by ignore=['$.seed', '$.user'] allow_drift=True\n"
    assert note in capsys.readouterr().err
