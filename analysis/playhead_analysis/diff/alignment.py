"""Pairs the steps of two runs, so that one inserted call is one change, and finds moved calls.

Order is judged without timings, since a replay's calls only seem to overlap.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from playhead_analysis.calls.tool_calls import ToolCall
from playhead_analysis.diff.rules import FuzzyKeys
from playhead_analysis.diff.sequences import equal_items, likeliest, longest_rising
from playhead_analysis.diff.steps import Step
from playhead_analysis.run import AnalysedRun
from playhead_core.conversations import Conversation

type StepPair = tuple[Step | None, Step | None]
# Each paired step's partner, in both directions.
type _Partners = dict[Step, Step]


def paired_conversations(
    runs: tuple[AnalysedRun, AnalysedRun], fuzzy: tuple[FuzzyKeys, FuzzyKeys]
) -> list[int]:
    """Give each conversation of the candidate its partner's number, or else a new one."""
    old, new = (
        [_Traits.of(each, keys) for each in run.conversations.all]
        for run, keys in zip(runs, fuzzy, strict=True)
    )
    partners: dict[int, int] = {}

    def unpaired() -> tuple[list[int], list[int]]:
        taken = set(partners.values())
        return (
            [at for at in range(len(old)) if at not in taken],
            [at for at in range(len(new)) if at not in partners],
        )

    for names in _CONVERSATION_KEYS:
        (was, now), key = unpaired(), attrgetter(*names)
        for i, j in equal_items([key(old[at]) for at in was], [key(new[at]) for at in now]):
            partners[now[j]] = was[i]
    for names in _LOOSE_CONVERSATION_KEYS:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (traits, places) in enumerate(zip((old, new), unpaired(), strict=True)):
            for at in places:
                groups[attrgetter(*names)(traits[at])][side].append(at)
        for was, now in groups.values():
            texts = [old[at].question for at in was], [new[at].question for at in now]
            partners.update((now[j], was[i]) for i, j in likeliest(*texts))
    return [partners.get(at, len(old) + at) for at in range(len(new))]


class _Traits(NamedTuple):
    """What a conversation may have in common with its partner."""

    role: str
    system: str
    question: str
    follow_ups: tuple[str, ...]
    answer: str

    @classmethod
    def of(cls, conversation: Conversation, fuzzy: FuzzyKeys) -> "_Traits":
        first = conversation.calls[0].prompt.messages[:1]
        system = "".join(each.text for each in first if each.role != "user")
        question, *follow_ups = map(fuzzy.without_noise, conversation.questions or [""])
        answer = conversation.calls[-1].reply.message.text
        return cls(conversation.role, fuzzy.without_noise(system), question, (*follow_ups,), answer)


# From the most exact to the loosest. A role can differ, since a reply helps to decide it.
_CONVERSATION_KEYS: tuple[tuple[str, ...], ...] = (
    ("system", "question", "follow_ups", "answer"),
    ("system", "question", "follow_ups"),
    ("system", "question"),
    ("role", "question"),
)
# Within each of these groups, the partner is the one whose question is most alike.
_LOOSE_CONVERSATION_KEYS = (("role", "system"), ("role",))


def align(before: Sequence[Step], after: Sequence[Step]) -> list[StepPair]:
    """Pair the steps in the candidate's order, with each removed step where it used to be."""
    partners: _Partners = {}
    for level in range(max((len(step.keys) for step in after), default=0)):
        old, new = (_keyed(steps, level, partners) for steps in (before, after))
        keys = ([(step.family, step.keys[level]) for step in side] for side in (old, new))
        for i, j in equal_items(*keys):
            partners[old[i]], partners[new[j]] = new[j], old[i]
    # An agent that forgets its history has more conversations than it had, in the same roles.
    for field in ("conversation", "role"):
        old_groups, new_groups = (_unpaired(steps, partners, field) for steps in (before, after))
        for key, new in new_groups.items():
            old = old_groups[key]
            for i, j in likeliest([step.text for step in old], [step.text for step in new]):
                partners[old[i]], partners[new[j]] = new[j], old[i]
    return list(_merged(before, after, partners))


def _keyed(steps: Sequence[Step], level: int, partners: _Partners) -> list[Step]:
    unpaired = (step for step in steps if step not in partners)
    return [step for step in unpaired if level < len(step.keys) and step.keys[level] is not None]


def _unpaired(steps: Sequence[Step], partners: _Partners, by: str) -> dict[Hashable, list[Step]]:
    """Group the unpaired steps by family and a field, and model calls also by the pairs before."""
    groups: dict[Hashable, list[Step]] = defaultdict(list)
    pairs_so_far: Counter[Hashable] = Counter()
    for step in steps:
        is_model, group = step.family[0] == "model", getattr(step, by)
        if step not in partners:
            groups[step.family, group, pairs_so_far[group] if is_model else 0].append(step)
        elif is_model:
            pairs_so_far[group] += 1
    return groups


def _merged(
    before: Sequence[Step], after: Sequence[Step], partners: _Partners
) -> Iterator[StepPair]:
    removed_after: dict[Step | None, list[StepPair]] = defaultdict(list)
    anchor, places = None, {step: place for place, step in enumerate(after)}
    for step in before:
        if step not in partners:
            removed_after[anchor].append((step, None))
        elif anchor is None or places[partners[step]] > places[anchor]:
            anchor = partners[step]
    yield from removed_after[None]
    for step in after:
        yield partners.get(step), step
        yield from removed_after[step]


class Timeline:
    def __init__(self, run: AnalysedRun, steps: Sequence[Step]) -> None:
        self._run = run
        self.places = {step: place for place, step in enumerate(steps)}
        # Exchanges share a burst while any of them is open. A burst is named after its first.
        self._bursts: dict[int, int] = {}
        first = reach = -1
        for seq in sorted({_wire_seq(step) for step in steps}):
            first = seq if seq > reach else first
            ending = run.exchanges[seq].ending
            reach = max(reach, seq + (ending.overlaps if ending else 0))
            self._bursts[seq] = first
        # The reply that asked for several tools at once, for each request that those tools made.
        self._batches: dict[Step, int] = {}
        # Each model call's number in its conversation.
        self.turns: dict[Step, int] = {}
        turns_so_far: Counter[int | None] = Counter()
        batch = None
        for step in steps:
            if step.family[0] == "model":
                turns_so_far[step.conversation] += 1
                self.turns[step] = turns_so_far[step.conversation]
                uses = run.model_calls[step.seq].reply.message.tool_uses
                batch = step.seq if len(uses) > 1 else None
            elif batch is not None:
                self._batches[step] = batch

    def are_parallel(self, one: Step, other: Step) -> bool:
        if one.request and other.request:
            if one.seq == other.seq or one.conversation != other.conversation:
                return True
            # One was asked for with more of the conversation in hand, whatever else was going on.
            if self._history(one) != self._history(other):
                return False
        elif one in self._batches and self._batches[one] == self._batches.get(other):
            return True
        return self._bursts[_wire_seq(one)] == self._bursts[_wire_seq(other)]

    def _history(self, step: Step) -> int:
        return len(self._run.model_calls[step.seq].prompt.messages)


def moved(pairs: Sequence[StepPair], baseline: Timeline, candidate: Timeline) -> dict[Step, str]:
    """Find the candidate's calls that swapped order with a non-parallel call, each with a note."""
    found: dict[Step, str] = {}
    for family in ("tool", "request"):
        calls = [(old, new) for old, new in pairs if old and new and new.family[0] == family]
        found.update(_moved(calls, baseline, candidate))
    return found


def _moved(
    calls: Sequence[tuple[Step, Step]], baseline: Timeline, candidate: Timeline
) -> Iterator[tuple[Step, str]]:
    places = [baseline.places[old] for old, _ in calls]
    # The most calls that kept their order count as unmoved, and the rest are compared with them.
    kept = longest_rising(places)
    settled = set(kept)

    def crossed(at: int, other: int) -> bool:
        return (
            other in settled
            and (places[at] < places[other]) != (at < other)
            and not baseline.are_parallel(calls[at][0], calls[other][0])
            and not candidate.are_parallel(calls[at][1], calls[other][1])
        )

    for at in sorted(set(range(len(calls))) - settled):
        # It used to stand between two kept calls, and can only have crossed what lies on the way.
        slot = bisect_left(kept, places[at], key=places.__getitem__)
        first = kept[slot - 1] if slot else 0
        last = kept[slot] if slot < len(kept) else len(calls) - 1
        way = (*range(at + 1, last + 1), *range(at - 1, first - 1, -1))
        if (other := next((each for each in way if crossed(at, each)), None)) is None:
            settled.add(at)
        else:
            yield calls[at][1], f"now {'before' if at < other else 'after'} {calls[other][1].title}"


def _wire_seq(step: Step) -> int:
    call = step.subject
    return call.mcp_seq if isinstance(call, ToolCall) and call.mcp_seq is not None else step.seq
