"""The scripted model: which turn it takes, and that SDKs understand it."""

import json
import os
import urllib.request

import anthropic
import openai
import pytest

from playhead_core.protocols import dialects
from playhead_core.protocols.dialects.neutral import (
    Message,
    OfferedTool,
    Prompt,
    ToolResult,
    ToolUse,
)
from playhead_replayer.scripted.model import Conversation, offered_as
from playhead_replayer.scripted.script import Script
from tests.replayer.faults.runs import via_listener

TURNS = [
    {"say": "Paying.", "call": [{"tool": "pay", "arguments": {"amount": 5}}, "payments"]},
    {"when": "declined", "say": "It failed."},
    {"say": "It is paid."},
]
NAMES = ["mcp__till__pay", "mcp__till__payments"]
ASKED = {"role": "user", "content": "Pay"}
HELLO = {"model": "m", "max_tokens": 9, "messages": [ASKED]}


def said(text):
    return Message("assistant", text)


def called(*tools):
    return Message("assistant", tool_uses=[ToolUse(None, tool, {}) for tool in tools])


def result(text):
    return Message("tool", tool_results=[ToolResult(None, text)])


def user(text):
    return Message("user", text)


BRANCHES = [
    {"when": {"model": "haiku"}, "say": "A title", "repeat": True},
    {"when": {"system": "critic", "user": ["teapot", "kettle"]}, "say": "Too dear"},
    {"call": "pay"},
    {"when": "Timed\N{NO-BREAK SPACE}out", "call": "pay"},
    {"when": "timed out", "say": "Unsure"},
    {"say": "Paid"},
]
ONCE, TWICE = [called("pay"), result("timed out")], [called("pay"), result("timed out")] * 2


@pytest.mark.parametrize(
    ("messages", "model", "tools", "expected"),
    [
        ([user("hi")], "m", True, 2),
        ([user("hi")], "m", False, 5),
        ([user("hi"), said("A title"), user("more")], "claude-HAIKU", True, 0),
        ([Message("system", "A critic"), user("a kettle")], "m", True, 1),
        ([Message("system", "A critic"), user("a cup")], "m", True, 2),
        ([user("an example"), said("its answer"), user("hi")], "m", True, 2),
        ([user("hi"), called("till_pay"), result("ok")], "m", True, 5),
        ([user("timed out"), called("pay"), result("ok")], "m", True, 5),
        ([user("hi"), *ONCE], "m", True, 3),
        ([user("hi"), *TWICE], "m", True, 4),
        ([user("hi"), called("pay"), result("ok"), said(" Paid\n"), user("and?")], "m", True, None),
    ],
)
def test_the_conversation_alone_chooses_the_turn(messages, model, tools, expected):
    prompt = Prompt(model, messages, [OfferedTool("pay", None, {})] * tools, {})
    assert Conversation(Script(turns=BRANCHES).turns, prompt).next_turn() == expected


@pytest.mark.parametrize(
    ("offered", "expected"),
    [
        (["pay", "mcp__a__pay"], ["pay"]),
        (["mcp__a__pay", "mcp__a__auto_pay"], ["mcp__a__pay"]),
        (["mcp__a.pay", "repay"], ["mcp__a.pay"]),
        (["repay"], []),
    ],
)
def test_a_tool_is_found_under_its_prefix(offered, expected):
    assert offered_as("pay", offered) == expected


def by_chat(streamed, outcome):
    chat = openai.OpenAI().chat.completions
    tools = [{"type": "function", "function": {"name": name, "strict": True}} for name in NAMES]

    def ask(*messages):
        if not streamed:
            return chat.create(model="m", messages=messages, tools=tools).choices[0].message
        with chat.stream(model="m", messages=messages, tools=tools) as stream:
            return stream.get_final_completion().choices[0].message

    first = ask(ASKED)
    calls = first.tool_calls
    results = [{"role": "tool", "tool_call_id": each.id, "content": outcome} for each in calls]
    last = ask(ASKED, first.to_dict(), *results)
    return [
        (each.function.name, json.loads(each.function.arguments)) for each in calls
    ], last.content


def by_messages(streamed, outcome):
    messages = anthropic.Anthropic().messages
    fixed = HELLO | {"tools": [{"name": name, "input_schema": {}} for name in NAMES]}

    def ask(*history):
        if not streamed:
            return messages.create(**fixed | {"messages": history})
        with messages.stream(**fixed | {"messages": history}) as stream:
            return stream.get_final_message()

    first = ask(ASKED)
    calls = first.content[1:]
    results = [
        {"type": "tool_result", "tool_use_id": each.id, "content": outcome} for each in calls
    ]
    last = ask(ASKED, {"role": "assistant", "content": first.content}, ASKED | {"content": results})
    return [(each.name, each.input) for each in calls], last.content[0].text


def by_responses(streamed, outcome, *, refers=False):
    client = openai.OpenAI()
    fixed = {"model": "m", "tools": [{"type": "function", "name": name} for name in NAMES]}

    def ask(**more):
        if streamed == "socket":
            with client.responses.connect() as socket:
                socket.response.create(**fixed, **more)
                return next(each for each in socket if each.type == "response.completed").response
        if not streamed:
            return client.responses.create(**fixed, **more)
        with client.responses.stream(**fixed, **more) as stream:
            return stream.get_final_response()

    first = ask(input="Pay")
    calls = first.output[1:]
    results = [
        {"type": "function_call_output", "call_id": each.call_id, "output": outcome}
        for each in calls
    ]
    if refers:
        references = [{"type": "item_reference", "id": each.id} for each in first.output]
        last = ask(input=[{"role": "user", "content": "Pay"}, *references, *results])
    else:
        last = ask(input=results, previous_response_id=first.id)
    return [(each.name, json.loads(each.arguments)) for each in calls], last.output_text


def by_references(streamed, outcome):
    return by_responses(streamed, outcome, refers=True)


@pytest.mark.parametrize("by_sdk", [by_chat, by_messages, by_responses, by_references])
def test_official_sdks_follow_a_script_with_no_key_and_no_cassette(runs, by_sdk):
    streaming = "socket" if by_sdk is by_responses else True

    def agent():
        return [by_sdk(False, "ok"), by_sdk(True, "Declined"), by_sdk(streaming, "ok")]

    run = runs.replay(agent, turns=TURNS)
    calls = [(NAMES[0], {"amount": 5}), (NAMES[1], {})]
    assert run.returned == [(calls, "It is paid."), (calls, "It failed."), (calls, "It is paid.")]
    assert set(run.sources) == {"mock"}
    assert run.summary.live == 0


def post(url, body):
    request = urllib.request.Request(via_listener(url), json.dumps(body).encode())
    with urllib.request.urlopen(request) as response:
        return response.read()


def test_gemini_and_bedrock_are_answered_in_their_own_forms(runs):
    google = "https://generativelanguage.googleapis.com/v1beta/models/g"
    amazon = "https://bedrock-runtime.us-east-1.amazonaws.com/model/b"
    contents = {
        "contents": [{"role": "user", "parts": [{"text": "Pay"}]}],
        "tools": [{"functionDeclarations": [{"name": name} for name in NAMES]}],
    }
    converse = {
        "messages": [{"role": "user", "content": [{"text": "Pay"}]}],
        "toolConfig": {"tools": [{"toolSpec": {"name": name}} for name in NAMES]},
    }
    invoke = {"anthropic_version": "b", "messages": [ASKED], "tools": [{"name": n} for n in NAMES]}
    requests = [
        (f"{google}:generateContent", contents),
        (f"{google}:streamGenerateContent?alt=sse", contents),
        (f"{amazon}/converse", converse),
        (f"{amazon}/converse-stream", converse),
        (f"{amazon}/invoke", invoke),
        (f"{amazon}/invoke-with-response-stream", invoke),
    ]
    run = runs.replay(lambda: [post(*each) for each in requests], turns=TURNS)
    replies = [call.reply for call in dialects.model_calls(run.cassette.exchanges)]
    assert [(each.streamed, each.complete) for each in replies] == [(False, True), (True, True)] * 3
    assert {
        (each.message.text, *(use.name for use in each.message.tool_uses)) for each in replies
    } == {("Paying.", *NAMES)}


def test_counts_and_listings_are_answered_and_use_no_turn(runs):
    def agent():
        first, second = openai.OpenAI(), anthropic.Anthropic()
        return (
            [each.id for client in (first, second) for each in client.models.list()],
            second.models.retrieve("claude-x").id,
            second.messages.count_tokens(model="m", messages=[ASKED]).input_tokens,
            first.responses.input_tokens.count(model="m", input="Pay").input_tokens,
            second.messages.create(**HELLO).content[0].text,
        )

    run = runs.replay(agent, turns=[{"say": "Hello"}])
    assert run.returned == (["scripted", "scripted"], "claude-x", 14, 6, "Hello")


def test_a_tool_that_is_only_listed_in_the_prompt_is_found(runs):
    listing = {"role": "user", "content": "Deferred tools:\nWebFetch\nmcp__till__pay\n"}
    asked = HELLO | {"messages": [listing], "tools": [{"name": "ToolSearch", "input_schema": {}}]}
    run = runs.replay(
        lambda: anthropic.Anthropic().messages.create(**asked), turns=[{"call": "pay"}]
    )
    assert run.returned.content[0].name == "mcp__till__pay"


@pytest.mark.parametrize(
    ("turn", "reason"),
    [
        ({"when": "never", "say": "x"}, "has had 0 of 1 turn, and ends with: 'Pay'"),
        ({"call": "pay"}, "the script's tool pay could be a__pay or b__pay"),
    ],
)
def test_a_request_with_no_answer_is_refused_once_and_fails_the_run(runs, turn, reason):
    def agent():
        tools = [{"name": name, "input_schema": {}} for name in ("a__pay", "b__pay")]
        with pytest.raises(anthropic.BadRequestError, match=reason):
            anthropic.Anthropic().messages.create(**HELLO, tools=tools)

    runs.path.write_text("an earlier recording")
    run = runs.record(agent, turns=[turn], code=1)
    assert (run.sources, run.summary.misses) == (["miss"], 1)
    assert reason in run.said
    assert runs.path.read_text() == "an earlier recording"


def test_a_scripted_recording_replays_alone_and_owes_a_new_script_nothing(runs):
    def agent():
        return anthropic.Anthropic().messages.create(**HELLO).content[0].text

    assert runs.record(agent, turns=[{"say": "One"}]).summary.live == 0
    assert runs.project.sql("select spent_usd from run_metrics", runs.path) == [(0,)]
    assert runs.replay(agent).returned == "One"
    assert runs.replay(agent, turns=[{"say": "Two"}]).returned == "Two"


def test_a_key_that_is_set_is_left_alone_in_a_recording(runs):
    def agent():
        openai.OpenAI().chat.completions.create(**HELLO)
        return [os.environ.get(name) for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")]

    run = runs.record(agent, turns=[{"say": "x"}], env={"ANTHROPIC_AUTH_TOKEN": "made-up"})
    assert run.returned == [None, "playhead-dummy-key"]
