"""What is worked out for a resent history is reused, and only where it is the very same."""

import json
import random

import pytest

from playhead_core.errors import LimitError
from playhead_core.exchange import parse_body
from playhead_core.history_cache import BodyParser, Histories, UnseenMessages

# Neighbours that are equal to Python, and values that not every parser takes.
VALUES = [
    1,
    1.0,
    True,
    "1",
    {"a": 0, "b": 0},
    {"b": 0, "a": 0},
    [],
    [[]],
    None,
    "é",
    2**70,
    "\ud83d",
]


PROMPT = "Be brief. " * 2000


def test_the_results_are_those_of_doing_all_the_work_again():
    dice, parser, histories = random.Random(0), BodyParser(), Histories(json.dumps)
    conversations = [[{"said": n}] * 6 for n in range(3)]
    for _ in range(1000):
        items = dice.choice(conversations)
        value = dice.choice(VALUES if dice.random() < 0.05 else VALUES[:-2])
        at = dice.randrange(len(items) + 1)
        match dice.randrange(8):
            case 0:
                del items[max(at, 3) :]
            case 1 | 2:
                items[at : at + 1] = [{"said": value}]
            case _:
                items.append({"said": value})
        sent = {"system": PROMPT, "messages": items, "other": dice.choice(VALUES)}
        body = parser.parse(json.dumps(sent, indent=dice.choice([None] * 9 + [1])).encode())
        assert repr(body) == repr(sent)
        assert histories.map(body["messages"]) == [*map(json.dumps, items)]


@pytest.mark.parametrize(
    "form",
    [
        *(b'["%s"]', b'"%s"', b'{"a":["%s",]}', b'{"a":["%s"]} x', b'{"a":["%s"', b"%s"),
        *(b'{"a":["%s\xff"]}', b'{"a":["%s",1e999]}', b'{"a":["%s",NaN]}', b'{"a":["%s\\x"]}'),
        *(b'{"a":["%s"],"b":1,"a":[2]}', b' {"a" : [ "%s" , 1 ] }\n', b'{"\\ud83d":["%s"]}'),
    ],
)
def test_an_odd_body_is_parsed_as_a_small_one_is(form):
    raw = form % PROMPT.encode()
    assert repr(BodyParser().parse(raw)) == repr(parse_body(raw))


def test_a_body_that_is_too_deep_is_refused():
    with pytest.raises(LimitError):
        BodyParser().parse(b'{"a":%s%s}' % (b"[" * 100_000, b"]" * 100_000))


def test_only_what_is_new_is_read_even_where_conversations_interleave():
    parser, news = BodyParser(), UnseenMessages()

    def of(name, length, *more):
        messages = [PROMPT, *(f"{name} {n}" for n in range(length)), *more]
        return news.of(parser.parse(json.dumps({"model": "m", "messages": messages}).encode()))

    assert len(of("a", 14, "marked")["messages"]) == 16
    of("b", 10)
    assert of("a", 16) == {"model": "m", "messages": ["a 14", "a 15"]}
    assert of("b", 11)["messages"] == ["b 10"]
