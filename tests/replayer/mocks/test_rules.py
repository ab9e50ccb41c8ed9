import asyncio

import pytest

from playhead_replayer import mocks
from tests.replayer.mocks.driving import answering, ask, call, desk_in, mock_from, value

ITEMS = [{"id": 1, "n": 0}, {"id": 2, "n": 0}, {"id": 1, "n": 5}]


def test_the_manuals_desk_keeps_state_and_logs_every_call(tmp_path):
    desk = mocks.load(desk_in(tmp_path))
    refund = value(desk, "refund", id="T-1", amount=24.99)
    assert refund == {"refund_id": "re_b26e9128", "at": "2026-01-01T00:00:00+00:00"}
    assert value(desk, "get_ticket", id="T-1") == {"subject": "Broken teapot", "status": "refunded"}
    assert value(desk, "delete_ticket", id="T-1") == {"ok": True}
    assert call(desk, "get_ticket", id="T-1")["result"]["isError"] is True
    assert call(desk, "refund", id="T-1", amount=-1)["result"]["isError"] is True
    assert call(desk, "drop_all", sure=True)["error"]["code"] == -32602

    state = desk.snapshot()
    assert (desk.name, desk.errors) == ("desk", [])
    assert state.before["tickets"]["T-1"]["status"] == "open"
    assert state.after == {"tickets": {}, "refunds": [{"ticket": "T-1", "amount": 24.99}]}
    assert [each["error"] for each in state.calls[2:5]] == [
        None,
        "there is no ticket T-1",
        "Invalid arguments: amount: -1 is less than the minimum of 0",
    ]
    assert state.calls[5] == {
        "tool": "drop_all",
        "arguments": {"sure": True},
        "error": "Unknown tool: drop_all",
    }
    assert mocks.load(tmp_path / "mocks/desk/mock.yaml").snapshot().after == state.before


@pytest.mark.parametrize(
    ("seed", "mutation", "after"),
    [
        ({}, {"set": {"path": "a.b", "value": None}}, {"a": {"b": None}}),
        ({}, {"set": {"path": "a.{{ args.key }}.c", "value": 1}}, {"a": {"x.y": {"c": 1}}}),
        ({"a": [{}, {}]}, {"set": {"path": "a.-1.n", "value": 1}}, {"a": [{}, {"n": 1}]}),
        ({}, {"append": {"path": "a", "value": ["{{ args.n }}"]}}, {"a": [[2]]}),
        ({"a": [0]}, {"extend": {"path": "a", "value": "{{ state.a * 2 }}"}}, {"a": [0, 0, 0]}),
        ({}, {"increment": {"path": "a"}}, {"a": 1}),
        ({"a": 0.5}, {"increment": {"path": "a", "by": "{{ -args.n }}"}}, {"a": -1.5}),
        ({"a": ITEMS}, {"delete": {"path": "a", "where": {"id": 1}}}, {"a": ITEMS[1:2]}),
        ({"a": ITEMS}, {"delete": {"path": "a.{{ args.n }}"}}, {"a": ITEMS[:2]}),
        (
            {"a": {"x": {"k": 1}, "y": {}}},
            {"delete": {"path": "a", "where": {"k": 1}}},
            {"a": {"y": {}}},
        ),
        ({"a": []}, {"delete": {"path": "a.0.b"}}, {"a": []}),
        ({}, {"update": {"path": "a.b", "value": {"n": 1}}}, {}),
        (
            {"a": ITEMS},
            {"update": {"path": "a", "where": {"id": "{{ args.n }}"}, "value": {"n": 9}}},
            {"a": [ITEMS[0], {"id": 2, "n": 9}, ITEMS[2]]},
        ),
    ],
)
def test_mutations(tmp_path, seed, mutation, after):
    server = answering(tmp_path, {"mutate": [mutation], "result": ["{{ state }}"]}, seed)
    assert value(server, "t", key="x.y", n=2) == [after]
    assert (server.snapshot().before, server.snapshot().after) == (seed, after)


@pytest.mark.parametrize(
    ("second", "fault"),
    [
        ({"append": {"path": "n", "value": 1}}, "mutate[1].append.path: needs a list, and has 2"),
        ({"extend": {"path": "a", "value": "xy"}}, 'value: needs a list, and has "xy"'),
        ({"increment": {"path": "n", "by": "{{ args.gone }}"}}, "by: needs a number, and has null"),
        ({"set": {"path": "a.3", "value": 1}}, 'there is no place for "3" in []'),
        ({"set": {"path": "b.{{ args.gone }}", "value": 1}}, "there is no place for null in {}"),
        ({"set": {"path": "b", "value": "{{ 1 / 0 }}"}}, "the template failed: division by zero"),
        ({"increment": {"path": "vast", "by": 1e308}}, "Out of range float"),
    ],
)
def test_a_rule_that_fails_changes_nothing_and_is_a_fault(tmp_path, second, fault):
    seed = {"n": 1, "a": [], "vast": 1e308}
    server = answering(tmp_path, {"mutate": [{"increment": {"path": "n"}}, second]}, seed)
    assert call(server, "t")["error"]["code"] == -32603
    assert server.snapshot().after == seed
    [said] = server.errors
    assert fault in said
    assert fault in server.snapshot().calls[0]["error"]


def test_the_first_rule_that_applies_answers(tmp_path):
    rules = [
        {"match": {"a": [True]}, "result": 0},
        {"match": {"a": [1]}, "times": 2, "result": False},
        {"match": {"a": [1.0]}, "error": {"code": "{{ args.a[0] }}"}},
    ]
    server = answering(tmp_path, rules)
    assert [value(server, "t", a=[a], more=1) for a in (1, True, 1, 1, 2)] == [
        False,
        0,
        False,
        {"ok": False, "error": {"code": 1}},
        {"ok": False, "error": "no_matching_rule"},
    ]


def test_a_tool_with_no_rules_repeats_its_arguments(tmp_path):
    assert value(answering(tmp_path, []), "t", a="{{ 1 }}")["args"] == {"a": "{{ 1 }}"}


def test_an_alias_in_the_seed_is_a_copy(tmp_path):
    text = "tools: [{name: t}]\nseed: {a: &none [], b: *none}\nresponses: {t: {mutate: {append: {path: a, value: 1}}}}"
    server = mock_from(tmp_path, text)
    call(server, "t")
    assert server.snapshot().after == {"a": [1], "b": []}


def test_only_a_whole_mcp_result_is_sent_unchanged(tmp_path):
    server = answering(tmp_path, {"result": "{{ args.it }}"})
    whole = {"content": [{"type": "image", "data": "AA==", "mimeType": "image/png"}]}
    assert call(server, "t", it=whole)["result"] == whole
    assert call(server, "t", it="é")["result"] == {"content": [{"type": "text", "text": "é"}]}
    for data in ({"content": "a file"}, {"content": [], "total": 0}, {"content": [{"id": 1}]}):
        assert value(server, "t", it=data) == data


def test_an_output_schema_gives_structured_content_and_is_held(tmp_path):
    text = """
        tools:
          - name: t
            outputSchema: {type: object, required: [n]}
        responses:
          t: {result: "{{ args }}"}
    """
    server = mock_from(tmp_path, text)
    assert call(server, "t", n=1)["result"]["structuredContent"] == {"n": 1}
    assert "error" in call(server, "t")
    assert server.errors[0].endswith(
        "line 3: tools[0].outputSchema: the result does not fit: 'n' is a required property"
    )


def test_a_reference_is_followed_only_within_the_schema(tmp_path, upstream):
    text = f"""
        tools:
          - name: t
            inputSchema:
              $defs: {{n: {{type: integer}}}}
              properties: {{near: {{$ref: "#/$defs/n"}}, far: {{$ref: "{upstream.url}/n.json"}}}}
    """
    server = mock_from(tmp_path, text)
    assert value(server, "t", near="1")["error"].endswith("near: '1' is not of type 'integer'")
    assert "which it does not hold" in call(server, "t", far=1)["error"]["message"]
    assert not upstream.requests


def test_a_uuid_depends_only_on_its_own_call(tmp_path):
    async def ids(*names):
        server = answering(tmp_path, {"result": "{{ uuid }}"})
        responses = await asyncio.gather(*(ask(server, "t", name=name) for name in names))
        return [each["result"]["content"][0]["text"] for each in responses]

    a, b, a_again = asyncio.run(ids("a", "b", "a"))
    assert len({a, b, a_again}) == 3
    assert asyncio.run(ids("b", "c", "a", "a"))[2:] == [a, a_again]
    today = asyncio.run(
        ids("/tmp/run-a1/x.txt at 2026-03-01T10:00:00Z", "/tmp/a1/y.txt", "/tmp/a1")
    )
    later = asyncio.run(ids("/var/b2", "/var/b2/y.txt", "/var/t/b2/x.txt at 2027-04-02T11:30:05Z"))
    assert today == later[::-1]


def test_now_is_the_files(tmp_path):
    text = "now: 2030-05-01 09:00\ntools: [{name: t}]\nresponses: {t: {result: ['{{ now }}']}}"
    assert value(mock_from(tmp_path, text), "t") == ["2030-05-01 09:00"]
