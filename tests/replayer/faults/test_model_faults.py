"""Faults of the model, as the official SDKs meet them."""

import json
from functools import partial

import anthropic
import httpx2
import openai
import pytest

HELLO = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
ANSWER = "It is all quite in order."
TURNS = [{"say": ANSWER}]


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    for sdk in (openai, anthropic):
        monkeypatch.setattr(sdk._base_client, "INITIAL_RETRY_DELAY", 0)


def chat(streamed=False, **options):
    completions = openai.OpenAI(**options).chat.completions
    if not streamed:
        choice = completions.create(**HELLO).choices[0]
        return choice.message.content or "", choice.finish_reason
    choices = [chunk.choices[0] for chunk in completions.create(**HELLO, stream=True)]
    return "".join(each.delta.content or "" for each in choices), choices[-1].finish_reason


def messages(streamed=False, **options):
    client = anthropic.Anthropic(**options)
    if streamed:
        with client.messages.stream(**HELLO) as stream:
            message = stream.get_final_message()
    else:
        message = client.messages.create(**HELLO)
    return "".join(block.text for block in message.content), message.stop_reason


def tried(ask, **options):
    try:
        return ask(max_retries=0, **options)
    except Exception as error:
        return error


def in_turn(*kinds):
    return [{"kind": kind, "model": "any", "call": at} for at, kind in enumerate(kinds, 1)]


@pytest.mark.parametrize(
    ("ask", "types"),
    [
        (chat, ["invalid_request_error", "rate_limit_error", *["server_error"] * 3]),
        (
            messages,
            ["invalid_request_error", "rate_limit_error", "api_error", *["timeout_error"] * 2],
        ),
    ],
)
def test_errors_have_the_providers_shape_and_only_one_reaches_the_model(runs, upstream, ask, types):
    faults = in_turn("error", "rate_limit", "server_error", "timeout_before", "timeout_after")
    env = upstream.env | {"OPENAI_API_KEY": "dummy", "ANTHROPIC_API_KEY": "dummy"}
    run = runs.record(lambda: [tried(ask) for _ in faults], faults=faults, env=env)
    assert [error.status_code for error in run.returned] == [400, 429, 500, 504, 504]
    assert [error.response.json()["error"]["type"] for error in run.returned] == types
    assert len(upstream.requests) == run.summary.live == 1
    assert "Every model call failed" not in run.said


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("ask", "stop", "limit"), [(chat, "stop", "length"), (messages, "end_turn", "max_tokens")]
)
def test_spoilt_answers_replay_as_they_were_recorded(runs, ask, stop, limit, streamed):
    faults = in_turn("empty", "partial", "malformed", "cut_stream")

    def agent():
        return [tried(ask, streamed=streamed) for _ in range(5)]

    recorded = runs.record(agent, turns=TURNS, faults=faults)
    for run, last in [(recorded, "mock"), (runs.replay(agent), "cassette")]:
        empty, partial, malformed, cut, whole = run.returned
        assert (empty, partial, whole) == (("", stop), ("It is all qu", limit), (ANSWER, stop))
        assert isinstance(malformed, json.JSONDecodeError)
        assert isinstance(
            cut.__cause__ if "API" in type(cut).__name__ else cut, httpx2.RemoteProtocolError
        )
        assert run.sources == ["fault"] * 4 + [last]
        assert run.summary.fired_faults == 4


def test_a_stale_answer_is_the_one_before(runs):
    def agent():
        create = partial(openai.OpenAI().responses.create, model="m")
        return [create(input=word).output_text for word in ("one", "two", "two")]

    turns = [{"when": word, "say": word.upper()} for word in ("one", "two")]
    run = runs.replay(agent, turns=turns, faults=[{"kind": "stale", "model": "m", "call": 2}])
    assert run.returned == ["ONE", "ONE", "TWO"]


def test_a_hang_lasts_until_the_sdk_gives_up_and_a_delay_passes(runs):
    faults = in_turn("timeout_before", "delay")
    faults[0]["hang"], faults[1]["seconds"] = True, 0.05

    def agent():
        return type(tried(chat, timeout=httpx2.Timeout(60, read=0.5))), chat()

    for run in runs.record(agent, turns=TURNS, faults=faults), runs.replay(agent):
        assert run.returned == (openai.APITimeoutError, (ANSWER, "stop"))
        assert run.sources == ["fault", "fault"]
        assert run.cassette.exchanges[1].head.at_ms >= 50


@pytest.mark.parametrize("kind", ["rate_limit", "timeout_after", "cut_stream"])
def test_a_new_fault_leaves_the_recording_for_the_sdks_retry(runs, kind):
    runs.record(messages, turns=TURNS)
    run = runs.replay(messages, faults=in_turn(kind))
    assert run.returned == (ANSWER, "end_turn")
    assert run.sources == ["fault", "cassette"]


def test_an_agent_that_gives_up_leaves_the_recording_unplayed(runs):
    runs.record(chat, turns=TURNS)
    run = runs.replay(lambda: tried(chat), faults=in_turn("rate_limit"), code=1)
    assert "Recorded but never asked for" in run.said


def test_a_new_fault_does_not_shift_the_recorded_ones(runs):
    def agent():
        return chat(), chat()

    runs.record(agent, turns=TURNS, faults=[{"kind": "server_error", "call": 2}])
    run = runs.replay(agent, faults=in_turn("rate_limit"))
    assert run.sources == ["fault", "cassette", "fault", "cassette"]
    assert (run.summary.fired_faults, run.summary.unfired_faults) == (2, [])


def test_a_recorded_fault_is_made_again_for_a_script_and_for_a_live_model(runs, upstream):
    runs.record(chat, turns=TURNS, faults=in_turn("rate_limit"))
    assert runs.replay(chat, turns=TURNS).sources == ["fault", "mock"]
    env = upstream.env | {"OPENAI_API_KEY": "dummy"}
    assert runs.replay(chat, turns=TURNS, live=["model"], env=env).sources == ["fault", "live"]


def test_a_fault_that_never_fires_is_reported(runs):
    faults = [{"kind": "rate_limit", "call": [2, 3]}, {"kind": "error", "model": "haiku"}]
    run = runs.replay(chat, turns=TURNS, faults=faults)
    assert run.summary.unfired_faults == [
        "rate_limit at calls 2, 3 of the model (the run made 1 such call)",
        "error at call 1 of the model haiku (the run made 0 such calls)",
    ]
    assert run.said.count("A fault never fired") == 2
