"""What is worked out for a resent history is reused, and only where it is the very same."""

import json
import random

from playhead_core.resent import Histories, News

# Neighbours that are equal to Python, and values that msgpack cannot hold.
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


def test_the_results_are_those_of_doing_all_the_work_again():
    dice, histories = random.Random(0), Histories(json.dumps)
    conversations = [[{"said": n}] * 6 for n in range(3)]
    for _ in range(1500):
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
        assert histories.map(json.loads(json.dumps(items))) == [*map(json.dumps, items)]


def test_only_what_is_new_is_read_even_where_conversations_interleave():
    news = News()

    def of(name, length, *more):
        messages = ["Be brief.", *(f"{name} {n}" for n in range(length)), *more]
        return news.of({"model": "m", "messages": messages})

    assert len(of("a", 14, "marked")["messages"]) == 16
    of("b", 10)
    assert of("a", 16) == {"model": "m", "messages": ["a 14", "a 15"]}
    assert of("b", 11)["messages"] == ["b 10"]
