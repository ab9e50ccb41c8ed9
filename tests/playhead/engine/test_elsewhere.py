"""A recording replayed on another machine's terms, and what `doctor`, `lint` and `scrub` do."""

import json
import subprocess
import tomllib

import pytest
from aiohttp import web

from playhead_core.cassette import save
from playhead_replayer.scripted import Turn
from tests.core.test_secrets import BODY
from tests.replayer.offline import chat, recording
from tests.support.project import Project, stored_bytes
from tests.support.upstream import last_text


def test_another_folder_home_time_zone_and_day_with_no_settings(project, upstream, tmp_path):
    code = """
        import tempfile, openai
        scratch, session = tempfile.mkdtemp(), uuid.uuid4()
        prompt = f"{datetime.now():%A, %B %d, %Y %H:%M}; home {Path.home()}; session id {session}"
        messages = [{"role": "user", "content": f"{prompt}|{os.getcwd()}|{scratch}|{session}"}]
        with openai.OpenAI().chat.completions.stream(model="m", messages=messages) as stream:
            call = stream.get_final_completion().choices[0].message.tool_calls[0]
        arguments = json.loads(call.function.arguments)
        print(arguments == {"from": f"{os.getcwd()}/a", "to": f"{scratch}/b", "as": str(session)})
        print(json.loads(Server().call("echo", **arguments)) == arguments)
    """

    def copy(request):
        _, working, scratch, session = last_text(request).split("|")
        return Turn(calls=[("echo", {"from": f"{working}/a", "to": f"{scratch}/b", "as": session})])

    upstream.script = copy
    # 26 hours apart, so never the same day.
    env = upstream.env | {"TZ": "<+14>-14", "TMPDIR": str(tmp_path), "OPENAI_API_KEY": "dummy"}
    assert project.record(project.agent(code), env=env).stdout == "True\nTrue\n"
    upstream.stop()
    cassette = project / "cassettes/run.cassette"
    with Project(tmp_path / "ci" / "my checkout") as ci:
        (ci / "tmp").mkdir()
        env = {"TZ": "<-12>12", "TMPDIR": str(ci / "tmp")}
        replayed = ci.replay(ci.agent(code), name=cassette, env=env)
        assert replayed.stdout == "True\nTrue\n"
        assert f"{project.folder} → {ci.folder}" in replayed.stderr.partition("Rebound")[2]
        ci.run("diff", cassette, "@last", "--fail-on", "all")


def test_doctor_prescribes_settings_that_make_the_replay_pass(project, upstream):
    agent = project.agent("""
        print("agent's own output")
        ask(f"It's worker {os.getpid()} here.", seed=os.getpid())
        Server().call("echo", log=f"commit {uuid.uuid4().hex[:12]}")
    """)
    project.record(agent, env=upstream.env)
    upstream.stop()
    prescription = project.run("doctor", "run", "--", *agent, code=1)
    assert "every request matches" in prescription.stderr
    rules = tomllib.loads(prescription.stdout)
    assert (rules["ignore"], rules["volatile"][0]) == (["$.seed"], r"It's worker \d+")
    (project / "playhead.toml").write_text(prescription.stdout)
    assert "matching is loosened by --ignore '$.seed' --volatile" in project.replay(agent).stderr


def test_a_secret_in_a_compressed_reply_is_scrubbed_but_reaches_the_agent(project, upstream):
    async def leak(request, body):
        response = web.Response(text=f"{BODY} and ACME-12345678")
        response.enable_compression(web.ContentCoding.gzip)
        return response

    upstream.routes["/v1/leak"] = leak
    agent = project.agent("""
        import gzip
        reply = opened(env["OPENAI_BASE_URL"] + "/leak", {"token": env["SHOP_TOKEN"], "by": env["BY"]})
        print((gzip.decompress if reply.headers["content-encoding"] else bytes)(reply.read()).decode())
    """)
    flags = ["--secret", r"ACME-\d{8}", "--secret", "hunter2"]
    recorded = project.record(
        agent, *flags, env=upstream.env | {"SHOP_TOKEN": BODY, "BY": "hunter2"}
    )
    assert recorded.stdout == f"{BODY} and ACME-12345678\n"
    assert "Scrubbed 3 secrets" in recorded.stderr
    stored = stored_bytes(project / "cassettes/run.cassette").decode()
    assert not [secret for secret in (BODY, "12345678", "hunter2") if secret in stored]
    replayed = project.replay(agent, env={"SHOP_TOKEN": "test", "BY": "x"})
    assert replayed.stdout.startswith("test and __scrubbed_")


@pytest.mark.parametrize("name", ["old.cassette", "old.jsonl"])
def test_lint_finds_secrets_and_scrub_removes_them(project, name):
    leaky = chat(f"use sk-{BODY}")
    leaky.headers = [("authorization", "Bearer abc")]
    split = [
        b'data: {"text": "ghp_%s"}\n\n' % BODY[:9].encode(),
        b'data: {"text": "%s"}\n\n' % BODY[9:].encode(),
    ]
    save(recording(chat("fine"), (leaky, split)), project / name)
    (project / "bad.cassette").write_text("not one")
    found = project.run("lint", "bad.cassette", name, code=2)
    assert found.stdout.splitlines() == [
        f"{name}: error: header credential in the request of exchange 1 [secret]",
        f"{name}: error: API key in the request of exchange 1 [secret]",
        f"{name}: error: token in the reply of exchange 1 [secret]",
    ]
    assert "bad.cassette is not a Playhead cassette" in found.stderr
    project.run("lint", name, code=1)
    assert "scrubbed 3 secrets" in project.run("scrub", name).stderr
    assert BODY[9:].encode() not in stored_bytes(project / name)
    assert "no secrets found" in project.run("lint", name).stderr


ESCAPES = """
    import socket
    print(ask("hello"), os.getuid())
    print(socket.socket().connect_ex(("127.0.0.1", int(arg))) == 0, [name for _, name in socket.if_nameindex() if name[:3] == "eth"])
"""


def can_unshare(*flags):
    return (
        subprocess.run(
            ["sh", "-c", f"unshare {' '.join(flags)} true"], capture_output=True
        ).returncode
        == 0
    )


def test_isolate_keeps_in_a_client_that_ignores_proxies(project, upstream):
    agent = [*project.agent(ESCAPES), str(upstream.port)]
    recorded = project.record(agent, env=upstream.env)
    greeting, reach = recorded.stdout.splitlines()
    assert reach.startswith("True")
    if not (can_unshare("-n") or can_unshare("-Urn")):
        assert (
            "cannot make a network namespace" in project.replay(agent, "--isolate", code=2).stderr
        )
        return
    assert project.replay(agent, "--isolate").stdout == f"{greeting}\nFalse []\n"
    refused = project.replay(agent, "--isolate", "--live", "model", code=2)
    assert "no call can go live" in refused.stderr


@pytest.mark.skipif(not can_unshare("-Ur"), reason="the kernel allows no user namespaces")
def test_isolate_needs_no_root_and_refuses_where_it_cannot_work(project, upstream):
    agent = [*project.agent(ESCAPES), str(upstream.port)]
    project.record(agent, env=upstream.env)
    replay = ["playhead", "replay", "run", "--isolate", "--", *agent]
    as_user = project.run("--map-user=1234", "--map-group=1234", *replay, program="unshare")
    assert as_user.stdout == "You said: hello 1234\nFalse []\n"
    # A user with no id in its namespace may not make another.
    refused = project.run("--user", *replay, program="unshare", code=2)
    assert refused.stdout == ""
    assert "cannot make a network namespace" in refused.stderr


def test_a_users_shape_of_secret_is_kept_for_replays_but_a_literal_is_not(project, upstream):
    flags = ["--secret", r"ACME-\d{8}", "--secret", r"hunter2\.x"]
    project.record(project.agent("ask('hi')"), *flags, name="run.jsonl", env=upstream.env)
    opening = json.loads((project / "run.jsonl").read_text().splitlines()[1])
    assert opening["setup"]["secrets"] == [r"ACME-\d{8}"]
