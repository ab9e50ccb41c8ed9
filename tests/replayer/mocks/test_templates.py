import pytest

from tests.replayer.mocks.driving import answering, call, value

SEED = {"items": [{"id": "a", "n": 2}, {"id": "b", "n": 3}], "keys": {"x": 1}}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ state.items }}", SEED["items"]),
        (" {{ args.n }}\n", 7),
        ("{{ args.n }}-{{ args.n }}", "7-7"),
        ("{{ args.n }}{{ args.n }}", "77"),
        ("{{ args.n | string }}", "7"),
        ("{{ args.gone.further }}", None),
        ("[{{ args.gone }}]\n", "[]\n"),
        ("{{ {1: [args.gone]} }}", {"1": [None]}),
        ("{{ args.text }}", "{{ 6 * 7 }}"),
        ("said {{ args.text }}", "said {{ 6 * 7 }}"),
        ("{{ state.items | selectattr('id', 'in', ['b']) }}", SEED["items"][1:]),
        ("{{ state.items | selectattr('n', 'gt', 9) | length }}", 0),
        ("{{ (state.items | selectattr('n', 'gt', 9) | first).id }}", None),
        ("{{ state.items | sum(attribute='n') / 2 | round(1) }}", 2.5),
        ("{{ state.items | join('+', attribute='id') | replace('a', 'c') }}", "c+b"),
        ("{{ '%s-%04d' % ('T', args.n) ~ '%.2f' | format(args.n) }}", "T-00077.00"),
        ("{{ state.keys.items() }}", [["x", 1]]),
        ("{{ args.get('gone', 'a b').upper().split() }}", ["A", "B"]),
        ("{{ args.text.startswith(('x', '{')) }}", True),
        ("{{ dict(state.keys, y='<') | tojson }}", '{"x": 1, "y": "<"}'),
        ("{% for k, v in state.keys | items %}{{ loop.index }}{{ k }}{% endfor %}", "1x"),
        ("{% if args.n %}{% set m = args.n + 1 %}{% endif %}{{ m }}", "8"),
        ("{% raw %}{{ x }}{% endraw %}", "{{ x }}"),
        ("{{ args.text.__class__ }}", None),
        ("{{ range.__globals__ }}", None),
        ("{{ [args] | map(attribute='__class__') }}", [None]),
    ],
)
def test_templates(tmp_path, template, expected):
    server = answering(tmp_path, {"result": [template]}, SEED)
    assert value(server, "t", n=7, text="{{ 6 * 7 }}") == [expected]


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'a' * 10 ** 12 }}",
        "x{{ 10 ** 12 * [0] }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ range(10 ** 12) }}",
        "{{ '%999999999999d' % 1 }}",
        "{{ '%*d' | format(10 ** 12, 1) }}",
        "{{ 1 | round(precision=10 ** 12, method='ceil') }}",
        "{{ ('a' * 10 ** 6).replace('a', 'b' * 10 ** 6) }}",
        "{{ ['a' * 10 ** 6] | map('replace', '', 'b' * 10 ** 6) }}",
        "{{ range(10 ** 4) | join(d='b' * 10 ** 6) }}",
        "{{ ('b' * 10 ** 6).join('a' * 10 ** 6) }}",
        "{% set a = 'a' %}" + "{% set a = a ~ a %}" * 60,
        "{% set a = 'a' * 9999 %}" + "{% set a = [a, a] %}" * 60,
        "{% set a = 9 %}" + "{% set a = a * a %}" * 60,
        "{% set a = 'a' * 10 ** 5 %}{% for i in range(10 ** 4) %}{{ a }}{% endfor %}",
        "{% set a = ['a' * 9999] * 99 %}{% for i in a %}{% for j in a %}{% endfor %}{% endfor %}",
    ],
    ids=lambda template: template[:50],
)
def test_a_template_cannot_run_away(tmp_path, template):
    server = answering(tmp_path, {"result": template})
    assert call(server, "t")["error"]["code"] == -32603
    assert "over the limit" in server.errors[0] or "Range too big" in server.errors[0]
