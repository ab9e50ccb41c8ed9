"""Processor time to find the conversations of made-up runs once they are decoded, at two sizes.

Each user has two turns, a sub-agent and two guardrails. All the users are under way at once.
"""

import random
import time
from collections.abc import Iterator

from benchmarks.figures import Figure, collecting_as_the_command_does, compared
from playhead_core.conversations import Conversations
from playhead_core.protocols.dialects import model_calls
from tests.analysis.teams import SAFE, Team, says

ROUNDS = 3


def figures() -> Iterator[Figure]:
    for name, build, size in (("users", _users, 3_000), ("turns of one", _turns, 1_000)):
        runs = build(size), build(size // 10)
        large, small = zip(*([*map(_seconds, runs)] for _ in range(ROUNDS)), strict=True)
        yield compared(f"Conversations: {size:,} {name} against {size // 10:,}", large, small, "s")


def _users(number: int) -> Team:
    team = Team()

    def user(order: int) -> Iterator[object]:
        question, errand = f"Where is order {order}?", f"Track down order {order}"
        yield team.once("Is this fine?", question, SAFE)
        yield (shop := team.shop(question).model((f"call_{order}", "ask", {"input": errand})))
        yield team.once("You track orders.", errand, "It has shipped.")
        yield shop.report(f"call_{order}", "It has shipped.").model(text=f"{order} has shipped.")
        yield team.once("Is that fine?", f"{order} has shipped.", SAFE)
        yield says(shop, "Thanks").model(text="You are welcome.")

    users = [user(order) for order in range(number)]
    for each in random.Random(0).sample(users * 6, number * 6):
        next(each)
    found = Conversations(team.exchanges, model_calls(team.exchanges)).all
    assert sum(each.parent is None for each in found) == number
    return team


def _turns(number: int) -> Team:
    team = Team()
    for order in range(number):
        team.turn("lookup", {"order": order}, f"Order {order} has shipped.")
    return team


def _seconds(team: Team) -> float:
    calls = model_calls(team.exchanges)
    with collecting_as_the_command_does():
        started = time.process_time()
        assert Conversations(team.exchanges, calls).all
        return time.process_time() - started
