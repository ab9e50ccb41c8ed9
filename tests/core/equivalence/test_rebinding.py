"""A replayed reply holds the new folder or id, wherever the recording has the old."""

import base64
import json
from dataclasses import replace

import pytest

from playhead_core.equivalence.rebinding import Rebinder
from playhead_core.exchange import Frame, Request
from playhead_core.streams import framing
from tests.core.equivalence.test_surroundings import A, B
from tests.core.test_framing import amazon_message
from tests.replayer.offline import CI, LAPTOP, Replayer, chat, recording, result, tool


def sse(events):
    return [b"data: %s\r\n\r\n" % json.dumps(event).encode() for event in events]


def bedrock(name, events):
    return [amazon_message(name, json.dumps(event).encode()) for event in events]


def anthropic_deltas(pieces):
    return [
        {"type": "content_block_delta", "index": 1, "delta": {"partial_json": p}} for p in pieces
    ]


# Each dialect's stream for the pieces of a tool call's arguments, and the way to a piece.
STREAMS = {
    "openai-chat": (
        lambda pieces: sse(
            {"choices": [{"index": 0, "delta": {"tool_calls": [
                {"index": 0, "function": {"arguments": piece}} | ({} if at else {"type": "function"})
            ]}}]}
            for at, piece in enumerate(pieces)
        ),
        lambda event: event["choices"][0]["delta"]["tool_calls"][0]["function"]["arguments"],
    ),
    "openai-responses": (
        lambda pieces: sse({"type": "response.function_call_arguments.delta", "delta": p} for p in pieces),
        lambda event: event["delta"],
    ),
    "anthropic-messages": (
        lambda pieces: sse(anthropic_deltas(pieces)),
        lambda event: event["delta"]["partial_json"],
    ),
    "anthropic-messages through Bedrock": (
        lambda pieces: bedrock(b"chunk", (
            {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
            for event in anthropic_deltas(pieces)
        )),
        lambda event: json.loads(base64.b64decode(event["bytes"]))["delta"]["partial_json"],
    ),
    "bedrock-converse": (
        lambda pieces: bedrock(b"contentBlockDelta", (
            {"contentBlockIndex": 1, "delta": {"toolUse": {"input": p}}, "p": "abc"} for p in pieces
        )),
        lambda event: event["delta"]["toolUse"]["input"],
    ),
    "gemini": (
        lambda pieces: [json.dumps([{"candidates": [{"content": {"parts": [{"text": p}]}}]} for p in pieces]).encode()],
        lambda event: event["candidates"][0]["content"]["parts"][0]["text"],
    ),
    "gemini-interactions": (
        lambda pieces: sse({"event_type": "step.delta", "index": 1, "delta": {"type": "arguments_delta", "arguments": p}} for p in pieces),
        lambda event: event["delta"]["arguments"],
    ),
    "ollama": (
        lambda pieces: [json.dumps({"message": {"content": p}}).encode() + b"\n" for p in pieces],
        lambda event: event["message"]["content"],
    ),
}  # fmt: skip


def served(reply, old=LAPTOP, new=CI):
    cassette = recording(
        (chat(f"session id {A}", f"I am {old.home} in {old.working}"), reply), place=old
    )
    return (
        Replayer(cassette, new)
        .hear(chat(f"session id {B}", f"I am {new.home} in {new.working}"))
        .body
    )


@pytest.mark.parametrize("dialect", STREAMS)
def test_a_path_and_an_id_are_rebound_wherever_the_deltas_split_them(dialect):
    stream, piece_of = STREAMS[dialect]
    arguments = json.dumps({"path": f"{LAPTOP.working}/a.py", "run": A, "day": "2026-03-04"})
    splits = [[arguments[:at], arguments[at:]] for at in range(len(arguments))]
    for pieces in [*splits, list(arguments)]:
        events = [event.json for event in framing.events(served(stream(pieces))) if event.data]
        assert len(events) == len(pieces)
        rebound = json.loads("".join(map(piece_of, events)))
        assert rebound == {"path": f"{CI.working}/a.py", "run": B, "day": "2026-03-04"}


def test_interleaved_calls_are_each_their_own_text():
    def delta(index, text):
        return {
            "choices": [
                {"delta": {"tool_calls": [{"index": index, "function": {"arguments": text}}]}}
            ]
        }

    body = served(
        sse([delta(0, "/Users/"), delta(1, "/Us"), delta(0, "ada/x"), delta(1, "ers/ada")])
    )
    pieces = [STREAMS["openai-chat"][1](event.json) for event in framing.events(body)]
    assert (pieces[0] + pieces[2], pieces[1] + pieces[3]) == ("/home/runner/x", "/home/runner")


@pytest.mark.parametrize(("old", "new"), [("/srv/café", '/srv/a "b"'), ("/srv/x", "/srv/naïve\\y")])
def test_json_inside_a_string_stays_json(old, new):
    def reply(folder):
        return {"arguments": json.dumps({"path": f"{folder}/a"}), "args": {f"{folder}/b": [folder]}}

    body = served(
        json.dumps(reply(old)).encode(), replace(LAPTOP, working=old), replace(CI, working=new)
    )
    assert json.loads(json.loads(body)["arguments"]) == {"path": f"{new}/a"}
    assert json.loads(body)["args"] == reply(new)["args"]


def test_a_reply_that_was_padded_to_keep_it_alive_is_rebound_as_json():
    padded = [
        b"\n " * 100,
        json.dumps({"path": LAPTOP.working, "signature": LAPTOP.working}).encode(),
    ]
    assert json.loads(served(padded)) == {"path": CI.working, "signature": LAPTOP.working}


def test_signed_and_encrypted_fields_stay_as_they_are():
    old = f"{LAPTOP.working}/a {A}"
    signed = [
        {"type": "thinking", "thinking": old, "signature": old},
        {"type": "redacted_thinking", "data": old},
        {"encrypted_content": old, "thoughtSignature": old},
        {"reasoningContent": {"reasoningText": {"text": old}}},
    ]
    body = served(json.dumps({"content": [*signed, {"text": old}]}).encode())
    assert json.loads(body)["content"] == [*signed, {"text": f"{CI.working}/a {B}"}]


@pytest.mark.parametrize(
    "reply",
    [
        b'{"id":"x",  "choices":[], "n": 1.50}',
        b'{"a": "/Users/adam /x/Users/ada"}',
        b"\0/Users/ada",
    ],
)
def test_a_reply_with_nothing_to_rebind_keeps_its_bytes(reply):
    assert served(reply) == reply


def test_a_random_temp_folder_is_rebound_and_comes_back():
    old, new = f"{LAPTOP.temp}/tmpa1b2c3d4", f"{CI.temp}/tmpz9y8x7w6"
    cassette = recording(
        (tool("ls", path=old), result(f"{old}/f.txt")), tool("cat", name="tmpa1b2c3d4")
    )
    replayer = Replayer(cassette)
    assert replayer.hear(tool("ls", path=new)).body.count(f"{new}/f.txt".encode()) == 1
    assert replayer.played(tool("cat", name="tmpz9y8x7w6")) == [1]


def test_a_folder_that_the_agent_still_names_is_meant_literally():
    prompt = chat("The shared data is in /Users/ada/data.")
    assert (
        Replayer(recording((prompt, b"/Users/ada/data/a"))).hear(prompt).body
        == b"/Users/ada/data/a"
    )


PATHS = f"{LAPTOP.working}/a.py {LAPTOP.home}/notes"
REMOTE_MCP = Request("POST", "https://bank.example/mcp", [], tool("ls").body)


@pytest.mark.parametrize("asked", [chat("a"), Request("GET", "https://shop.example/"), REMOTE_MCP])
def test_a_folder_that_no_request_has_shown_stays_in_a_reply_until_one_does(asked):
    reply = result(PATHS)
    replayer = Replayer(recording((asked, reply), chat(f"in {LAPTOP.working}"), (asked, reply)))
    assert replayer.hear(asked).body == reply
    assert replayer.played(chat(f"in {CI.working}")) == [1]
    assert f"{CI.working}/a.py {CI.home}/notes".encode() in replayer.hear(asked).body


def test_a_folder_is_shown_by_a_field_that_is_not_compared_too():
    cassette = recording((chat("a", user=LAPTOP.working), PATHS.encode()))
    heard = Replayer(cassette, ignore=["$.user"]).hear(chat("a", user=CI.working))
    assert heard.body.startswith(f"{CI.working}/a.py".encode())


@pytest.mark.parametrize(
    "asked", [tool("ls"), Request("POST", "http://127.0.0.1:8000/mcp", [], tool("ls").body)]
)
def test_a_local_server_names_todays_working_folder_and_the_run_goes_on(asked):
    def call(folder):
        return b'{"read":"%s/a.py"}' % folder.encode()

    replayer = Replayer(recording((asked, result(PATHS)), (chat(PATHS), call(LAPTOP.working))))
    listed = f"{CI.working}/a.py {LAPTOP.home}/notes"
    assert listed.encode() in replayer.hear(asked).body
    assert replayer.hear(chat(listed)).body == call(CI.working)


def test_a_working_folder_that_did_not_move_stays_though_its_home_did():
    moved = replace(LAPTOP, home="/home/runner")
    assert (
        served(b"/Users/ada/My Shop/a /Users/ada/b", new=moved)
        == b"/Users/ada/My Shop/a /home/runner/b"
    )


def test_a_folder_with_a_one_word_name_is_rebound_only_once_a_request_has_shown_it():
    docker = replace(LAPTOP, working="/app", home="/root")
    code = b"GET /app/x; '@/app/page' ${BASE}/app </root>"
    assert Replayer(recording((chat("a"), code), place=docker)).hear(chat("a")).body == code
    cassette = recording((chat("in /app as /root"), code), place=docker)
    heard = Replayer(cassette).hear(chat(f"in {CI.working} as {CI.home}"))
    assert heard.body == code.replace(b"/app/x", f"{CI.working}/x".encode())


@pytest.mark.parametrize("folder", ['/home/a "b"/shop', "/home/a\\b/shop", "/home/é\t/shop"])
@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_a_folder_that_json_escapes_is_rebound_outside_the_deltas_too(folder, ensure_ascii):
    def event(where):
        return {"type": "call", "input": {"path": f"{where}/a.py"}}

    data = b"data: %s\n\n" % json.dumps(event(folder), ensure_ascii=ensure_ascii).encode()
    (rebound,) = Rebinder({folder: "/ci/shop"}).rebind([Frame(0, data)])
    assert framing.events(rebound.data)[0].json == event("/ci/shop")
