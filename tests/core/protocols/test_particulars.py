"""What only some providers do."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from playhead_analysis.calls import prices
from playhead_analysis.calls.tool_requests import tool_requests
from playhead_core.exchange import Request
from playhead_core.protocols import dialects
from tests.analysis.traffic import CHAT_URL, MESSAGES_URL, exchange, sse
from tests.core.protocols.samples import BEDROCK, PARIS, SAMPLES, amazon_events, lines
from tests.core.protocols.test_decoding import ASKED, call_of, chunk

GOOGLE = "https://generativelanguage.googleapis.com/v1beta/models"
RESPONSES, GEMINI = SAMPLES["responses"], SAMPLES["gemini"]


def candidate(*parts, **more):
    return {"candidates": [{"content": {"parts": parts}, **more}]}


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("chat", b"event: error\ndata: Busy\n\n"),
        ("responses", sse({"type": "error", "message": "Busy"})),
        ("responses", sse({"type": "response.failed", "response": {"error": {"message": "Busy"}}})),
        ("gemini", b'{"error": {"code": 503, "message": "Busy"}}'),
        ("interactions", sse({"event_type": "error", "error": {"message": "Busy"}})),
        ("ollama", lines({"error": "Busy"})),
        *(
            (name, amazon_events({"ioException": {"message": "Busy"}}, kind=b":exception-type"))
            for name in ("converse", "claude on bedrock")
        ),
    ],
)
def test_an_error_inside_a_200_is_an_error(name, last):
    sample = SAMPLES[name]
    assert sample.call(sample.frame(*sample.events[:2]) + last).reply.error.endswith("Busy")


HOSTED = {
    "responses": {
        "output": [
            {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}},
            {"type": "mcp_call", "id": "m", "name": "ask", "arguments": "{}", "error": "Down"},
            {"type": "tool_search_call", "id": "s", "execution": "server", "arguments": {}},
            {"type": "tool_search_output", "id": "t", "execution": "server", "tools": []},
            {"type": "shell_call", "call_id": "h", "action": {"commands": ["ls"]}},
            {"type": "shell_call_output", "call_id": "h", "output": "a.txt"},
        ]
    },
    "gemini": candidate(
        {"executableCode": {"code": "1/0"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_FAILED"}},
        groundingMetadata={"webSearchQueries": ["q"]},
    ),
    "interactions": {
        "steps": [
            {"type": "google_search_call", "id": "g", "arguments": {"queries": ["q"]}},
            {"type": "google_search_result", "call_id": "g", "result": []},
        ]
    },
    "converse": {
        "output": {
            "message": {
                "content": [
                    {"toolUse": {"toolUseId": "c", "name": "code", "type": "server_tool_use"}},
                    {"toolResult": {"toolUseId": "c", "status": "error"}},
                ]
            }
        }
    },
    "chat": {"choices": [{"message": {"executed_tools": [{"type": "search", "output": "x"}]}}]},
}


@pytest.mark.parametrize(
    ("name", "failures"),
    [
        ("responses", {"web_search": False, "ask": True, "tool_search": False, "shell": False}),
        ("gemini", {"google_search": False, "code_execution": True}),
        ("interactions", {"google_search": False}),
        ("converse", {"code": True}),
        ("chat", {"search": False}),
    ],
)
def test_hosted_tools_come_with_their_results(name, failures):
    requests = tool_requests([SAMPLES[name].call(HOSTED[name])])
    assert {each.use.name: each.result.is_error for each in requests if each.use.hosted} == failures


def test_results_without_ids_go_by_name_and_an_old_one_is_not_used_again():
    def asks(name, **args):
        return {"functionCall": {"name": name, "args": args}}

    def turn(calls, *names):
        results = [{"functionResponse": {"name": n, "response": {"from": n}}} for n in names]
        return [{"role": "model", "parts": calls}, {"role": "user", "parts": results}]

    first, second = [asks("a", n=1), asks("b")], [asks("a", n=2), asks("c")]
    history = [*turn(first, "b", "a"), *turn(second, "c")]
    calls = [
        GEMINI._replace(request={"contents": history[:sent]}).call(candidate(*parts))
        for sent, parts in ((0, first), (2, second), (4, []))
    ]
    results = [each.result and each.result.text for each in tool_requests(calls)]
    assert results == ['{"from":"a"}', '{"from":"b"}', None, '{"from":"c"}']


def test_a_reference_reads_as_the_item_of_an_earlier_reply():
    call = {"type": "function_call", "id": "fc", "call_id": "c", "name": "find", "arguments": "{}"}
    said = {"type": "message", "id": "msg", "role": "assistant", "content": "Looking"}
    references = [{"id": "msg"}, *({"type": "item_reference", "id": it} for it in ("fc", "unseen"))]
    later = RESPONSES._replace(request={"input": [*references, said | {"content": "Edited"}]})
    first = RESPONSES.exchange({"id": "r", "output": [said, call]})
    _, second = dialects.model_calls([first, later.exchange({"id": "s", "output": []})])
    read = [(each.text, [use.name for use in each.tool_uses]) for each in second.prompt.messages]
    assert read == [("Looking", []), ("", ["find"]), ("", []), ("Edited", [])]


def test_a_result_finds_its_call_in_history_that_the_provider_keeps():
    request = {"previous_response_id": "r", "input": RESPONSES.request["input"][-1:]}
    later = RESPONSES._replace(request=request).call({"id": "s", "output": []})
    [asked] = tool_requests([RESPONSES.call(RESPONSES.plain), later])
    assert (asked.result.text, later.prompt.continues, later.prompt.parameters) == (
        "Sunny",
        "r",
        {},
    )


@pytest.mark.parametrize("sample", [RESPONSES, SAMPLES["interactions"]], ids=lambda s: s.dialect)
def test_a_background_call_is_counted_once_however_often_it_is_polled(sample):
    queued = {"id": "r", "status": "in_progress", "output": [], "steps": []}
    poll = Request("GET", sample.url + "/r")
    polls = [exchange(poll, reply) for reply in (queued, sample.plain, sample.plain)]
    [call] = dialects.model_calls([sample.exchange(queued), *polls])
    assert (call.reply.usage.input_tokens, call.reply.message.text) == (90, "Un café ☕")


def test_vertex_streams_arguments_in_pieces():
    pieces = [{"partialArgs": [{"jsonPath": "$.city", "stringValue": s}]} for s in ("Pa", "ris")]
    events = [candidate({"functionCall": each}) for each in ({"name": "weather"}, *pieces, {})]
    reply = GEMINI.call(sse(*events, candidate(finishReason=1))).reply
    assert [(use.name, use.arguments) for use in reply.message.tool_uses] == [("weather", PARIS)]
    assert reply.finish_reason == "STOP"


def test_padding_and_empty_fields_around_a_chat_reply_change_nothing():
    call = {"id": "a", "custom": {"name": "", "input": ""}, "function": {"name": "f"}}
    padded = b"\n   " * 50 + lines({"choices": [{"message": {"tool_calls": [call]}}]})
    assert [use.name for use in call_of(CHAT_URL, padded).reply.message.tool_uses] == ["f"]


@pytest.mark.parametrize(
    ("url", "asked", "reply"),
    [
        (
            "https://api.openai.com/v1/embeddings",
            {"model": "embed-1", "input": ["cat"]},
            {"data": [{"embedding": [1]}], "usage": {"prompt_tokens": 3}},
        ),
        (
            "https://a.example/v1/publishers/google/models/embed-1:predict",
            {"instances": [{"content": "cat"}]},
            {"predictions": [{"embeddings": {"statistics": {"token_count": 3}}}]},
        ),
        (
            f"{GOOGLE}/embed-1:batchEmbedContents",
            {"requests": [{"content": {"parts": [{"text": "cat"}]}}]},
            {"embeddings": [], "usageMetadata": {"promptTokenCount": 3}},
        ),
        (
            f"{BEDROCK}/embed-1/invoke",
            {"inputText": "cat"},
            {"embedding": [], "inputTextTokenCount": 3},
        ),
        (
            "http://localhost:11434/api/embed",
            {"model": "embed-1", "input": "cat"},
            {"embeddings": [], "prompt_eval_count": 3},
        ),
    ],
)
def test_embeddings_are_model_calls_with_usage(url, asked, reply):
    call = call_of(url, reply, asked)
    assert (call.dialect.name, call.model) == ("embeddings", "embed-1")
    assert [message.text for message in call.prompt.messages] == ["cat"]
    assert (call.reply.usage.input_tokens, call.reply.usage.output_tokens) == (3, 0)


def test_counting_tokens_is_no_call_and_an_unknown_api_is_an_undecoded_one():
    replies = {
        f"{MESSAGES_URL}/count_tokens": {"input_tokens": 3},
        "https://api.cohere.com/v2/chat": {"message": {"content": []}, "finish_reason": "COMPLETE"},
    }
    exchanges = [
        replace(exchange(Request("POST", url, [], ASKED), reply), seq=seq)
        for seq, (url, reply) in enumerate(replies.items())
    ]
    assert dialects.model_calls(exchanges) == []
    assert dialects.undecoded(exchanges, []) == [1]


@pytest.mark.parametrize(
    ("url", "model", "month", "dollars"),
    [
        (CHAT_URL, "o3", 5, 10),
        (CHAT_URL, "o3", 7, 2),
        (CHAT_URL, "no-such-model", 7, None),
        ("https://gateway.example/chat/completions", "claude-haiku-4-5-20251001", 12, 1),
        ("https://gateway.example/chat/completions", "claude-sonnet-4-5-madeup", 12, None),
        ("http://localhost:11434/v1/chat/completions", "o3", 7, None),
    ],
)
def test_a_million_input_tokens_cost_the_list_price_of_the_day(url, model, month, dollars):
    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 0}
    call = call_of(url, sse(chunk({}) | {"model": model, "usage": usage}))
    assert prices.cost(call, url, datetime(2025, month, 15, tzinfo=UTC), {}).usd == dollars
