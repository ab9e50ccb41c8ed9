import json

import pytest
from msgspec.structs import replace

from playhead_analysis.calls.tool_requests import tool_requests
from playhead_core.protocols import dialects, outcome
from playhead_core.protocols.dialects.decoding import may_ask_for_tool
from playhead_core.protocols.dialects.neutral import Message, OfferedTool
from playhead_core.streams import framing
from tests.analysis.traffic import with_one_value_replaced
from tests.core.protocols.samples import PARIS, SAMPLES, SCHEMA


@pytest.fixture(params=SAMPLES)
def sample(request):
    return SAMPLES[request.param]


@pytest.mark.parametrize("streamed", [True, False])
def test_a_reply_reads_the_same_in_each(sample, streamed):
    call = sample.call(sample.stream if streamed else sample.plain)
    reply, usage = call.reply, call.reply.usage
    assert (call.dialect.name, call.model[-3:]) == (sample.dialect, "m-1")
    assert (reply.message.text, reply.message.reasoning) == ("Un café ☕", "Hmm.")
    [use] = reply.message.tool_uses
    assert (use.name, use.arguments, use.hosted) == ("weather", PARIS, False)
    counts = usage.input_tokens, usage.cache_read_tokens, usage.output_tokens
    assert (*counts, usage.reasoning_tokens) == sample.counts
    assert reply.finish_reason
    assert (reply.streamed, reply.complete) == (streamed, True)
    assert (reply.error, reply.undecodable) == (None, False)


def test_a_quick_look_sees_that_a_reply_asks_for_a_tool(sample):
    assert may_ask_for_tool(sample.exchange(sample.stream))
    assert may_ask_for_tool(sample.exchange(sample.plain))
    assert not may_ask_for_tool(sample.exchange({"text": "I could call a tool, or use none."}))


def test_a_prompt_reads_the_same_in_each(sample):
    prompt = sample.call(b"").prompt
    assert prompt.messages[:2] == [Message("system", "Be brief."), Message("user", "Hi")]
    assert prompt.messages[2].role == "assistant"
    assert prompt.tools == [OfferedTool("weather", "Now.", SCHEMA)]
    assert prompt.parameters.keys() <= {"anthropic_version"}


def test_a_result_finds_its_call(sample):
    first, second = tool_requests([sample.call(sample.plain), sample.call(sample.plain)])
    assert ("Sunny" in first.result.text, first.result.is_error) == (True, False)
    assert second.result is None


def test_a_stream_cut_anywhere_is_incomplete_and_keeps_what_came(sample):
    stream = sample.stream
    is_binary = framing.sniff(stream) is framing.EVENT_STREAM
    whole_from = len(stream if is_binary else stream.rstrip(b"\n]"))
    for cut in range(len(stream) + 1):
        reply = sample.call(stream[:cut]).reply
        assert reply.complete == (cut >= whole_from), cut
        assert "Un café ☕".startswith(reply.message.text)


def test_where_the_network_splits_a_stream_changes_no_event(sample):
    stream = sample.stream
    kind, whole = framing.sniff(stream), framing.events(stream)
    for cut in range(len(stream) + 1):
        splitter = framing.Splitter(kind)
        assert splitter.feed(stream[:cut]) + splitter.feed(stream[cut:]) + splitter.close() == whole


def test_a_value_of_any_type_anywhere_still_decodes(sample):
    dialect = sample.call(b"").dialect
    replies = [json.dumps(odd).encode() for odd in with_one_value_replaced(sample.plain)]
    for at, event in enumerate(sample.events):
        odd_events = (odd for odd in with_one_value_replaced(event) if isinstance(odd, dict))
        replies += [sample.frame(*sample.events[:at], odd) for odd in odd_events]
    for raw in replies:
        reply = dialects.read_reply(dialect, sample.exchange(raw))
        assert all(isinstance(use.name, str) for use in reply.message.tool_uses)
        assert isinstance(reply.error or reply.finish_reason or reply.message.text, str)
    for odd in with_one_value_replaced(sample.request):
        for call in dialects.model_calls([sample._replace(request=odd).exchange(sample.plain)]):
            assert all(isinstance(message.text, str) for message in call.prompt.messages)


@pytest.mark.parametrize("streamed", [True, False])
def test_shapes_tell_the_dialect_where_the_url_was_redacted(sample, streamed):
    call = sample._replace(url="**REDACTED**").call(sample.stream if streamed else sample.plain)
    assert (call.dialect.name, call.reply.message.text) == (sample.dialect, "Un café ☕")


def test_the_reply_tells_the_dialect_where_the_request_was_filtered(sample):
    call = sample._replace(request=b"").call(sample.plain)
    assert (call.dialect.name, call.reply.usage.input_tokens) == (sample.dialect, 90)


def test_a_reply_in_another_form_is_counted_as_undecoded(sample):
    replies = [(sample.plain, 200), (b"<html>", 200), ({"a": 1}, 200), (b"<html>", 502)]
    exchanges = [replace(sample.exchange(*each), seq=seq) for seq, each in enumerate(replies)]
    assert dialects.undecoded(exchanges, dialects.model_calls(exchanges)) == [1, 2]


def test_playheads_own_error_reads_as_the_providers_would(sample):
    body = sample.call(b"").dialect.error_body(400, "replay_miss", "no recording")
    assert outcome.failure(sample.exchange(body, 400)) == "HTTP 400: no recording"
