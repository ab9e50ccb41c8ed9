"""The text form loses nothing, reads well, and changes little."""

import base64
import difflib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playhead_core.cassette import Cassette, load, save
from playhead_core.errors import CassetteError
from playhead_core.exchange import Ending, Exchange, Frame, Head, Request
from playhead_core.run_info import RunFooter, RunHeader
from playhead_core.streams.framing import event_message

ANSWER = "Your refund of 25 € is on its way."
ARGUMENTS = '{"order":"A-17","cents":2500}'
PROMPT = "".join(f"Rule {word} is to be kept at all times. " for word in ["one", "two", "six"] * 3)


def sse(*events, end="\n\n"):
    named = [(f"event: {each['type']}\n" if "type" in each else "", each) for each in events]
    return [f"{name}data: {json.dumps(each)}{end}".encode() for name, each in named]


def pieces(text, take):
    return [text[at : at + 3 + take] for at in range(0, len(text), 3 + take)]


def chat(take):
    opening = {"index": 0, "id": f"call_{take}", "function": {"name": "refund", "arguments": ""}}
    deltas = [{"content": each} for each in pieces(ANSWER, take)] + [{"tool_calls": [opening]}]
    for each in pieces(ARGUMENTS, take):
        deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": each}}]})
    chunk = {"id": f"chatcmpl-{take}", "created": take}
    chunks = [
        chunk | {"choices": [{"delta": each}], "obfuscation": f"{take}{at}"}
        for at, each in enumerate(deltas)
    ]
    return [*sse(*chunks), b"data: [DONE]\n\n"]


def responses(take):
    item = {"type": "function_call", "id": f"fc_{take}", "name": "refund"}
    response = {"id": f"resp_{take}", "instructions": PROMPT, "created_at": take}
    events = [
        {"type": "response.created", "response": response},
        *({"type": "response.output_text.delta", "delta": each} for each in pieces(ANSWER, take)),
        {"type": "response.output_text.done", "text": ANSWER},
        {"type": "response.output_item.added", "item": item},
        *(
            {"type": "response.function_call_arguments.delta", "delta": each}
            for each in pieces(ARGUMENTS, take)
        ),
        {"type": "response.completed", "response": response | {"usage": {"input_tokens": take}}},
    ]
    return sse(*(each | {"sequence_number": at} for at, each in enumerate(events)))


def anthropic_events(take):
    delta, block = {"type": "content_block_delta"}, {"id": f"toolu_{take}", "name": "refund"}
    events = [delta | {"index": 0, "delta": {"text": each}} for each in pieces(ANSWER, take)]
    events.append({"type": "content_block_start", "index": 1, "content_block": block})
    return events + [
        delta | {"index": 1, "delta": {"partial_json": each}} for each in pieces(ARGUMENTS, take)
    ]


def anthropic(take):
    frames = [each.replace(b"}\n", b" " * take + b"}\n") for each in sse(*anthropic_events(take))]
    return [*frames[:take], *sse({"type": "ping"}), *frames[take:]]


def bedrock(take):
    encoded = [base64.b64encode(json.dumps(each).encode()) for each in anthropic_events(take)]
    return [event_message("chunk", b'{"bytes":"%s","p":"%d"}' % (each, take)) for each in encoded]


def gemini(take):
    call = {"functionCall": {"name": "refund", "args": json.loads(ARGUMENTS)}}
    parts = [*({"text": each} for each in pieces(ANSWER, take)), call]
    chunks = [
        {"candidates": [{"content": {"parts": [each]}}], "usageMetadata": {"totalTokenCount": at}}
        for at, each in enumerate(parts)
    ]
    return sse(*chunks, end="\r\n\r\n")


def cassette_of(frames, take=1, body=None, channel="model"):
    take = float(take)
    request = Request("POST", "https://api.example.com/v1", [("content-length", str(take))])
    request.body = {"instructions": PROMPT} if body is None else body
    head = Head(take, 200, [("date", str(take)), ("content-type", "text/event-stream")])
    timed = [Frame(take * at, data) for at, data in enumerate(frames)]
    exchange = Exchange(0, take, channel, request, head, timed, Ending(take * 99))
    return Cassette(RunHeader("record"), [exchange], RunFooter(take, 0))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.cassette-text"


def written(cassette, path):
    save(cassette, path)
    assert load(path) == cassette
    return path.read_text()


def added(before, after):
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0)
    return [line[1:] for line in lines if line[0] == "+" and line[:3] != "+++"]


each_stream = pytest.mark.parametrize("stream", [chat, responses, anthropic, bedrock, gemini])


@each_stream
def test_a_streams_text_and_call_are_read_whole_and_once(stream, path):
    text = written(cassette_of(stream(1)), path)
    assert text.count(ANSWER) == text.count('{"order": "A-17", "cents": 2500}') == 1


@each_stream
def test_a_second_recording_differs_only_in_the_lines_of_varying(stream, path):
    first, second = (written(cassette_of(stream(take), take), path) for take in (1, 2))
    assert first.partition('"varying"')[0] == second.partition('"varying"')[0]
    assert len(added(first, second)) == 2


def test_a_changed_word_of_a_prompt_is_one_short_line_though_the_reply_echoes_it(path):
    before = written(cassette_of(responses(1)), path)
    frames = [each.replace(b"two", b"ten", 1) for each in responses(1)]
    after = written(
        cassette_of(frames, body={"instructions": PROMPT.replace("two", "ten", 1)}), path
    )
    assert [each.strip() for each in added(before, after)] == [
        '"Rule ten is to be kept at all times. ",'
    ]


def test_an_id_that_a_tool_is_given_or_returns_stays_in_sight(path):
    call = {"type": "tool_use", "id": "toolu_1", "name": "refund", "input": {"id": "order-17"}}
    shown = written(cassette_of([json.dumps({"content": [call]}).encode()]), path)
    assert "order-17" in (shown := shown.partition('"varying"')[0])
    assert "toolu_1" not in shown
    result = {"jsonrpc": "2.0", "id": 1, "result": {"text": json.dumps({"id": "order-17"})}}
    shown = written(cassette_of(sse(result), channel="mcp"), path).partition('"varying"')[0]
    assert '{"«spaced json»": {"id": "order-17"}}' in shown


@each_stream
def test_an_edited_text_is_what_is_replayed(stream, path):
    for edit in ("No.", ANSWER + " Anything else?"):
        path.write_text(written(cassette_of(stream(1)), path).replace(ANSWER, edit))
        assert (
            edit in json.loads(written(load(path), path))["exchanges"][0]["reply"]["texts"].values()
        )


@pytest.mark.parametrize(
    "habit",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        str.rstrip,
        lambda text: text + "\n\n",
        lambda text: "\n".join(line.strip() for line in text.splitlines()),
        lambda text: json.dumps(json.loads(text), indent=4),
    ],
)
def test_it_survives_git_and_editors(habit, path):
    cassette = cassette_of(gemini(1), body={"text": "a \r\nb\u2028c\x85 \n"})
    path.write_bytes(habit(written(cassette, path)).encode())
    assert load(path) == cassette


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"exchanges"', '<<<<<<< HEAD\n"exchanges"', r"not JSON on line \d+"),
        ("\n]}", "", "not JSON"),
        ("«created»", "«made»", "in exchange 0, «made» stands for nothing"),
        ('{"data": "[DONE]"}', '{"data": "[DONE]"}, {"data": "x"}', "its events are not those"),
        ('"varying": [', '"varying": [{"opening": {}},', "is of 2 exchanges, not 1"),
        ('"status": 200', '"status": []', "in exchange 0, a record is malformed"),
        ('"playhead_cassette": 2', '"playhead_cassette": 9', "upgrade Playhead"),
    ],
)
def test_a_bad_edit_is_refused_with_its_place(old, new, message, path):
    path.write_text(written(cassette_of(chat(1)), path).replace(old, new))
    with pytest.raises(CassetteError, match=message):
        load(path)


WORDS = st.sampled_from(
    [
        *("id", "usage", "tools", "text", "delta", "content", "name", "type", "signature", "data"),
        *("«id»", "«lines»", "«json»", "«", "«same»", "", "a\nb", '{"a":1}', "é\ud83d", "x" * 30),
    ]
)
VALUES = st.recursive(
    WORDS | st.sampled_from([None, True, 0, 1, 1.0, -0.0, 1e22, 2**70]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)
OBJECTS = st.dictionaries(WORDS, VALUES, max_size=4)
ODD = [b'{"a":1,"a":2}', b'{"a": 1.50 ,"b":"\\u003c\\/"}', b"\xff", b": hi\n\n", b"a\ndata: b", b""]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    OBJECTS,
    st.lists(OBJECTS.map(lambda each: json.dumps(each).encode()) | st.sampled_from(ODD)),
    st.sampled_from([b"data: %s\n\n", b"event: e\r\ndata:%s\r\n\r\n", b"%s\n", b"%s"]),
)
def test_nothing_is_lost(tmp_path_factory, body, events, envelope):
    folder = tmp_path_factory.getbasetemp()
    cassette = cassette_of([envelope % each for each in events], body=body)
    save(cassette, folder / "any.cassette-text")
    save(cassette, folder / "before.jsonl")
    save(load(folder / "any.cassette-text"), folder / "after.jsonl")
    assert (folder / "after.jsonl").read_bytes() == (folder / "before.jsonl").read_bytes()
