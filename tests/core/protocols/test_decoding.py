import json

import anthropic
import httpx2
import openai
import pytest

from playhead_core.cassette import load
from playhead_core.exchange import Request
from playhead_core.protocols import dialects, outcome
from playhead_core.protocols.dialects.neutral import Message, OfferedTool, ToolResult, ToolUse
from tests.analysis.traffic import (
    CHAT_URL,
    MESSAGES_URL,
    exchange,
    refund,
    sse,
    with_one_value_replaced,
)

ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


def chunk(delta, finish_reason=None):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
    return {"id": "c", "object": "chat.completion.chunk", "model": "m-1", "choices": choices}


def fragment(index, arguments, id=None, name=None):
    call = {"index": index, "function": {"arguments": arguments}}
    if name:
        call |= {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return chunk({"tool_calls": [call]})


def block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


CHAT_USAGE = {
    "prompt_tokens": 90,
    "completion_tokens": 30,
    "total_tokens": 120,
    "prompt_tokens_details": {"cached_tokens": 64},
    "completion_tokens_details": {"reasoning_tokens": 8},
}
CHAT_EVENTS = [
    chunk({"role": "assistant", "content": "Un caf"}),
    chunk({"content": "é ☕"}),
    fragment(0, "", "a", "weather"),
    fragment(1, '{"zone"', "b", "time"),
    fragment(0, '{"city": "Par'),
    fragment(1, ': "CET"}'),
    fragment(0, 'is"}'),
    chunk({}, "tool_calls"),
    chunk({}) | {"choices": [], "usage": CHAT_USAGE},
    "[DONE]",
]
START_USAGE = {
    "input_tokens": 10,
    "cache_read_input_tokens": 200,
    "cache_creation_input_tokens": 30,
    "output_tokens": 1,
}
START = {"id": "i", "type": "message", "role": "assistant", "model": "m-1", "content": []}
MESSAGES_EVENTS = [
    {"type": "message_start", "message": START | {"usage": START_USAGE}},
    *block(
        0,
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": "Hmm."},
    ),
    {"type": "ping"},
    *block(
        1,
        {"type": "text", "text": ""},
        {"type": "text_delta", "text": "Un caf"},
        {"type": "text_delta", "text": "é ☕"},
    ),
    *block(
        2,
        {"type": "tool_use", "id": "a", "name": "weather", "input": {}},
        {"type": "input_json_delta", "partial_json": '{"city": "Par'},
        {"type": "input_json_delta", "partial_json": 'is"}'},
    ),
    *block(
        3,
        {"type": "tool_use", "id": "b", "name": "now", "input": {}},
        {"type": "input_json_delta", "partial_json": ""},
    ),
    {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use"},
        "usage": {"output_tokens": 42, "input_tokens": None},
    },
    {"type": "message_stop"},
]


def call_of(url, reply, body=ASKED):
    [call] = dialects.model_calls([exchange(Request("POST", url, [], body), reply)])
    return call


def serving(stream):
    response = httpx2.Response(200, content=stream, headers={"content-type": "text/event-stream"})
    client = httpx2.Client(transport=httpx2.MockTransport(lambda _: response), trust_env=False)
    return {"api_key": "dummy", "base_url": "http://127.0.0.1", "http_client": client}


@pytest.mark.parametrize("streamed", [True, False])
def test_chat_reads_as_the_official_sdk_reads_it(streamed):
    stream = sse(*CHAT_EVENTS)
    with openai.OpenAI(**serving(stream)).chat.completions.stream(**ASKED) as events:
        official = events.get_final_completion()
    reply = call_of(CHAT_URL, stream if streamed else official.model_dump(warnings=False)).reply
    [choice] = official.choices
    assert reply.message.text == choice.message.content == "Un café ☕"
    assert reply.message.tool_uses == [
        ToolUse(call.id, call.function.name, json.loads(call.function.arguments))
        for call in choice.message.tool_calls
    ]
    assert (reply.model, reply.finish_reason) == (official.model, choice.finish_reason)
    usage = reply.usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens) == (90, 64, None)
    assert (usage.output_tokens, usage.reasoning_tokens) == (30, 8)
    assert (reply.streamed, reply.complete, reply.error) == (streamed, True, None)


@pytest.mark.parametrize("streamed", [True, False])
def test_messages_read_as_the_official_sdk_reads_them(streamed):
    stream = sse(*MESSAGES_EVENTS)
    with anthropic.Anthropic(**serving(stream)).messages.stream(**ASKED, max_tokens=9) as events:
        official = events.get_final_message()
    reply = call_of(MESSAGES_URL, stream if streamed else official.model_dump(warnings=False)).reply
    thinking, text, *uses = official.content
    assert reply.message == Message(
        "assistant", text.text, thinking.thinking, [ToolUse(u.id, u.name, u.input) for u in uses]
    )
    assert (reply.model, reply.finish_reason) == (official.model, official.stop_reason)
    usage = reply.usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens) == (240, 200, 30)
    assert (usage.output_tokens, usage.reasoning_tokens) == (official.usage.output_tokens, None)
    assert (reply.streamed, reply.complete, reply.error) == (streamed, True, None)


@pytest.mark.parametrize(
    ("url", "events"), [(CHAT_URL, CHAT_EVENTS[:-1]), (MESSAGES_URL, MESSAGES_EVENTS)]
)
def test_a_stream_is_complete_only_once_its_last_event_is_whole(url, events):
    stream = sse(*events).rstrip()
    complete = [cut for cut in range(len(stream) + 1) if call_of(url, stream[:cut]).reply.complete]
    assert complete == [len(stream)]


def test_a_stream_without_usage_has_no_counts():
    reply = call_of(CHAT_URL, sse(chunk({"content": "Hi"}, "stop"), "[DONE]")).reply
    assert (reply.complete, reply.usage.input_tokens, reply.usage.output_tokens) == (
        True,
        None,
        None,
    )


@pytest.mark.parametrize(("index", "ids"), [(0, "ab"), (None, "ab"), (None, ["", ""])])
def test_parallel_calls_stay_apart_where_a_server_does_not_number_them(index, ids):
    stream = sse(*(fragment(index, f'{{"n": {n}}}', id, "f") for n, id in enumerate(ids)))
    uses = call_of(CHAT_URL, stream).reply.message.tool_uses
    assert [use.arguments for use in uses] == [{"n": 0}, {"n": 1}]


def test_a_name_repeated_in_every_fragment_is_one_call():
    stream = sse(fragment(0, '{"n"', "a", "f"), fragment(0, ": 1}", "a", "f"))
    assert call_of(CHAT_URL, stream).reply.message.tool_uses == [ToolUse("a", "f", {"n": 1})]


def test_arguments_that_are_not_json_are_kept_as_text():
    [use] = call_of(CHAT_URL, sse(fragment(0, '{"city": ', "a", "f"))).reply.message.tool_uses
    assert use.arguments == '{"city": '


def test_an_empty_function_call_is_no_call():
    message = {"content": "4", "function_call": {"name": "", "arguments": ""}}
    assert call_of(CHAT_URL, {"choices": [{"message": message}]}).reply.message.tool_uses == []


def test_reasoning_counted_beside_the_completion_is_added_to_it():
    usage = CHAT_USAGE | {"total_tokens": 128}
    assert call_of(CHAT_URL, {"usage": usage}).reply.usage.output_tokens == 38


def test_both_dialects_give_one_prompt():
    schema = {"type": "object"}
    chat = {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
            {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f"}}]},
            {"role": "tool", "tool_call_id": "a", "content": "4"},
        ],
        "tools": [{"function": {"name": "f", "description": "F.", "parameters": schema}}],
        "prompt_cache_key": "noise",
    }
    messages = {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f"}]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "a", "content": "4"}],
            },
        ],
        "tools": [{"name": "f", "description": "F.", "input_schema": schema}],
    }
    for url, body in ((CHAT_URL, chat), (MESSAGES_URL, messages)):
        prompt = call_of(url, b"", body | {"model": "m", "temperature": 0}).prompt
        assert (prompt.model, prompt.parameters) == ("m", {"temperature": 0})
        assert prompt.tools == [OfferedTool("f", "F.", schema)]
        assert prompt.messages[:3] == [
            Message("system", "Be brief."),
            Message("user", "Hi"),
            Message("assistant", tool_uses=[ToolUse("a", "f", {})]),
        ]
        assert prompt.messages[3].tool_results == [ToolResult("a", "4")]


def test_a_resent_message_is_decoded_once(tmp_path):
    first, *_, last = dialects.model_calls(load(refund().save(tmp_path / "a.cassette")).exchanges)
    assert first.prompt.messages[1] is last.prompt.messages[1]


@pytest.mark.parametrize(
    ("url", "events"), [(CHAT_URL, CHAT_EVENTS[:-1]), (MESSAGES_URL, MESSAGES_EVENTS)]
)
def test_a_value_of_any_type_anywhere_in_a_stream_still_decodes(url, events):
    for at, event in enumerate(events):
        before, after = sse(*events[:at]), sse(*events[at + 1 :])
        for odd in with_one_value_replaced(event):
            reply = call_of(url, before + sse(json.dumps(odd)) + after).reply
            assert isinstance(reply.message.text, str)
            assert all(isinstance(use.name, str) for use in reply.message.tool_uses)
            assert 0 <= (reply.usage.input_tokens or 0) < 2**63


def test_a_reply_nested_too_deeply_is_a_failure_that_names_the_limit():
    deep = exchange(Request("POST", CHAT_URL, [], ASKED), b"[" * 100_000)
    assert "200 levels" in outcome.failure(deep)
