import pytest

from playhead.checks.rules import Rules
from playhead_core import config
from playhead_core.errors import PlayheadError

PLAIN = "assertions:\n  - kind: output_contains\n    values: [café]\n"
CALLED = "assertions:\n  - kind: tool_called\n    tool: refund\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "rules.yml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return config.load(path, Rules)

    return load


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n"),
        f"---\n# Ours\n{PLAIN}...\n",
        PLAIN.replace("[café]", "café\t# one"),
        '{"assertions": [{"kind": "output_contains", "values": ["café"]}]}',
    ],
)
def test_a_file_loads_however_it_was_saved(load, content):
    assert load(content) == load(PLAIN)


def test_text_stays_as_it_was_typed(load):
    typed = ["no", "2026-01-05", "007", "12:30", "1.10", "42", "True", "1e3"]
    [check] = load(
        PLAIN.replace("café", ", ".join(typed)) + "    required: no\n    name: 404\n"
    ).assertions
    assert (check.values, check.required, check.name) == (typed, False, "404")


def test_arguments_have_the_types_of_json(load):
    [check] = load(
        CALLED
        + "    arguments: {country: NO, on: 2026-01-05, zip: 02134, n: 2.5, 7: true, x: null}"
    ).assertions
    assert check.arguments == {
        "country": "NO",
        "on": "2026-01-05",
        "zip": "02134",
        "n": 2.5,
        "7": True,
        "x": None,
    }


def test_anchors_and_merges(load):
    text = "assertions:\n  - &one {kind: tool_called, tool: a, max_count: 1}\n  - {<<: *one, tool: b}\n"
    assert [(each.tool, each.max_count) for each in load(text).assertions] == [("a", 1), ("b", 1)]
    [check] = load(CALLED + "    arguments: {'<<': {a: 1}}").assertions
    assert check.arguments == {"<<": {"a": 1}}


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("# Nothing\n", 1, "the file is empty"),
        ("- kind: budget\n", 1, "must be a mapping"),
        ("assertions: []", 1, "assertions: must not be empty"),
        ("\nasertions: []", 2, "did you mean assertions?"),
        (
            CALLED + "    min-count: 2\n",
            4,
            "assertions[0]: there is no key 'min-count'; did you mean min_count?",
        ),
        (CALLED + "  - name: x\n    kind: tool_caled\n", 5, "did you mean tool_called?"),
        (CALLED + "  - kind: zzz\n", 4, "it can be tool_called, trajectory"),
        (CALLED + "  - tool: x\n", 4, "needs the key 'kind'"),
        (CALLED + "  - kind: tool_called\n", 4, "assertions[1]: needs the key 'tool'"),
        (CALLED + "    tool: other\n", 4, "'tool' is already set on line 3"),
        (CALLED + "\tmin_count: 2\n", 4, "indent with spaces"),
        (CALLED.replace(": ", ":\xa0", 1), 2, "no-break space"),
        (f"```yaml\n{CALLED}```\n", 1, "Markdown fence"),
        (CALLED + "    min_count: few\n", 4, "min_count: must be a valid integer"),
        (CALLED + "    min_count: true\n", 4, "must be a number"),
        (CALLED + "    max_count:\n", 4, "needs a value"),
        (CALLED + "    min_count: 2\n    max_count: 1\n", 2, "no run could pass"),
        (CALLED + "    name: a: b\n", 4, "in quotes"),
        (CALLED + '    name: "open\n\n\n', 4, "not valid YAML"),
        (CALLED + '    name: "\\d+"\n', 4, "'single quotes'"),
        (CALLED + "    name: !important\n", 4, "in quotes"),
        (CALLED + "    name: !!python/object/apply:os.getcwd []\n", 4, "names code"),
        (CALLED + "    name: é\x00\n", 4, "control characters"),
        (CALLED + "---\n" + CALLED, 5, "several YAML documents"),
        (CALLED + "tools:\n  refund: {destructiv: true}\n", 5, "did you mean destructive?"),
        (PLAIN + "    mode: every\n", 4, "must be 'all' or 'any'"),
        (PLAIN.replace("[café]", "[]"), 3, "must not be empty"),
        (PLAIN.encode("latin-1"), 3, "save the file as UTF-8"),
        ("assertions:\n  - kind: budget\n", 2, "needs one of max_tokens"),
        ("assertions:\n  - kind: output_matches\n    pattern: (\n", 3, "not a regular expression"),
        ("assertions:\n  - kind: sql\n    query: select 1; drop view runs\n", 3, "one SELECT"),
        ("assertions:\n  - kind: sql\n    query: copy runs to 'runs.csv'\n", 3, "one SELECT"),
        ("assertions:\n  - kind: sql\n    query: selec 1\n", 3, "syntax error"),
        (BOMB, 7, "aliases expand"),
        ("a: " + "[" * 300 + "]" * 300, 1, "200 levels"),
    ],
)
def test_a_mistake_gets_one_line(load, tmp_path, content, line, cause):
    with pytest.raises(PlayheadError) as raised:
        load(content)
    message = str(raised.value)
    assert message.startswith(f"{tmp_path / 'rules.yml'}, line {line}: ")
    assert cause in message
    assert "\n" not in message


def test_the_size_limit_is_named(load):
    with pytest.raises(PlayheadError, match="over the limit of 4 MiB"):
        load(PLAIN + "#" * (4 << 20))
