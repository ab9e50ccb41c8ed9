"""Pairs the steps of two runs, so that one inserted call is one change."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from playhead_analysis.diff.sequences import equal_items, likeliest
from playhead_analysis.diff.steps import Step

type StepPair = tuple[Step | None, Step | None]
# Each paired step's partner, in both directions.
type _Partners = dict[Step, Step]


def align(before: Sequence[Step], after: Sequence[Step]) -> list[StepPair]:
    """Every step once, in the candidate's order. One that was removed comes where it used to."""
    partners: _Partners = {}
    for level in range(max((len(step.signs) for step in after), default=0)):
        old, new = (_signed(steps, level, partners) for steps in (before, after))
        signs = ([(step.family, step.signs[level]) for step in side] for side in (old, new))
        for i, j in equal_items(*signs):
            partners[old[i]], partners[new[j]] = new[j], old[i]
    old_groups, new_groups = _unpaired(before, partners), _unpaired(after, partners)
    for key, new in new_groups.items():
        old = old_groups[key]
        for i, j in likeliest([step.text for step in old], [step.text for step in new]):
            partners[old[i]], partners[new[j]] = new[j], old[i]
    return list(_merged(before, after, partners))


def _signed(steps: Sequence[Step], level: int, partners: _Partners) -> list[Step]:
    unpaired = (step for step in steps if step not in partners)
    return [step for step in unpaired if level < len(step.signs) and step.signs[level] is not None]


def _unpaired(steps: Sequence[Step], partners: _Partners) -> dict[Hashable, list[Step]]:
    """By family. Any model call resembles any other, so those must follow as many pairs."""
    groups: dict[Hashable, list[Step]] = defaultdict(list)
    pairs_so_far: Counter[str | None] = Counter()
    for step in steps:
        is_model = step.family[0] == "model"
        if step not in partners:
            follows = pairs_so_far[step.conversation] if is_model else 0
            groups[step.family, follows].append(step)
        elif is_model:
            pairs_so_far[step.conversation] += 1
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
