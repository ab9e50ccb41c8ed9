import asyncio
import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from playhead_core.config import json_schema
from playhead_core.errors import PlayheadError
from playhead_replayer import mocks
from tests.replayer.mocks.driving import example, mock_from, send, value

TOOLS = "tools:\n- name: refund\n  inputSchema: {properties: {amount: {type: number}}}\n"
RULE = TOOLS + "responses:\n  refund:\n    "


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ("seed: {}\n", 1, "the file: needs at least one tool"),
        (TOOLS + "sead: {}\n", 4, "did you mean seed?"),
        (TOOLS + "now: today\n", 4, "now: must be a time"),
        (TOOLS + "handler: gone.py\n", 4, "handler: there is no file"),
        ("name: a\nschema: gone.json\n", 2, "schema: there is no file"),
        (TOOLS + "- name: refund\n", 4, "there is already a tool 'refund'"),
        (TOOLS + "- title: Pay\n", 4, "'name' is a required property"),
        (TOOLS + "- name: b\n  input_schema: {}\n", 5, "did you mean inputSchema?"),
        (TOOLS + "  annotations:\n    readonlyHint: true\n", 5, "did you mean readOnlyHint?"),
        (TOOLS + "  annotations:\n    readOnlyHint: no\n", 5, "'no' is not of type"),
        (TOOLS + "  outputSchema:\n    properties:\n      a: {type: str}\n", 6, "a.type: 'str'"),
        (TOOLS + "responses:\n  refnd: {}\n", 5, "did you mean refund?"),
        (RULE + "match: {amont: 1}\n", 6, "did you mean amount?"),
        (RULE + "when: args.amount > 1\n", 6, "when: must be one expression"),
        (RULE + "mutate:\n    - apend: {path: a, value: 1}\n", 7, "did you mean append?"),
        (RULE + "mutate:\n    - {}\n", 7, "needs exactly one of set, append"),
        (RULE + "mutate:\n    - set: {path: a}\n", 7, "needs the key 'value'"),
        (RULE + "mutate:\n    - delete: {path: '{{ x }}'}\n", 7, "there is no name 'x'"),
        (RULE + "result: {{ state }}\n", 6, "in quotes"),
        (
            RULE + "result:\n      a:\n      - 1\n      - '{{ args. }}'\n",
            9,
            "result.a[1]: in the template",
        ),
        (RULE + "result: '{{ arg.amount }}'\n", 6, "did you mean args?"),
        (RULE + "result: '{{ args.amont }}'\n", 6, "did you mean amount?"),
        (RULE + "error: '{{ 1 | lenght if now }}'\n", 6, "did you mean length?"),
        (RULE + "result: '{{ [1] | random }}'\n", 6, "there is no filter 'random'"),
        (RULE + "result: '{{ state.clear() }}'\n", 6, "there is no method 'clear'"),
        (RULE + "result: '{{ lipsum() }}'\n", 6, "there is no name 'lipsum'"),
        (RULE + "result: '{{ self }}'\n", 6, "there is no name 'self'"),
        (RULE + "result: '{% include \"a\" %}'\n", 6, "only if, for and set"),
        (RULE + "result: '{% macro a() %}{% endmacro %}'\n", 6, "only if, for and set"),
        (RULE + "result: '{{ " + "(" * 999 + " }}'\n", 6, "too deeply nested"),
    ],
    ids=lambda each: str(each)[-30:],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, line, problem):
    with pytest.raises(PlayheadError) as raised:
        mock_from(tmp_path, text)
    assert str(raised.value).startswith(f"{tmp_path / 'mock.yaml'}, line {line}: ")
    assert problem in str(raised.value)


def test_a_missing_file_or_an_empty_folder(tmp_path):
    with pytest.raises(PlayheadError, match=r"has no mock\.yaml"):
        mocks.load(tmp_path)
    with pytest.raises(PlayheadError, match=r"gone\.yaml: No such file"):
        mocks.load(tmp_path / "gone.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    text = RULE + "result: {since: 2026-01-02, country: no}\nname: bank\n"
    (tmp_path / "mock.yml").write_text(text, encoding=encoding, newline="\r\n")
    server = mocks.load(tmp_path)
    assert server.name == "bank"
    assert value(server, "refund") == {"since": "2026-01-02", "country": "no"}


@pytest.mark.parametrize("wrap", [lambda tools: tools, lambda tools: {"tools": tools}])
def test_tools_from_a_schema_file_are_listed_as_they_are(tmp_path, wrap):
    tools = [{"name": "a", "inputSchema": {"type": "object"}, "_meta": {"x": "{{ y }}"}}]
    server = mock_from(tmp_path, "schema: tools.json", tools_json=json.dumps(wrap(tools)))
    heard = asyncio.run(send(server, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))
    assert heard.json["result"] == {"tools": tools}


@pytest.mark.parametrize(
    ("listing", "problem"),
    [
        ("[\n{,}]", "tools.json, line 2: this is not valid JSON"),
        ("{}", "tools.json, line 1: it must be a list of tools"),
        ('[{"name": "a"}, {}]', "line 1: [\"tools.json\"][1]: 'name' is a required property"),
    ],
)
def test_a_mistake_in_a_schema_file(tmp_path, listing, problem):
    with pytest.raises(PlayheadError) as raised:
        mock_from(tmp_path, "schema: tools.json", tools_json=listing)
    assert problem in str(raised.value)


def test_an_editor_takes_the_manuals_mock_and_no_unknown_key():
    editor = Draft202012Validator(json_schema(mocks.MockFile))
    assert editor.is_valid(yaml.safe_load(example("yaml")))
    assert not editor.is_valid({"responses": {"a": {"reslt": 1}}})
