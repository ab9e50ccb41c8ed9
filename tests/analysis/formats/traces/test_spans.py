"""OpenTelemetry's spans and Langfuse's observations: one run, told in each of their ways."""

import json
from pathlib import Path

import pytest

from playhead_analysis.formats.traces import payloads
from playhead_analysis.formats.traces.model import ModelCall
from tests.analysis.formats.traces.importing import CALLS, TOOLS, Imported, written
from tests.analysis.traffic import Agent
from tests.support.project import Project

START_MS = 1_772_323_200_000
ARGUMENTS = '{"order":7}'
QUESTION = {"role": "user", "parts": [{"type": "text", "content": "Where?"}]}
ASKED = {"type": "tool_call", "id": "c", "name": "find", "arguments": ARGUMENTS}
FOUND = {"role": "user", "parts": [{"type": "tool_call_response", "id": "c", "result": "Leeds"}]}
EXPECTED = [(100, 10, None), (200, 5, "In Leeds.")], [("find", ARGUMENTS, "Leeds", "ok")]


def genai(given, output, messages, part):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.usage.input_tokens": given,
        "gen_ai.usage.output_tokens": output,
        "gen_ai.input.messages": json.dumps(messages),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [part]}]),
    }


def flat(prefix, **fields):
    return {f"{prefix}.{key.replace('__', '.')}": value for key, value in fields.items()}


def llmetry(given, output):
    counts = flat("gen_ai.usage", prompt_tokens=given, completion_tokens=output)
    return (
        {"llm.request.type": "chat"}
        | counts
        | flat("gen_ai.prompt.0", role="user", content="Where?")
    )


def inference(given, output):
    question = flat("llm.input_messages.0.message", role="user", content="Where?")
    counts = flat("llm.token_count", prompt=given, completion=output)
    return {"openinference.span.kind": "LLM"} | counts | question


RUN = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find"}
HISTORY = [QUESTION, {"role": "assistant", "parts": [ASKED]}, FOUND]
VOCABULARIES = {
    "genai": [
        genai(100, 10, [QUESTION], ASKED),
        RUN | {"gen_ai.tool.call.id": "c"},
        genai(200, 5, HISTORY, {"type": "text", "content": "In Leeds."}),
    ],
    "openllmetry": [
        llmetry(100, 10) | flat("gen_ai.completion.0.tool_calls.0", id="c", name="find", arguments=ARGUMENTS),
        {"traceloop.span.kind": "tool"} | flat("traceloop.entity", name="find", output="Leeds"),
        llmetry(200, 5) | flat("gen_ai.completion.0", role="assistant", content="In Leeds."),
    ],
    "openinference": [
        inference(100, 10)
        | flat("llm.output_messages.0.message.tool_calls.0.tool_call", function__name="find", function__arguments=ARGUMENTS),
        {"openinference.span.kind": "TOOL", "tool.name": "find", "output.value": "Leeds"},
        inference(200, 5)
        | flat("llm.output_messages.0.message.contents.0.message_content", type="text", text="In Leeds."),
    ],
}  # fmt: skip


def tree(steps):
    """Each span as its id, its parent's, its start and end in ms, and its attributes."""
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 300}
    spans = [(f"s{at}", "root", at * 100, at * 100 + 50, each) for at, each in enumerate(steps)]
    return [*reversed(spans), ("root", None, 0, 300, agent)]


def otlp_spans(spans, trace="ab"):
    def wrapped(value):
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    return [
        {"traceId": trace, "spanId": id, "parentSpanId": parent, "name": id}
        | {"startTimeUnixNano": f"{START_MS + start}000000"}
        | {"endTimeUnixNano": f"{START_MS + end}000000"}
        | {"attributes": [{"key": key, "value": wrapped(each[key])} for key in each]}
        for id, parent, start, end, each in spans
    ]


def otlp(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": otlp_spans(spans)}]}]}


def tempo(spans):
    return {"batches": [{"instrumentationLibrarySpans": [{"spans": otlp_spans(spans)}]}]}


def jaeger(spans):
    listed = [
        {"traceID": "ab", "spanID": id, "references": [{"spanID": parent}]}
        | {"startTime": (START_MS + start) * 1000, "duration": (end - start) * 1000}
        | {"tags": [{"key": key, "value": each[key]} for key in each]}
        for id, parent, start, end, each in spans
    ]
    return {"data": [{"spans": listed}]}


@pytest.mark.parametrize(
    ("vocabulary", "envelope"), list(zip(VOCABULARIES, (otlp, tempo, jaeger), strict=True))
)
def test_each_vocabulary_and_envelope_gives_the_same_run(vocabulary, envelope):
    imported = Imported(written("spans.json", envelope(tree(VOCABULARIES[vocabulary]))))
    assert (imported.sql(CALLS), imported.sql(TOOLS)) == EXPECTED
    assert imported.sql("select duration_ms, model_ms, tool_ms from run_metrics") == [
        (300, 100, 50)
    ]
    assert imported.prompt(0) == ["Where?"]


def test_a_collectors_lines_are_grouped_by_trace():
    spans = tree(VOCABULARIES["genai"])
    lines = [
        json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": otlp_spans([span], trace)}]}]})
        for span in spans
        for trace in ("aa", "bb")
    ]
    Path("spans.jsonl").write_text("\n".join([*lines, lines[0], '{"resourceMetrics": []}']))
    imported = Imported("spans.jsonl")
    figures = "select name, model_calls, tool_calls from run_metrics order by name"
    assert imported.sql(figures) == [("spans/aa", 2, 1), ("spans/bb", 2, 1)]
    assert "1 resourceMetrics" in imported.said


def logged(*events, trace="ab"):
    """OTLP logs of events, each given as its span's id, its name and its body."""

    def wrapped(value):
        if isinstance(value, dict):
            fields = [{"key": key, "value": wrapped(value[key])} for key in value]
            return {"kvlistValue": {"values": fields}}
        if isinstance(value, list):
            return {"arrayValue": {"values": [*map(wrapped, value)]}}
        return {"stringValue": value}

    listed = [
        {"traceId": trace, "spanId": id, "eventName": name, "body": wrapped(body)}
        for id, name, body in events
    ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": listed}]}]}


def without_content(attributes):
    return {key: attributes[key] for key in attributes if "messages" not in key}


CHAT_CALLS = {"tool_calls": [{"id": "c", "function": {"name": "find", "arguments": ARGUMENTS}}]}
EVENTS = [
    ("s0", "gen_ai.user.message", {"content": "Where?"}),
    ("s0", "gen_ai.choice", {"message": {"role": "assistant"}} | CHAT_CALLS),
    ("s2", "gen_ai.user.message", {"content": {"role": "user", "parts": [{"text": "Where?"}]}}),
    ("s2", "gen_ai.assistant.message", CHAT_CALLS),
    ("s2", "gen_ai.tool.message", {"id": "c", "content": "Leeds"}),
    ("s2", "gen_ai.choice", {"message": {"content": "In Leeds."}}),
]


def test_a_trace_is_joined_from_rotated_files_and_its_log_records():
    spans = tree([*map(without_content, VOCABULARIES["genai"])])
    written("in/logs.json", logged(*EVENTS, ("gone", *EVENTS[0][1:]), ("s0", "cart.add", "Hm")))
    written("in/spans-1.json", otlp(spans[:2]))
    written("in/spans-2.json", otlp(spans[2:]))
    imported = Imported("in")
    assert (imported.sql(CALLS), imported.sql(TOOLS)) == EXPECTED
    assert imported.prompt(2) == ["Where?"]
    assert imported.sql("select name, duration_ms from runs") == [("spans-1", 300)]
    assert "3 files as 1 cassette" in imported.said
    assert "whose call has no span in these files: 1" in imported.said
    assert "not GenAI events: 1" in imported.said


def test_an_event_with_a_whole_call_counts_once_with_its_span_or_without():
    first, _, last = VOCABULARIES["genai"]
    name = "gen_ai.client.inference.operation.details"
    texts = [{key: str(each[key]) for key in each} for each in (first, last)]
    written("in/logs.json", logged(("s0", name, texts[0]), ("s1", name, texts[1])))
    alone = Imported("in", out="alone")
    written("in/spans.json", otlp(tree([without_content(first), without_content(last)])))
    for imported in (alone, Imported("in")):
        assert (imported.sql(CALLS), imported.sql(TOOLS)) == EXPECTED


def test_two_copies_of_a_trace_stay_two_runs_and_a_file_that_grew_is_not_counted_twice():
    spans = tree(VOCABULARIES["genai"])
    for name in ("before", "after"):
        written(f"in/{name}.json", otlp(spans))
    Imported("in")
    written("in/after.json", otlp_spans(spans, "aa") + otlp_spans(spans, "bb"))
    names = Imported("in").sql("select name from runs order by 1")
    assert names == [("after/aa",), ("after/bb",), ("before",)]


def test_a_made_up_operation_is_a_call_and_instructions_do_not_hide_the_prompt():
    call = without_content(genai(100, 10, [], {})) | {"gen_ai.operation.name": "acompletion"}
    call |= {"gen_ai.system_instructions": "Be brief.", "input.value": json.dumps([QUESTION])}
    total = call | {"gen_ai.operation.name": "invoke_workflow"}
    imported = Imported(
        written("spans.json", otlp([("a", None, 0, 9, call), ("b", None, 9, 20, total)]))
    )
    assert imported.sql(CALLS) == [(100, 10, None)]
    assert imported.prompt(0) == ["Be brief.", "Where?"]


def test_a_reply_in_a_span_of_its_own_belongs_to_the_call_that_is_running():
    bare = {"gen_ai.operation.name": "chat"}
    start = bare | {"gen_ai.usage.input_tokens": 9, "input.value": "Where?"}
    spans = [
        ("start", None, 0, 50, start),
        ("success", None, 40, 50, bare | {"output.value": "Here"}),
    ]
    spans += [("finish", None, 45, 50, bare), ("other", None, 60, 70, bare)]
    calls = Imported(written("spans.json", otlp(spans))).sql(CALLS)
    assert calls == [(9, None, "Here"), (None, None, None)]


def verdicts(*assertions):
    written("rules.yaml", {"assertions": assertions})
    return Project(Path.cwd()).run("check", "rules.yaml", "out", code=3).stdout


def test_tool_calls_that_hidden_replies_may_hold_are_unknown():
    hidden = without_content(genai(100, 10, [], {})) | {
        "gen_ai.tool.definitions": '[{"name": "pay"}]'
    }
    hidden |= {"input.value": "__REDACTED__", "output.value": "__REDACTED__"}
    imported = Imported(written("spans.json", otlp([("a", None, 0, 50, hidden)])))
    assert imported.sql(CALLS) == [(100, 10, None)]
    assert imported.sql("select tool_calls, tool_errors from run_metrics") == [(None, None)]
    ban = {"kind": "tool_called", "tool": "pay", "max_count": 0}
    said = verdicts(ban, {"kind": "budget", "max_tool_calls": 0})
    assert said.count("leaves out what the model said") == 2


def test_a_diff_does_not_take_what_a_trace_leaves_out_for_removed():
    whole = genai(100, 10, [QUESTION], {"type": "text", "content": "Here."})
    extra = {"gen_ai.system_instructions": "Help.", "gen_ai.tool.definitions": '[{"name": "pay"}]'}
    for name, call in {
        "full": whole | extra,
        "bare": whole,
        "hidden": without_content(whole),
    }.items():
        written(f"in/{name}.json", otlp([("a", None, 0, 50, call)]))
    Imported("in")
    project = Project(Path.cwd())
    assert "Help." not in project.run("diff", "out/full.cassette", "out/bare.cassette").stdout
    assert "tool calls unknown" in project.run("show", "out/hidden.cassette").stdout


def test_a_tools_run_without_content_has_no_arguments_no_result_and_no_repeat():
    imported = Imported(written("spans.json", otlp(tree([genai(1, 1, [QUESTION], {}), RUN, RUN]))))
    assert (
        imported.sql("select arguments, result, repeated from tool_calls")
        == [(None, None, False)] * 2
    )
    ban = {"kind": "tool_called", "tool": "find", "arguments": {"order": 7}, "max_count": 0}
    said = verdicts(ban, {"kind": "no_duplicate_side_effect", "tool": "find"})
    assert said.count("leaves out the arguments of find") == 2
    Project(Path.cwd()).run("export", "out", "--to", "atif", "--out", "run.json")
    assert Imported("run.json", out="back").sql("select arguments from tool_calls") == [(None,)] * 2


def test_layers_that_report_one_call_count_once_and_a_call_within_a_tool_is_a_sub_agents():
    first, run, last = VOCABULARIES["genai"]
    bare = {key: first[key] for key in first if "messages" not in key}
    inside = genai(7, 1, [QUESTION], {"type": "text", "content": "Leeds"})
    spans = [
        ("outer", None, 0, 200, first | {"gen_ai.usage.input_tokens": 999}),
        ("inner", "outer", 1, 50, bare),
        ("tool", "outer", 100, 150, run),
        ("inside", "tool", 110, 140, inside),
        ("framework", None, 300, 400, last),
        ("sdk", None, 301, 399, last),
    ]
    imported = Imported(written("spans.json", otlp(spans)))
    assert imported.sql(CALLS) == [(100, 10, None), (7, 1, "Leeds"), (200, 5, "In Leeds.")]
    assert imported.sql(TOOLS) == EXPECTED[1]
    assert imported.sql("select parent_position from conversations where role = 'subagent'") == [
        (0,)
    ]
    assert "tokens differ from the inner one's: 1" in imported.said


@pytest.mark.parametrize("start", [[], [{"role": "system", "content": "Help."}, QUESTION]])
def test_a_prompt_that_has_only_the_new_result_goes_on_from_the_call_that_asked(start):
    first, run, _ = VOCABULARIES["genai"]
    last = genai(200, 5, [*start, FOUND], {"type": "text", "content": "In Leeds."})
    imported = Imported(written("spans.json", otlp(tree([first, run, last]))))
    assert imported.sql("select conversation from model_calls") == [(0,), (0,)]


def test_a_span_without_content_keeps_its_counts_and_says_no_more():
    cut = genai(100, 10, [], {}) | {"gen_ai.input.messages": '[{"role": "us'}
    del cut["gen_ai.output.messages"]
    imported = Imported(written("spans.json", otlp([("a", None, 0, 50, cut)])))
    assert imported.sql("select input_tokens, prompt_bytes, text from model_calls") == [
        (100, None, None)
    ]
    written("rules.yaml", {"assertions": [{"kind": "output_not_contains", "values": "secret"}]})
    Project(Path.cwd()).run("check", "rules.yaml", "out", code=3)
    written("rules.yaml", {"assertions": [{"kind": "budget", "max_turns": 0}]})
    Project(Path.cwd()).run("check", "rules.yaml", "out", code=1)


def test_our_own_export_comes_back_with_the_same_figures():
    offered = [{"type": "function", "function": {"name": name}} for name in ("lookup", "spare")]
    agent = Agent(tools=offered).turn("lookup", {"order": 7}, "Error: no such order")
    agent.model(("c", "mcp__shop__refund", {"amount": 2})).mcp("shop", "refund", {"amount": 2})
    agent.report("c", "done").ask({"error": {"message": "Busy"}}, 429).model(("d", "wait", {}))
    agent.model(text="Done.").save(Path("cassettes/run.cassette"))
    project = Project(Path.cwd())
    project.run("export", "--to", "otlp", "--out", "run.json")
    Imported("run.json")
    # The export holds no prompts to take a share of.
    absent = "run_id, schema_share, unused_schema_share"
    for query in (
        f"select * exclude ({absent}) from run_metrics",
        "select kind, server, tool, arguments, result, outcome, outcome_basis, duration_ms from tool_calls",
        "select provider, model, cache_read_tokens, cost_usd, finish_reason, error from model_calls",
    ):
        assert project.sql(query, "out") == project.sql(query)


def observations():
    asked = [{"id": "c", "type": "function", "function": {"name": "find", "arguments": ARGUMENTS}}]
    rows = [
        {"type": "GENERATION", "input": '[{"role": "user", "content": "Where?"}]'}
        | {"output": json.dumps({"role": "assistant", "tool_calls": asked})}
        | {"usageDetails": {"input": 40, "input_cached_tokens": 60, "output": 10, "total": 999}},
        {"type": "SPAN", "name": "find", "input": ARGUMENTS, "output": "Leeds"},
        {"type": "GENERATION", "output": "In Leeds.", "costDetails": {"total": 0.5}}
        | {"usageDetails": {"input": "200", "output": "2", "output_reasoning_tokens": "3"}},
    ]
    return [
        {
            "id": str(at),
            "traceId": "t",
            "startTime": f"2026-03-01 00:00:0{at}.000000",
            "endTime": "",
        }
        | row
        for at, row in enumerate(rows)
    ]


def test_langfuse_counts_that_lack_their_main_part_are_unknown_and_a_new_type_is_named():
    first, span, _ = observations()
    first["usageDetails"] = {"input": None, "input_cached_tokens": 0, "output": 10}
    imported = Imported(written("rows.json", [first, span | {"type": "HOLOGRAM"}]))
    assert imported.sql(CALLS) == [(None, 10, None)]
    assert "1 HOLOGRAM" in imported.said


def test_each_shape_of_a_langfuse_export_gives_the_same_run():
    rows, trace = observations(), {"id": "t", "scores": [{"name": "help", "value": 1}]}
    snake = {"traceId": "trace_id", "startTime": "start_time", "usageDetails": "usage_details"}
    halves = [
        {"type": f"{row['type'].lower()}-{verb}", "body": {key: row[key] for key in keys}}
        for row in rows
        for verb, keys in (("create", ["id", "startTime"]), ("update", row.keys() - {"startTime"}))
    ]
    shapes = {
        "download": {"trace": trace, "observations": rows},
        "api": {"data": [trace | {"observations": rows}]},
        "table": [{snake.get(key, key): row[key] for key in row} for row in rows],
        "events": {"batch": halves},
    }
    for name, shape in shapes.items():
        written(f"in/{name}.json", shape)
    imported = Imported("in")
    for name in shapes:
        own = f"join runs using (run_id) where name = '{name}' order by"
        assert (
            tuple(imported.sql(each.replace("order by", own)) for each in (CALLS, TOOLS))
            == EXPECTED
        )
    stated = (
        "select distinct tags['score.help'], cost_usd from runs join model_calls using (run_id)"
    )
    assert imported.sql(f"{stated} where name = 'api' and text is not null") == [("1", 0.5)]


@pytest.mark.parametrize(
    "logged",
    [
        {"choices": [{"message": {"tool_calls": [{"function": {"name": "find", "arguments": ARGUMENTS}}]}}]},
        {"id": "r", "output": [{"type": "function_call", "name": "find", "arguments": ARGUMENTS}]},
        [{"type": "function_call", "name": "find", "arguments": ARGUMENTS}],
        {"role": "assistant", "content": [{"type": "tool_use", "name": "find", "input": {"order": 7}}]},
        {"content": {"parts": [{"function_call": {"name": "find", "args": {"order": 7}}}]}},
        {"role": "assistant", "content": [{"toolUse": {"name": "find", "input": {"order": 7}}}]},
        [{"toolCallId": "c", "toolName": "find", "input": ARGUMENTS}],
        {"generations": [[{"message": {"lc": 1, "kwargs": {"type": "ai", "tool_calls": [{"name": "find", "args": {"order": 7}}]}}}]]},
    ],
)  # fmt: skip
def test_a_reply_is_read_in_any_frameworks_shape(logged):
    said = payloads.read_reply(json.dumps(json.dumps(logged))).message
    assert [(use.name, use.arguments) for use in said.tool_uses] == [("find", {"order": 7})]
    assert said.text == ""


def test_a_structured_answer_stays_text_and_a_request_gives_its_system_prompt_and_tools():
    assert payloads.read_reply('{"type": "refund", "amount": 2}').message.text.startswith('{"type"')
    config = {
        "system_instruction": "Be brief.",
        "tools": [{"function_declarations": [{"name": "find"}]}],
    }
    payloads.read_request({"contents": "Where?", "config": config}, call := ModelCall())
    assert [(each.role, each.text) for each in call.messages] == [
        ("system", "Be brief."),
        ("user", "Where?"),
    ]
    assert [tool.name for tool in call.tools] == ["find"]
